/* Reads what Go's runtime reads to print a traceback.
 *
 * A function has lists that give, for each stretch of its code, the file, the line, and the index
 * of the innermost inlined call. A call has the name of what was inlined, and an instruction that
 * stands for the place of the call; the same lists, read there, give the next frame outwards.
 */
#include "symbols/elf/go_lines.h"

#include "symbols/elf/go_table.h"

enum { DEPTH_LIMIT = 256, CALL_INDEX_LIST = 2, CALLS_DATA = 3 };

/* The functions' calls count from a word of the module whose index depends on Go's version: 38
 * before 1.20, and 40 up to 1.26 at least. It is found by trying these on some functions. */
enum { FIRST_CALLS_WORD = 38, LAST_CALLS_WORD = 48, TRIED_FUNCTIONS = 64 };

struct go_lines {
	struct elf_file file, spare;
	struct go_table table;
	struct cursor calls; /* empty if they were not found */
};

struct function {
	struct go_function head;
	uint32_t files, lines, call_indexes; /* places in the table's values, or 0 */
	uint32_t unit;			     /* the index of its unit's first file */
	uint32_t calls;			     /* their place, or UINT32_MAX */
};

struct call {
	const char *name;
	uint32_t caller_offset; /* in the function */
};

static bool u32_at(struct cursor bytes, uint64_t offset, uint32_t *ret)
{
	return !pc_failed(cursor_skip(&bytes, offset) ?: cursor_u32(&bytes, ret));
}

/** NULL unless a string starts at this offset. */
static const char *string_at(struct cursor strings, uint32_t offset)
{
	const char *string = "";
	if (pc_failed(cursor_skip(&strings, offset) ?: cursor_string(&strings, &string)))
		return NULL;
	return *string && (!offset || !string[-1]) ? string : NULL;
}

static bool read_function(const struct go_table *table, uint32_t index, struct function *ret)
{
	struct {
		uint32_t arguments, defer_return, frame_sizes, files, lines, list_count, unit;
	} fields;
	uint8_t data_count;
	struct cursor *rest = &ret->head.description;
	if (!go_table_function(table, index, &ret->head) ||
		pc_failed(cursor_copy(rest, sizeof(fields), &fields)) ||
		pc_failed(cursor_skip(rest, table->is_before_1_20 ? 3 : 7)) ||
		pc_failed(cursor_u8(rest, &data_count)))
		return false;
	ret->files = fields.files;
	ret->lines = fields.lines;
	ret->unit = fields.unit;
	ret->call_indexes = 0;
	ret->calls = UINT32_MAX;
	return fields.list_count <= CALL_INDEX_LIST || data_count <= CALLS_DATA ||
		(u32_at(*rest, 4ULL * CALL_INDEX_LIST, &ret->call_indexes) &&
			u32_at(*rest, 4 * ((uint64_t)fields.list_count + CALLS_DATA), &ret->calls));
}

/** A list is pairs of a change of the value, with its sign in the lowest bit, and the number of
 * instructions that then have that value. The value is negative where there is none. */
static int32_t value_at(const struct go_table *table, uint32_t list, uint32_t offset)
{
	struct cursor pairs = table->values;
	if (!list || pc_failed(cursor_skip(&pairs, list)))
		return -1;
	uint32_t value = UINT32_MAX;
	for (uint64_t end = 0, change = 0, count = 0; end <= offset;
		end += count * table->instruction_size) {
		if (pc_failed(cursor_uleb(&pairs, &change) ?: cursor_uleb(&pairs, &count)) ||
			(!change && end) || !count || count > UINT32_MAX ||
			!table->instruction_size)
			return -1;
		value += (uint32_t)(change & 1 ? ~(change >> 1) : change >> 1);
	}
	return (int32_t)value;
}

static bool read_call(const struct go_lines *lines, const struct function *function, int32_t index,
	struct call *ret)
{
	bool old = lines->table.is_before_1_20;
	uint64_t name_at = function->calls + (uint64_t)index * (old ? 20 : 16) + (old ? 12 : 4);
	uint32_t name;
	if (!u32_at(lines->calls, name_at, &name) ||
		!u32_at(lines->calls, name_at + 4, &ret->caller_offset))
		return false;
	ret->name = string_at(lines->table.names, name);
	return ret->name && ret->caller_offset < function->head.size;
}

