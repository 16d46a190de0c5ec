/* Source lines and inlined functions, from DWARF.
 *
 * Units and functions are indexed as addresses lead into them, so the cost follows the code that
 * was sampled and not the size of the file. Threads: one at a time.
 */
#pragma once

#include "base/vec.h"
#include "symbols/binary.h"

struct dwarf_lines;

struct source_frame_vec {
	VEC_FIELDS(struct source_frame);
};

/** A file to read; its descriptor is needed only during the call. */
struct dwarf_input {
	int fd;	     /* -1: none */
	bool mapped; /* as for elf_file_init() */
};

/** Sets *ret to NULL if libdw cannot read the file. shared is dwz's file, if it needs one. */
PC_CHECKED struct pc_error *dwarf_lines_create(
	struct dwarf_input own, struct dwarf_input shared, struct dwarf_lines **ret);

/** Replaces what out holds with the frames at address, innermost first. Functions have the linker's
 * names where DWARF gives them. The strings live as long as lines. */
PC_CHECKED struct pc_error *dwarf_lines_find(
	struct dwarf_lines *lines, uint64_t address, struct source_frame_vec *out);

/** Whether some of its functions are described in .dwo files. */
bool dwarf_lines_is_split(const struct dwarf_lines *lines);

/** Whether a search has needed a .dwo file in vain. */
bool dwarf_lines_lacks_split(const struct dwarf_lines *lines);

void dwarf_lines_destroy(struct dwarf_lines *lines);
PC_DEFINE_SCOPED(dwarf_lines)
