/* Parses the lines of a tracepoint's format that declare its fields, such as
 *
 *	field:char prev_comm[16];	offset:8;	size:16;	signed:0;
 *	field:__data_loc char[] name;	offset:24;	size:4;	signed:0;
 */
#include "perfdata/trace_fields.h"

#include <ctype.h>

#include "base/text.h"

static struct pc_error *bad_field(const struct trace_layout *layout, const char *what)
{
	return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "field %zu of a tracepoint's format %s",
		layout->fields.count + 1, what);
}

/** Takes "LABEL:NUMBER;" with the blanks before it. */
static bool take_number(const char **at, const char *label, uint16_t *ret)
{
	const char *text = *at + strspn(*at, " \t");
	if (!text_starts_with(text, label) || !isdigit((unsigned char)text[strlen(label)]))
		return false;
	char *end;
	unsigned long long value = strtoull(text + strlen(label), &end, 10);
	if (*end != ';' || value > UINT16_MAX)
		return false;
	*ret = (uint16_t)value;
	*at = end + 1;
	return true;
}

static uint8_t number_size(unsigned long long size)
{
	return size == 1 || size == 2 || size == 4 || size == 8 ? (uint8_t)size : 0;
}

/** For an array without a stated length. The size of a long is not known here. */
static uint8_t size_of_type(const char *type)
{
	static const struct {
		const char *name;
		uint8_t size;
	} types[] = { { "char", 1 }, { "u8", 1 }, { "s8", 1 }, { "short", 2 }, { "u16", 2 },
		{ "s16", 2 }, { "int", 4 }, { "u32", 4 }, { "s32", 4 }, { "long long", 8 },
		{ "u64", 8 }, { "s64", 8 } };
	for (size_t at = 0; at < PC_COUNT(types); at++) {
		if (!text_ends_with(type, types[at].name))
			continue;
		const char *word = type + strlen(type) - strlen(types[at].name);
		if (word == type || word[-1] == ' ' || word[-1] == '_')
			return types[at].size;
	}
	return 0;
}

/** Cuts a C declaration into its type, which stays at its start, and its name. */
static struct pc_error *read_declaration(
	struct trace_layout *layout, char *declaration, struct trace_field *field)
{
	char *end = declaration + strlen(declaration);
	unsigned long long length = 0;
	if (text_ends_with(declaration, "]") && strchr(declaration, '[')) {
		char *after;
		end = strchr(declaration, '[');
		length = strtoull(end + 1, &after, 0);
		length = strcmp(after, "]") == 0 ? length : 0;
		field->storage = TRACE_ARRAY;
	}
	char *name = end;
	while (name > declaration && (isalnum((unsigned char)name[-1]) || name[-1] == '_'))
		name--;
	if (name == end || name == declaration)
		return bad_field(layout, "lacks a type or a name");
	PC_TRY_ALLOC(field->name = arena_text(&layout->arena, name, (size_t)(end - name)));
	while (name > declaration && strchr(" []", name[-1]))
		name--;
	*name = '\0';

	if (text_starts_with(declaration, "__data_loc"))
		field->storage = TRACE_DYNAMIC;
	else if (text_starts_with(declaration, "__rel_loc"))
		field->storage = TRACE_RELATIVE;
	if (field->storage == TRACE_SCALAR)
		field->element_size = number_size(field->size);
	else if (field->storage == TRACE_ARRAY && length && field->size % length == 0)
		field->element_size = number_size(field->size / length);
	else
		field->element_size = size_of_type(declaration);
	field->is_text = field->storage != TRACE_SCALAR && text_ends_with(declaration, "char") &&
		!text_ends_with(declaration, "unsigned char");
	field->is_pointer = field->storage == TRACE_SCALAR && strchr(declaration, '*');
	return NULL;
}

static struct pc_error *read_field(struct trace_layout *layout, char *declaration)
{
	struct trace_field field = { 0 };
	uint16_t is_signed = 0;
	char *end = strchrnul(declaration, ';');
	const char *rest = end + !!*end;

	if (layout->fields.count == TRACE_FIELD_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
			"a tracepoint may have at most %d fields", TRACE_FIELD_LIMIT);
	if (!take_number(&rest, "offset:", &field.offset) ||
		!take_number(&rest, "size:", &field.size))
		return bad_field(layout, "lacks a possible offset or size");
	field.is_signed = take_number(&rest, "signed:", &is_signed) && is_signed;
	*end = '\0';
	PC_TRY(read_declaration(layout, declaration, &field));
	if (field.storage >= TRACE_DYNAMIC) {
		if (field.size != 4)
			return bad_field(layout, "is dynamic, and not of 4 bytes");
		PC_TRY_ALLOC(vec_push(&layout->dynamic_fields, (uint32_t)layout->fields.count));
	}
	layout->fixed_size = PC_MAX(layout->fixed_size, (uint32_t)field.offset + field.size);
	PC_TRY_ALLOC(vec_push(&layout->fields, field));
	return NULL;
}

struct pc_error *trace_layout_init(struct trace_layout *layout, const void *format, size_t size)
{
	PC_AUTO_FREE char *text = strndup(size ? format : "", size);
	PC_TRY_ALLOC(text);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		line += strspn(line, " \t");
		if (text_starts_with(line, "print fmt:"))
			break;
		if (text_starts_with(line, "field:"))
			PC_TRY(read_field(layout, line + strlen("field:")));
	}
	return layout->fields.count ? NULL : bad_field(layout, "is missing");
}

void trace_layout_deinit(struct trace_layout *layout)
{
	vec_deinit(&layout->fields);
	vec_deinit(&layout->dynamic_fields);
	arena_deinit(&layout->arena);
}

const struct trace_field *trace_layout_find(const struct trace_layout *layout, const char *name)
{
	vec_for_each (field, &layout->fields)
		if (strcmp(field->name, name) == 0)
			return field;
	return NULL;
}
