/* An ELF file open in libelf, and what is read from it. Threads: one at a time for each file. */
#pragma once

#include <gelf.h>

#include "base/map.h"
#include "symbols/symtab.h"

/** A zeroed one is closed. */
struct elf_file {
	Elf *elf;
	int fd; /* borrowed; -1 for an image in memory */
	GElf_Ehdr header;
	size_t section_names;
};

/** False if fd is not ELF, or is cut short. mapped is faster for large sections, but only for a
 * file that nobody will truncate. */
bool elf_file_init(struct elf_file *file, int fd, bool mapped);
bool elf_file_init_memory(struct elf_file *file, void *bytes, size_t size);
void elf_file_deinit(struct elf_file *file);

/** Moves *section (NULL: the start) to the next one, and reads its header. False at the end. */
bool elf_file_next(const struct elf_file *file, Elf_Scn **section, GElf_Shdr *ret);

/** Never NULL. */
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);

/** The section of that name, if it has contents in this file; else NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);

/** The contents of a section, inflated; NULL if there are none. section may be NULL. */
Elf_Data *elf_file_data(Elf_Scn *section);

bool elf_file_has_dwarf(const struct elf_file *file);

/** False for a debug file, whose code was left out. */
bool elf_file_has_code(const struct elf_file *file);

struct elf_segment {
	uint64_t offset, size, address;
};

struct elf_segments {
	VEC_FIELDS(struct elf_segment);
};

/** Appends the parts of the file that are loaded, code first. */
PC_CHECKED struct pc_error *elf_file_segments(
	const struct elf_file *file, struct elf_segments *out);

/** Adds an entry without a name for each function that has unwind rules. */
PC_CHECKED struct pc_error *elf_file_function_bounds(
	const struct elf_file *file, struct symtab *out);

/** Gathers the symbols of one binary from its several files. Start with { .table = table }. */
struct elf_symbols {
	struct symtab *table;
	struct map resolvers; /* the address of an indirect function -> its name in the table */
};

/** Adds the symbols of the file's SHT_SYMTAB or SHT_DYNSYM, if it has one. Of a relocatable file,
 * only those in the first section of code: the kernel puts that at a module's start. */
PC_CHECKED struct pc_error *elf_symbols_add(
	struct elf_symbols *symbols, const struct elf_file *file, uint32_t section_type);

/** Adds the symbols of the file's MiniDebugInfo, if it has any and this build can unpack it. */
PC_CHECKED struct pc_error *elf_symbols_add_mini(
	struct elf_symbols *symbols, const struct elf_file *file);

/** Adds the functions that a Go program lists for its runtime, up to any damage in that list. */
PC_CHECKED struct pc_error *elf_symbols_add_go(
	struct elf_symbols *symbols, const struct elf_file *file);

/** Adds NAME@plt for each stub. Call it last. */
PC_CHECKED struct pc_error *elf_symbols_add_plt(
	struct elf_symbols *symbols, const struct elf_file *file);

void elf_symbols_deinit(struct elf_symbols *symbols);
