/* Compact encodings for what is sent or embedded: protocol buffers, gzip and base64.
 *
 * Each appends to a buffer. Threads: any.
 */
#pragma once

#include "base/buf.h"

/** Seven bits a byte, the lowest first; the top bit says that more follow. */
static inline void wire_varint(struct buf *out, uint64_t value)
{
	char *room = buf_room(out, 10), *at = room;
	if (!room)
		return;
	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	out->size += (size_t)(at - room);
}

/** A field that holds a number. 0 is the default, and is left out. */
void wire_number(struct buf *out, unsigned field, uint64_t value);

/** Moves what part holds into a field of out: a message, a string, or packed numbers. */
void wire_nest(struct buf *out, unsigned field, struct buf *part);

void wire_base64(struct buf *out, const void *bytes, size_t size);
PC_CHECKED struct pc_error *wire_gzip(struct buf *out, const void *bytes, size_t size);
