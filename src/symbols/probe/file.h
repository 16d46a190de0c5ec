/* A program or a library in which probes are to be placed: its functions, and their code.
 *
 * Addresses are those of the file's own headers. Threads: one at a time for each file.
 */
#pragma once

#include "base/arena.h"
#include "base/notes.h"
#include "symbols/elf/file.h"

struct probe_file_options {
	const char *path; /* as its processes know it */
	const char *root; /* the root of those, if it is not ours: debug files are sought there */
	const struct notes *notes;
};

struct probe_file {
	struct probe_file_options options; /* with copies of the strings */
	int fd;
	struct elf_file elf;

	/* These are empty until probe_file_load(). */
	bool loaded, is_go;
	struct symtab symbols;
	struct symtab bounds;	 /* of the functions with unwind rules, named or not */
	struct map indirect;	 /* the addresses of the resolvers of IFUNCs */
	struct map exported;	 /* the hash of a dynamic symbol's name -> its default address */
	struct map old_versions; /* probe_file_version_key() -> the name of that version */

	struct call_graph_facts *calls; /* belongs to harm.c */
	struct arena arena;
};

/** Takes over fd, even on failure. Errors: PC_ERROR_USAGE if it is not a program or a library for
 * this machine. */
PC_CHECKED struct pc_error *probe_file_create(
	int fd, const struct probe_file_options *options, struct probe_file **ret);
void probe_file_destroy(struct probe_file *file);
PC_DEFINE_SCOPED(probe_file)

/** Reads the symbols, once, from the file and from its debug file. With may_fetch, the debug file
 * of a stripped one is asked of debuginfod. */
PC_CHECKED struct pc_error *probe_file_load(struct probe_file *file, bool may_fetch);

/** The key in old_versions for a name, which is taken up to any '@', at an address. */
uint64_t probe_file_version_key(const char *name, uint64_t address);

/** Where the file holds what is loaded at an address. False if it does not, or if code is wanted
 * and that is none. */
bool probe_file_offset(const struct probe_file *file, uint64_t address, bool code, uint64_t *ret);

struct probe_function {
	uint64_t start, size;
	const char *name; /* the linker's; "" if it has none */
};

/** The function, or the stub, around an address. */
bool probe_file_function_at(
	const struct probe_file *file, uint64_t address, struct probe_function *ret);

/** Replaces what out holds with up to size bytes from an address on: fewer where the file ends. */
PC_CHECKED struct pc_error *probe_file_read(
	const struct probe_file *file, uint64_t address, uint64_t size, struct buf *out);

/** Steps through every name of code, aliases last. *cursor starts at 0. NULL at the end. */
const struct symtab_entry *probe_file_next_symbol(const struct probe_file *file, size_t *cursor);
