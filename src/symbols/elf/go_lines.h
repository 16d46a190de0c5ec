/* Source lines and inlined functions of a Go program, from the tables of its runtime.
 * Threads: one at a time. */
#pragma once

#include "symbols/elf/dwarf_lines.h"

struct go_lines;

/** Sets *ret to NULL if the file is not a Go program that we can read. */
PC_CHECKED struct pc_error *go_lines_create(struct dwarf_input program, struct go_lines **ret);

/** As dwarf_lines_find(). Where the tables are damaged, there are no frames. */
PC_CHECKED struct pc_error *go_lines_find(
	const struct go_lines *lines, uint64_t address, struct source_frame_vec *out);

void go_lines_destroy(struct go_lines *lines);
PC_DEFINE_SCOPED(go_lines)
