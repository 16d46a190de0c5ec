/* The insides of a store and of a binary, for the files of symbols/ alone.
 * Threads: a function here that takes a binary needs that binary's lock. */
#pragma once

#include <pthread.h>

#include "base/arena.h"
#include "base/map.h"
#include "symbols/binary.h"
#include "symbols/elf/file.h"
#include "symbols/files/cache_files.h"
#include "symbols/files/versions.h"

struct binary_store {
	struct binary_store_options options;
	struct string_vec folders; /* laid out as a cache: the recording's, then the user's */
	const char *own_folder;	   /* the recording's, or NULL */
	struct string_vec further_versions; /* the paths of those in the folders */
	const char *perf_cache;		    /* ~/.debug, or NULL */
	uint64_t written_wall_ns;	    /* of a recording that is one file; else 0 */
	bool same_kernel; /* the recording is known to be of the running kernel's build */

	pthread_mutex_t lock; /* guards this group */
	struct map binaries;  /* the hash of a key -> the first binary that has it */
	struct arena arena;
	unsigned held_count; /* shared: descriptors that binaries hold */

	pthread_mutex_t kallsyms_lock; /* guards this group; taken inside a binary's lock */
	struct buf running_kallsyms;

	struct fetcher *own_fetcher; /* unless the options brought one */
	uint64_t fetch_waited_ns;    /* under the fetcher's lock */
};

/** A file that has been verified. It is opened anew for each use: there may be thousands. */
struct located {
	const char *path; /* NULL if there is none */
	int held_fd;	  /* else -1 */
	struct stat status;
	struct build_id build_id;
	struct fingerprint fingerprint; /* only for the program of a BINARY_FILE */
	bool sought, has_symtab, has_dwarf;
	bool stable; /* in a cache, where nothing is truncated, so it may be mapped */
};

struct binary {
	struct binary_store *store;
	struct binary_id id;
	struct file_evidence evidence;
	pthread_mutex_t
		lock; /* guards all below, except that what loading made is then immutable */
	struct arena arena;
	const char *problem;
	bool trusts_mounts;  /* a gauge: is_safe_to_open need not be asked */
	bool met_hung_mount; /* a gauge: a place could not be searched */

	bool used; /* under the store's lock: since it last let go of idle binaries */

	struct located file, debug;
	bool debug_fetched;
	const char *debug_refusal; /* why the first debug file that was there is of no use */
	bool refusal_noted;	   /* the user has been told why it has no source lines */

	bool loaded; /* shared */
	struct symtab table;
	const char **names;	       /* shared: for each entry, once it has been demangled */
	struct name_index *name_index; /* shared: made in the arena for the first name */
	struct elf_segments segments;
	uint64_t bias; /* without segments: an offset less the table's address */
	bool stripped;
	bool missed;	   /* shared: a look-up found nothing */
	uint64_t elf_bias; /* kernel: an offset less the address in vmlinux */
	bool elf_bias_sought, has_elf_bias;

	struct symtab bounds; /* of functions, with or without a symbol */
	bool bounds_sought;

	struct jit_files *jit; /* from the start, for BINARY_JIT alone; it needs no lock */
	struct dwarf_lines *lines;
	struct go_lines *go_lines; /* for a Go program's code that has no DWARF */
	bool lines_sought, go_lines_sought;
	struct map sources;	 /* offset -> struct source_frames */
	struct map inline_names; /* the address of a name in DWARF -> the name to show */

	struct binary *next; /* with the same hash; under the store's lock */
	size_t key_size;
	char key[];
};

/** Sets the binary's problem, unless it has one. */
PC_PRINTF(2, 3) void binary_complain(struct binary *binary, const char *format, ...);

/** The name to show for a linker's name; it lives as long as raw and the binary do. */
const char *binary_display_name(struct binary *binary, const char *raw);

/** The address in the ELF file for an offset. The binary is loaded. */
bool binary_to_elf_address(struct binary *binary, uint64_t offset, uint64_t *ret);

