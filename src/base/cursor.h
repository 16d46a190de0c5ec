/* Bounds-checked reading of untrusted bytes, in this machine's byte order and at any alignment.
 *
 * A cursor borrows its bytes and its name. A failed read does not move it, and gives a
 * PC_ERROR_CORRUPT that names the input and the offset. Threads: one at a time; copy it freely.
 */
#pragma once

#include <string.h>

#include "base/error.h"

struct cursor {
	const uint8_t *start, *at, *end;
	const char *name;
};

/* Unaligned loads, for hot paths that have checked their bounds already. */
#define PC_DEFINE_LOAD(bits)                                        \
	static inline uint##bits##_t load_u##bits(const void *from) \
	{                                                           \
		uint##bits##_t value;                               \
		memcpy(&value, from, sizeof(value));                \
		return value;                                       \
	}
PC_DEFINE_LOAD(8)
PC_DEFINE_LOAD(16)
PC_DEFINE_LOAD(32)
PC_DEFINE_LOAD(64)

static inline struct cursor cursor_over(const void *bytes, size_t size, const char *name)
{
	const uint8_t *start = bytes ? bytes : "";
	return (struct cursor){ start, start, start + size, name };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
	return (size_t)(cursor->at - cursor->start);
}

/** The error for something wrong at the cursor: "NAME, at byte N: WHAT". */
PC_CHECKED PC_NEVER_NULL struct pc_error *cursor_error(
	const struct cursor *cursor, const char *what);

/** Borrows the next size bytes. */
PC_CHECKED static inline struct pc_error *cursor_bytes(
	struct cursor *cursor, uint64_t size, const void **ret)
{
	if (PC_UNLIKELY(size > cursor_left(cursor)))
		return cursor_error(cursor, "the data ends too soon");
	*ret = cursor->at;
	cursor->at += size;
	return NULL;
}

PC_CHECKED static inline struct pc_error *cursor_skip(struct cursor *cursor, uint64_t size)
{
	const void *skipped;
	return cursor_bytes(cursor, size, &skipped);
}

PC_CHECKED static inline struct pc_error *cursor_copy(struct cursor *cursor, size_t size, void *ret)
{
	const void *bytes;
	PC_TRY(cursor_bytes(cursor, size, &bytes));
	memcpy(ret, bytes, size);
	return NULL;
}

/* cursor_u8(), cursor_u16(), cursor_u32() and cursor_u64(). */
#define PC_DEFINE_CURSOR_READ(bits)                               \
	PC_CHECKED static inline struct pc_error *cursor_u##bits( \
		struct cursor *cursor, uint##bits##_t *ret)       \
	{                                                         \
		return cursor_copy(cursor, sizeof(*ret), ret);    \
	}
PC_DEFINE_CURSOR_READ(8)
PC_DEFINE_CURSOR_READ(16)
PC_DEFINE_CURSOR_READ(32)
PC_DEFINE_CURSOR_READ(64)

/** Takes count items as a cursor of their own. item_size is not 0; the product cannot wrap. */
PC_CHECKED static inline struct pc_error *cursor_array(
	struct cursor *cursor, uint64_t count, size_t item_size, struct cursor *ret)
{
	if (PC_UNLIKELY(count > cursor_left(cursor) / item_size))
		return cursor_error(cursor, "a count is larger than the data that follows");
	*ret = *cursor;
	cursor->at += count * item_size;
	ret->end = cursor->at;
	return NULL;
}

/** Moves to an offset from the start of the input. */
PC_CHECKED struct pc_error *cursor_seek(struct cursor *cursor, uint64_t offset);

/** Borrows a string and moves past its terminator, which must be there. */
PC_CHECKED struct pc_error *cursor_string(struct cursor *cursor, const char **ret);

/* DWARF's variable-length numbers. Bits past the 64th are dropped. */
PC_CHECKED struct pc_error *cursor_uleb(struct cursor *cursor, uint64_t *ret);
PC_CHECKED struct pc_error *cursor_sleb(struct cursor *cursor, int64_t *ret);
