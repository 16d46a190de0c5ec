/* Splits the tracing data feature into the formats of its tracepoints. */
#include "perfdata/tracing_data.h"

#define TRACING_MAGIC "\x17\x08\x44tracing"

static struct pc_error *take_blob(struct cursor *cursor, uint64_t size, struct header_blob *ret)
{
	ret->size = size;
	return cursor_bytes(cursor, size, &ret->bytes);
}

static struct pc_error *take_blob32(struct cursor *cursor, struct header_blob *ret)
{
	uint32_t size;
	PC_TRY(cursor_u32(cursor, &size));
	return take_blob(cursor, size, ret);
}

static struct pc_error *take_blob64(struct cursor *cursor, struct header_blob *ret)
{
	uint64_t size;
	PC_TRY(cursor_u64(cursor, &size));
	return take_blob(cursor, size, ret);
}

static struct pc_error *expect(struct cursor *cursor, const char *text)
{
	const void *found;
	PC_TRY(cursor_bytes(cursor, strlen(text), &found));
	return memcmp(found, text, strlen(text)) == 0 ? NULL : cursor_error(cursor, "unknown form");
}

/** Takes a line "LABEL VALUE", and gives the value. */
static struct pc_error *take_line(struct cursor *text, const char *label, struct header_blob *ret)
{
	PC_TRY(expect(text, label));
	const uint8_t *end = memchr(text->at, '\n', cursor_left(text));
	if (!end)
		return cursor_error(text, "a line has no end");
	PC_TRY(take_blob(text, (uint64_t)(end - text->at), ret));
	return cursor_skip(text, 1);
}

static struct pc_error *read_formats(
	struct cursor *cursor, const char *system, struct tracing_data *data)
{
	uint32_t count;
	PC_TRY(cursor_u32(cursor, &count));
	while (count--) {
		struct tracepoint_format format = { .system = system };
		struct header_blob id = { 0 };
		PC_TRY(take_blob64(cursor, &format.text));
		struct cursor text =
			cursor_over(format.text.bytes, format.text.size, "a tracepoint's format");
		PC_TRY(take_line(&text, "name: ", &format.name));
		PC_TRY(take_line(&text, "ID: ", &id));
		for (size_t at = 0; at < id.size; at++)
			format.id = format.id * 10 + (((const uint8_t *)id.bytes)[at] & 0xf);
		PC_TRY_ALLOC(vec_push(&data->formats, format));
	}
	return NULL;
}

static struct pc_error *read_preamble(struct cursor *cursor, struct tracing_data *data)
{
	const char *text;
	struct header_blob skipped;

	PC_TRY(expect(cursor, TRACING_MAGIC));
	PC_TRY(cursor_string(cursor, &text)); /* the version */
	PC_TRY(cursor_skip(cursor, 1));	      /* the byte order, which is the recording's */
	PC_TRY(cursor_u8(cursor, &data->long_size));
	PC_TRY(cursor_skip(cursor, 4)); /* the page size */

	/* header_page and header_event describe ftrace's own buffers. */
	for (int part = 0; part < 2; part++) {
		PC_TRY(cursor_string(cursor, &text));
		PC_TRY(take_blob64(cursor, &skipped));
	}
	return NULL;
}

static int compare_formats(const void *a, const void *b)
{
	const struct tracepoint_format *first = a, *second = b;
	return PC_COMPARE(first->id, second->id);
}

struct pc_error *tracing_data_parse(const struct header_blob *feature, struct tracing_data *ret)
{
	struct cursor cursor = cursor_over(feature->bytes, feature->size, "the tracing data");
	struct header_blob kernel_symbols;
	uint32_t systems;

	PC_TRY(read_preamble(&cursor, ret));
	PC_TRY(read_formats(&cursor, "ftrace", ret));
	PC_TRY(cursor_u32(&cursor, &systems));
	while (systems--) {
		const char *system;
		PC_TRY(cursor_string(&cursor, &system));
		PC_TRY(read_formats(&cursor, system, ret));
	}
	vec_sort(&ret->formats, compare_formats);
	PC_TRY(take_blob32(&cursor, &kernel_symbols));
	return take_blob32(&cursor, &ret->printk_formats);
}

const struct tracepoint_format *tracing_data_find(const struct tracing_data *data, uint64_t id)
{
	const struct tracepoint_format key = { .id = id };
	if (!data->formats.count)
		return NULL;
	return bsearch(
		&key, data->formats.items, data->formats.count, sizeof(key), compare_formats);
}

void tracing_data_deinit(struct tracing_data *data)
{
	vec_deinit(&data->formats);
}