static inline struct cache_name archived_name(const struct binary *binary, const char *prefix)
{
	return cache_name_archived(prefix, &binary->id, binary->store->options.started_wall_ns);
}

/* files/locate.c */

/** Opens a regular file that has a size, or gives -1. ret_stat may be NULL. */
int locate_open(const char *path, struct stat *ret_stat);

/** Notes what a file holds. False if it is not ELF, or is cut short. */
bool located_init(struct binary *binary, struct located *located, const char *path, int fd);

/** The same for a candidate for binary->file. Also false if it lacks the code, or the wanted build
 * id; any will do if that is NULL. fd may be -1. */
bool located_init_program(struct binary *binary, struct located *located, const char *path, int fd,
	const struct build_id *wanted);

/** A new descriptor, or -1 if there is no such file or it has changed since. */
int located_open(const struct located *located);

/** Finds binary->file, once, or complains. */
void locate_file(struct binary *binary);

/** Takes fd as binary->file if it is that binary. */
void locate_offered(struct binary *binary, int fd);

/** Is given each path in turn, until it returns true. */
typedef bool locate_fn(struct binary *binary, const char *path, void *context);

/** Tries every place where a file with this build id may be. True if visit was. */
bool locate_by_build_id(
	struct binary *binary, const struct build_id *id, locate_fn *visit, void *context);

/** Tries the recorded path, under --symfs if that is given. */
bool locate_at_recorded_path(struct binary *binary, locate_fn *visit, void *context);

/** Whether the recording's times, and its inode if it has one, show that fd was the file mapped. */
bool locate_is_surely_unchanged(const struct binary *binary, int fd, const struct stat *status);

/** Calls visit with a formatted path, unless that is too long. */
PC_PRINTF(4, 5)
bool locate_try(struct binary *binary, locate_fn *visit, void *context, const char *format, ...);

/** Whether the recording, which has no build id for its kernel, is of the running release. */
bool locate_has_running_release(const struct binary_store_options *options);

/* files/locate_version.c */

/** Finds binary->file for a BINARY_FILE with a build id. Complains only if files have that id and
 * cannot be used. */
bool locate_version(struct binary *binary);

/** Its name in the recording's folder, if another file with its build id is there already. */
struct cache_name locate_version_name(const struct binary *binary);

/* files/locate_debug.c */

/** Finds binary->debug, once, if the file itself has no DWARF; with fetch, on a server too. */
void locate_debug(struct binary *binary, bool fetch);

/** The name of binary->debug in a cache. binary->file has been found. */
struct cache_name locate_debug_name(const struct binary *binary);

/** Finds the file of shared DWARF that dwz split off from owner. Its path is NULL if it needs none,
 * and the result is false if it is missing. */
bool locate_shared_debug(struct binary *binary, const struct located *owner, struct located *ret);

/* elf/source.c */

/** Opens the binary's DWARF for the caller, who owns it. NULL if it has none that can be used. */
PC_CHECKED struct pc_error *source_open_lines(struct binary *binary, struct dwarf_lines **ret);

/* elf/load.c and load_kernel.c: each fills binary->table, or complains. */
PC_CHECKED struct pc_error *load_elf(struct binary *binary);
PC_CHECKED struct pc_error *load_kernel(struct binary *binary);
PC_CHECKED struct pc_error *load_module(struct binary *binary);

/** Fills binary->bounds, once; without memory it stays empty. */
void load_elf_bounds(struct binary *binary);

/** Adds the symbols of binary->file and of its debug file to a table, and does not finish it. */
PC_CHECKED struct pc_error *load_elf_symbols(struct binary *binary, struct symtab *table);

/** Works out binary->elf_bias from vmlinux, once. False if that cannot be done. */
bool load_kernel_elf_bias(struct binary *binary);

/** The name in a cache of the symbols of a kernel or module. */
struct cache_name load_kernel_cache_name(const struct binary *binary);

/** The symbol that is at a kernel's load address. */
const char *load_kernel_reference(const struct binary_id *id);

/** A module's name as the kernel spells it. */
struct module_name {
	char text[64];
};
struct module_name module_name_of(const char *path);
