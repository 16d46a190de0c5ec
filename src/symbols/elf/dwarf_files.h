/* The list of source files in the header of a line program. It borrows from the sections.
 * A zeroed one is empty. Threads: one at a time. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vec.h"

struct line_sections {
	struct cursor lines, line_strings, strings; /* .debug_line, .debug_line_str, .debug_str */
};

struct dwarf_file {
	const char *name; /* may be NULL */
	uint64_t folder;
	const char *path; /* once it has been asked for */
};

struct dwarf_file_list {
	VEC_FIELDS(struct dwarf_file);
};

struct dwarf_files {
	struct dwarf_file_list folders, files;
};

/** header is at the list of folders. On an error, the entries before the damage are kept. */
PC_CHECKED struct pc_error *dwarf_files_read(struct dwarf_files *files, struct cursor header,
	unsigned version, size_t offset_size, const struct line_sections *sections);

/** The path of the file with a number, made in arena. It is whole if built_in, the folder that the
 * compiler ran in, is; that may be NULL. NULL if there is no such file, or no memory. */
const char *dwarf_files_path(
	struct dwarf_files *files, uint64_t number, const char *built_in, struct arena *arena);

void dwarf_files_deinit(struct dwarf_files *files);
