/* Reads the folders and files of a line program. libdw would run the whole program to give them. */
#include "symbols/elf/dwarf_files.h"

#include <dwarf.h>

struct reading {
	struct cursor header;
	size_t offset_size;
	const struct line_sections *sections;
};

/** Before DWARF 5, a list counts from 1 and ends with an empty name. */
static struct pc_error *read_old_list(
	struct cursor *header, bool of_files, struct dwarf_file_list *out)
{
	struct dwarf_file entry = { 0 };
	do {
		uint64_t time, size;
		if (entry.name && of_files)
			PC_TRY(cursor_uleb(header, &entry.folder)  ?:
					cursor_uleb(header, &time) ?:
								     cursor_uleb(header, &size));
		PC_TRY_ALLOC(vec_push(out, entry));
		PC_TRY(cursor_string(header, &entry.name));
	} while (*entry.name);
	return NULL;
}

/** A value is a number or a string. Every form takes at least a byte. */
static struct pc_error *read_value(
	struct reading *reading, uint64_t form, uint64_t *ret_number, const char **ret_string)
{
	struct cursor *header = &reading->header;
	struct cursor strings =
		form == DW_FORM_strp ? reading->sections->strings : reading->sections->line_strings;
	switch (form) {
	case DW_FORM_string:
		return cursor_string(header, ret_string);
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		PC_TRY(cursor_copy(header, reading->offset_size, ret_number));
		return cursor_seek(&strings, *ret_number) ?: cursor_string(&strings, ret_string);
	case DW_FORM_udata:
		return cursor_uleb(header, ret_number);
	case DW_FORM_data1:
		return cursor_copy(header, 1, ret_number);
	case DW_FORM_data2:
		return cursor_copy(header, 2, ret_number);
	case DW_FORM_data4:
		return cursor_copy(header, 4, ret_number);
	case DW_FORM_data8:
		return cursor_copy(header, 8, ret_number);
	case DW_FORM_data16:
		return cursor_skip(header, 16);
	case DW_FORM_block:
		return cursor_uleb(header, ret_number) ?: cursor_skip(header, *ret_number);
	default:
		return cursor_error(header, "a form is unknown");
	}
}

/** Since DWARF 5, a list starts by saying what each entry holds, and in which forms. */
static struct pc_error *read_list(struct reading *reading, struct dwarf_file_list *out)
{
	struct {
		uint64_t content, form;
	} fields[UINT8_MAX];
	uint8_t field_count;
	uint64_t count;
	PC_TRY(cursor_u8(&reading->header, &field_count));
	for (size_t i = 0; i < field_count; i++) {
		PC_TRY(cursor_uleb(&reading->header, &fields[i].content));
		PC_TRY(cursor_uleb(&reading->header, &fields[i].form));
	}
	PC_TRY(cursor_uleb(&reading->header, &count));
	for (; field_count && count; count--) {
		struct dwarf_file entry = { 0 };
		for (size_t i = 0; i < field_count; i++) {
			uint64_t number = 0;
			const char *string = NULL;
			PC_TRY(read_value(reading, fields[i].form, &number, &string));
			if (fields[i].content == DW_LNCT_path)
				entry.name = string;
			else if (fields[i].content == DW_LNCT_directory_index)
				entry.folder = number;
		}
		PC_TRY_ALLOC(vec_push(out, entry));
	}
	return NULL;
}

struct pc_error *dwarf_files_read(struct dwarf_files *files, struct cursor header, unsigned version,
	size_t offset_size, const struct line_sections *sections)
{
	if (version < 5)
		return read_old_list(&header, false, &files->folders) ?:
			read_old_list(&header, true, &files->files);
	struct reading reading = { header, offset_size, sections };
	return read_list(&reading, &files->folders) ?: read_list(&reading, &files->files);
}

const char *dwarf_files_path(
	struct dwarf_files *files, uint64_t number, const char *built_in, struct arena *arena)
{
	struct dwarf_file *file = number < files->files.count ? &files->files.items[number] : NULL;
	if (!file || !file->name || file->folder >= files->folders.count)
		return NULL;
	if (file->path || *file->name == '/')
		return file->path ?: file->name;
	const char *folder = files->folders.items[file->folder].name ?: built_in;
	if (!folder || !*folder)
		return file->name;
	bool joins = *folder != '/' && built_in && *built_in == '/';
	file->path = arena_printf(
		arena, "%s%s%s/%s", joins ? built_in : "", joins ? "/" : "", folder, file->name);
	return file->path;
}

void dwarf_files_deinit(struct dwarf_files *files)
{
	vec_deinit(&files->folders);
	vec_deinit(&files->files);
}
