/* Growth of byte buffers, and numbers as text. */
#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/digits.h"
#include "base/file.h"
#include "base/vec.h"

char *buf_grow(struct buf *buf, size_t more)
{
	/* One byte is always spare, for buf_string(). */
	if (buf->failed || more >= PTRDIFF_MAX ||
		!vec_grow(&buf->bytes, &buf->capacity, buf->size, PC_MAX(more + 1, 64), 1)) {
		buf->failed = true;
		return NULL;
	}
	return buf->bytes + buf->size;
}

void buf_repeat(struct buf *buf, char byte, size_t count)
{
	char *room = buf_room(buf, count);
	if (room) {
		memset(room, byte, count);
		buf->size += count;
	}
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	for (size_t needed = 0; buf_room(buf, needed);) {
		size_t room = buf->capacity - buf->size;
		va_list args;
		va_start(args, format);
		int length = vsnprintf(buf->bytes + buf->size, room, format, args);
		va_end(args);
		if (length < 0) {
			buf->failed = true;
			return;
		}
		needed = (size_t)length;
		if (needed < room) {
			buf->size += needed;
			return;
		}
	}
}

void buf_decimal(struct buf *buf, uint64_t value, size_t width, char padding)
{
	char *room = buf_room(buf, width + DIGITS_ROOM);
	if (room)
		buf_end_at(buf, digits_decimal(room, value, width, padding));
}

void buf_hex(struct buf *buf, uint64_t value, size_t width, char padding)
{
	char *room = buf_room(buf, width + DIGITS_ROOM);
	if (room)
		buf_end_at(buf, digits_hex(room, value, width, padding));
}

void buf_grouped(struct buf *buf, uint64_t value)
{
	uint64_t unit = 1;
	while (value / unit >= 1000)
		unit *= 1000;
	buf_decimal(buf, value / unit, 0, '0');
	while (unit /= 1000) {
		buf_putc(buf, ',');
		buf_decimal(buf, value / unit % 1000, 3, '0');
	}
}

const char *buf_string(struct buf *buf)
{
	if (!buf->bytes)
		return "";
	buf->bytes[buf->size] = '\0';
	return buf->bytes;
}

struct pc_error *buf_flush(struct buf *buf, int fd, const char *name)
{
	PC_TRY(buf_check(buf));
	size_t size = buf->size;
	buf->size = 0;
	return file_write_all(fd, buf->bytes, size, name);
}

void buf_deinit(struct buf *buf)
{
	free(buf->bytes);
	*buf = (struct buf){ 0 };
}
