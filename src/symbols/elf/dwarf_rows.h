/* The table from addresses to lines of one compilation unit.
 *
 * libdw sorts the rows of all sequences together. Those of functions that the linker discarded
 * start at address 0, and so would get among the rows of live code. A zeroed table is empty.
 * Threads: one writer, or any number of readers.
 */
#pragma once

#include "symbols/elf/dwarf_files.h"

struct dwarf_row {
	uint64_t address;
	uint32_t file, line;
};

/** Rows for one stretch of code. */
struct dwarf_sequence {
	uint64_t start, end;
	size_t first_row, row_count;
};

struct dwarf_rows {
	VEC(struct dwarf_row) rows;
	VEC(struct dwarf_sequence) sequences; /* by start */
	struct dwarf_files files;
};

/** Linkers leave the code that they discard at 0 or 1. */
static inline bool dwarf_is_discarded(uint64_t address)
{
	return address <= 1;
}

/** Runs the line program at an offset in .debug_line. The sequences before any damage are kept, so
 * it fails only without memory. */
PC_CHECKED struct pc_error *dwarf_rows_read(
	struct dwarf_rows *rows, const struct line_sections *sections, uint64_t offset);

/** NULL if no sequence holds the address. */
const struct dwarf_row *dwarf_rows_find(const struct dwarf_rows *rows, uint64_t address);

/** The row that opens the sequence which holds the address, or NULL. */
const struct dwarf_row *dwarf_rows_first(const struct dwarf_rows *rows, uint64_t address);

void dwarf_rows_deinit(struct dwarf_rows *rows);
