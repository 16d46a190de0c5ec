/* The fields of a tracepoint as typed values, by a layout that is compiled once from its format.
 *
 * Find the wanted fields by name, once. Then, for each sample, ask trace_layout_fits() about its
 * raw data, and read the fields from it: that takes no further check, and no allocation. Threads:
 * any; a layout is immutable.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "perfdata/format.h"

/** The most fields of one tracepoint. */
#define TRACE_FIELD_LIMIT 1024

enum trace_storage {
	TRACE_SCALAR,
	TRACE_ARRAY,	/* in place; a size of 0 means that it runs to the end of the data */
	TRACE_DYNAMIC,	/* __data_loc: the field holds the offset and the size of an array */
	TRACE_RELATIVE, /* __rel_loc: the same, with the offset counted from the field's end */
};

struct trace_field {
	const char *name; /* letters, digits and underscores */
	uint16_t offset, size;
	uint8_t storage;      /* enum trace_storage */
	uint8_t element_size; /* 1, 2, 4 or 8; 0 if it is not made of numbers of a known size */
	bool is_signed;
	bool is_text; /* an array of char; one of unsigned char holds bytes */
	bool is_pointer;
};

struct trace_layout {
	VEC(struct trace_field) fields; /* in the format's order, which starts with common_type */
	struct u32_vec dynamic_fields;	/* their numbers */
	uint32_t fixed_size;
	struct arena arena;
};

/** Compiles the text of a `format` file of tracefs, which is untrusted and need not be terminated.
 * layout starts zeroed. Errors: PC_ERROR_CORRUPT, PC_ERROR_LIMIT. */
PC_CHECKED struct pc_error *trace_layout_init(
	struct trace_layout *layout, const void *format, size_t size);
void trace_layout_deinit(struct trace_layout *layout);

/** Whether it is one of those that every tracepoint starts with. */
static inline bool trace_field_is_common(const struct trace_field *field)
{
	return strncmp(field->name, "common_", strlen("common_")) == 0;
}

/** The field of that name, or NULL. */
const struct trace_field *trace_layout_find(const struct trace_layout *layout, const char *name);

/** Part of a sample's raw data, borrowed. */
struct trace_bytes {
	const uint8_t *bytes;
	size_t size;
};

static inline size_t trace_dynamic_offset(const struct trace_field *field, const uint8_t *raw)
{
	size_t base = field->storage == TRACE_RELATIVE ? field->offset + 4U : 0;
	return base + load_u16(raw + field->offset);
}

/** Whether every field lies within this raw data. The functions below need that. */
static inline bool trace_layout_fits(
	const struct trace_layout *layout, const uint8_t *raw, size_t size)
{
	if (size < layout->fixed_size)
		return false;
	for (size_t at = 0; at < layout->dynamic_fields.count; at++) {
		const struct trace_field *field =
			&layout->fields.items[layout->dynamic_fields.items[at]];
		if (trace_dynamic_offset(field, raw) + load_u16(raw + field->offset + 2) > size)
			return false;
	}
	return true;
}

/** The unsigned number of 1, 2, 4 or 8 bytes at an address; 0 for any other size. */
static inline uint64_t trace_load(const uint8_t *at, size_t size)
{
	if (PC_LIKELY(size == 4))
		return load_u32(at);
	return size == 8 ? load_u64(at) : size == 2 ? load_u16(at) : size == 1 ? *at : 0;
}

static inline int64_t trace_load_element(const struct trace_field *field, const uint8_t *at)
{
	unsigned spare_bits = field->is_signed ? (64 - 8U * field->element_size) % 64 : 0;
	return (int64_t)(trace_load(at, field->element_size) << spare_bits) >> spare_bits;
}

/** The value of a TRACE_SCALAR, with its sign if the format says that it has one. */
static inline int64_t trace_field_number(const struct trace_field *field, const uint8_t *raw)
{
	return trace_load_element(field, raw + field->offset);
}

/** All that a field holds. size is that of the raw data. */
static inline struct trace_bytes trace_field_bytes(
	const struct trace_field *field, const uint8_t *raw, size_t size)
{
	if (field->storage >= TRACE_DYNAMIC)
		return (struct trace_bytes){ raw + trace_dynamic_offset(field, raw),
			load_u16(raw + field->offset + 2) };
	return (struct trace_bytes){ raw + field->offset, field->size ?: size - field->offset };
}

/** The same up to the first zero byte. It is untrusted, and may have no terminator. */
static inline struct trace_bytes trace_field_text(
	const struct trace_field *field, const uint8_t *raw, size_t size)
{
	struct trace_bytes text = trace_field_bytes(field, raw, size);
	text.size = strnlen((const char *)text.bytes, text.size);
	return text;
}

/** Reads one number of an array. False if it has no such element. */
static inline bool trace_field_element(const struct trace_field *field, const uint8_t *raw,
	size_t size, size_t index, int64_t *ret)
{
	struct trace_bytes array = trace_field_bytes(field, raw, size);
	if (!field->element_size || index >= array.size / field->element_size)
		return false;
	*ret = trace_load_element(field, array.bytes + index * field->element_size);
	return true;
}
