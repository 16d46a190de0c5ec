/* A growing run of bytes, for text and for binary records. A zeroed one is empty.
 *
 * Appending reports nothing: a lack of memory sticks, and buf_check() or buf_flush() reports it.
 * Threads: one at a time.
 */
#pragma once

#include <string.h>

#include "base/error.h"

struct buf {
	char *bytes; /* not terminated: see buf_string() */
	size_t size, capacity;
	bool failed;
};

/** The slow half of buf_room(). */
char *buf_grow(struct buf *buf, size_t more);

/** Room for more bytes at the end, or NULL. The caller writes there, then adds to buf->size. */
static inline char *buf_room(struct buf *buf, size_t more)
{
	if (PC_LIKELY(buf->capacity - buf->size > more))
		return buf->bytes + buf->size;
	return buf_grow(buf, more);
}

/** Takes in what was written into its room, up to end. */
static inline void buf_end_at(struct buf *buf, const char *end)
{
	buf->size = (size_t)(end - buf->bytes);
}

static inline void buf_add(struct buf *buf, const void *bytes, size_t size)
{
	char *room = buf_room(buf, size);
	if (room && size) {
		memcpy(room, bytes, size);
		buf->size += size;
	}
}

static inline void buf_puts(struct buf *buf, const char *text)
{
	buf_add(buf, text, strlen(text));
}

static inline void buf_putc(struct buf *buf, char byte)
{
	buf_add(buf, &byte, 1);
}

/** Removes the first size bytes, which it has. */
static inline void buf_drop_front(struct buf *buf, size_t size)
{
	if (size)
		memmove(buf->bytes, buf->bytes + size, buf->size - size);
	buf->size -= size;
}

/* Binary numbers, in this machine's byte order. */
static inline void buf_u32(struct buf *buf, uint32_t value)
{
	buf_add(buf, &value, sizeof(value));
}

static inline void buf_u64(struct buf *buf, uint64_t value)
{
	buf_add(buf, &value, sizeof(value));
}

void buf_repeat(struct buf *buf, char byte, size_t count);
PC_PRINTF(2, 3) void buf_printf(struct buf *buf, const char *format, ...);

/* Numbers as text, several times faster than printf, padded on the left to width. */
void buf_decimal(struct buf *buf, uint64_t value, size_t width, char padding);
void buf_hex(struct buf *buf, uint64_t value, size_t width, char padding);

/** A number with commas between its thousands, whatever the locale. */
void buf_grouped(struct buf *buf, uint64_t value);

/** Terminates the text and borrows it until the next change. */
const char *buf_string(struct buf *buf);

/** "Out of memory" if anything failed to fit. */
PC_CHECKED static inline struct pc_error *buf_check(const struct buf *buf)
{
	return buf->failed ? pc_error_no_memory() : NULL;
}

/** Writes all of it to fd, which errors call name, and empties it. */
PC_CHECKED struct pc_error *buf_flush(struct buf *buf, int fd, const char *name);

/** As buf_flush(), but only once enough has gathered: for loops that write a lot. */
PC_CHECKED static inline struct pc_error *buf_spill(struct buf *buf, int fd, const char *name)
{
	return buf->size >= 1 << 16 ? buf_flush(buf, fd, name) : NULL;
}

void buf_deinit(struct buf *buf);