/** Whether the first call of some functions has a name, and is made by the function itself. */
static bool calls_make_sense(const struct go_lines *lines)
{
	const struct go_table *table = &lines->table;
	unsigned tried = 0, named = 0;
	for (uint32_t i = 0; i < table->function_count && tried < TRIED_FUNCTIONS; i++) {
		struct function function;
		struct call call;
		if (!read_function(table, i, &function) || function.calls == UINT32_MAX)
			continue;
		if (!read_call(lines, &function, 0, &call) ||
			value_at(table, function.call_indexes, call.caller_offset) >= 0)
			return false;
		tried++;
		named += call.name != (const char *)table->names.at; /* zeroes give that name */
	}
	return named;
}

static void find_calls(struct go_lines *lines, const struct elf_file *file)
{
	for (unsigned word = FIRST_CALLS_WORD; word <= LAST_CALLS_WORD; word++) {
		lines->calls =
			elf_file_bytes_at(file, go_table_module_word(&lines->table, file, word));
		if (calls_make_sense(lines))
			return;
	}
	lines->calls = cursor_over(NULL, 0, "Go's inlined calls");
}

struct pc_error *go_lines_create(struct dwarf_input program, struct go_lines **ret)
{
	*ret = NULL;
	PC_SCOPED(go_lines) struct go_lines *lines = calloc(1, sizeof(*lines));
	PC_TRY_ALLOC(lines);
	if (!elf_file_init(&lines->file, program.fd, program.mapped))
		return NULL;
	const struct elf_file *file = elf_file_with_sections(&lines->file, &lines->spare);
	if (!go_table_find(file, &lines->table))
		return NULL;
	find_calls(lines, file);
	elf_cntl(lines->file.elf, ELF_C_FDDONE);
	*ret = PC_MOVE(lines);
	return NULL;
}

void go_lines_destroy(struct go_lines *lines)
{
	if (!lines)
		return;
	elf_file_deinit(&lines->spare);
	elf_file_deinit(&lines->file);
	free(lines);
}

static bool function_at(const struct go_table *table, uint64_t from_text, struct function *ret)
{
	uint32_t index = 0;
	for (uint32_t count = table->function_count; count > 1; count -= count / 2)
		if (go_table_start(table, index + count / 2) <= from_text)
			index += count / 2;
	return read_function(table, index, ret) && from_text - ret->head.start < ret->head.size;
}

static bool place_at(const struct go_table *table, const struct function *function, uint32_t offset,
	struct source_frame *ret)
{
	int32_t file = value_at(table, function->files, offset);
	int32_t line = value_at(table, function->lines, offset);
	uint32_t path;
	if (file < 0 || line < 0 ||
		!u32_at(table->units, 4 * (function->unit + (uint64_t)file), &path))
		return false;
	*ret = (struct source_frame){ .file = string_at(table->files, path),
		.line = (uint32_t)line };
	return ret->file;
}

struct pc_error *go_lines_find(
	const struct go_lines *lines, uint64_t address, struct source_frame_vec *out)
{
	const struct go_table *table = &lines->table;
	struct function function;
	struct source_frame frame;
	out->count = 0;
	if (!function_at(table, address - table->text_address, &function))
		return NULL;
	uint32_t offset = (uint32_t)(address - table->text_address - function.head.start);
	while (out->count < DEPTH_LIMIT && place_at(table, &function, offset, &frame)) {
		int32_t index = value_at(table, function.call_indexes, offset);
		if (index < 0 || !cursor_left(&lines->calls)) {
			frame.function = string_at(table->names, function.head.name);
			PC_TRY_ALLOC(vec_push(out, frame));
			return NULL;
		}
		struct call call;
		if (!read_call(lines, &function, index, &call))
			break;
		frame.function = call.name;
		PC_TRY_ALLOC(vec_push(out, frame));
		offset = call.caller_offset;
	}
	out->count = 0;
	return NULL;
}
