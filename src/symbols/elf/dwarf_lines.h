/* Source lines and inlined functions, from DWARF.
 *
 * Units and functions are indexed as addresses lead into them, so the cost follows the code that
 * was sampled and not the size of the file. Threads: one at a time.
 */
#pragma once

#include "base/vec.h"
#include "symbols/binary.h"

struct dwarf_lines;
struct split_search;
struct symtab;

struct source_frame_vec {
	VEC_FIELDS(struct source_frame);
};

/** A file to read; its descriptor is needed only during the call. */
struct dwarf_input {
	int fd;	     /* -1: none */
	bool mapped; /* as for elf_file_init() */
};

struct dwarf_sources {
	struct dwarf_input own;
	struct dwarf_input shared;    /* dwz's file, if it needs one */
	struct split_search *search;  /* taken over, whatever the result */
	const struct symtab *symbols; /* borrowed, or NULL: a split unit must agree with them */
};

/** Sets *ret to NULL if libdw cannot read the file. */
PC_CHECKED struct pc_error *dwarf_lines_create(
	const struct dwarf_sources *sources, struct dwarf_lines **ret);

/** Replaces what out holds with the frames at address, innermost first. Functions have the linker's
 * names where DWARF gives them. The strings live as long as lines. */
PC_CHECKED struct pc_error *dwarf_lines_find(
	struct dwarf_lines *lines, uint64_t address, struct source_frame_vec *out);

/** Adds a symbol for each stretch of each function. This reads all units. */
PC_CHECKED struct pc_error *dwarf_lines_add_symbols(struct dwarf_lines *lines, struct symtab *out);

/** Is given a file's path, and its name in an archive. */
typedef struct pc_error *dwarf_split_fn(void *context, const char *path, const char *archived);

/** Calls visit for each split unit with the .dwo file or the package that has it, if one does. */
PC_CHECKED struct pc_error *dwarf_lines_visit_split(
	struct dwarf_lines *lines, dwarf_split_fn *visit, void *context);

/** The strings of its own file, end to end and each terminated. They live as long as lines. */
const char *dwarf_lines_strings(const struct dwarf_lines *lines, size_t *ret_size);

#define DWARF_OVERRUN_TEXT "its DWARF is damaged: it lists more ranges than it has bytes"

/** Whether its entries have claimed more ranges than it has bytes. Nothing is found after that. */
bool dwarf_lines_is_overrun(const struct dwarf_lines *lines);

/** Whether a search has needed a split unit in vain. */
bool dwarf_lines_lacks_split(const struct dwarf_lines *lines);

void dwarf_lines_destroy(struct dwarf_lines *lines);
PC_DEFINE_SCOPED(dwarf_lines)
