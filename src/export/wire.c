/* Protocol-buffer fields, base64 and gzip. */
#include "export/wire.h"

#define ZLIB_CONST
#include <zlib.h>

enum { WIRE_VARINT = 0, WIRE_BYTES = 2 };

void wire_number(struct buf *out, unsigned field, uint64_t value)
{
	if (!value)
		return;
	wire_varint(out, field << 3 | WIRE_VARINT);
	wire_varint(out, value);
}

void wire_nest(struct buf *out, unsigned field, struct buf *part)
{
	wire_varint(out, field << 3 | WIRE_BYTES);
	wire_varint(out, part->size);
	buf_add(out, part->bytes, part->size);
	out->failed |= part->failed;
	part->size = 0;
}

void wire_base64(struct buf *out, const void *bytes, size_t size)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	const uint8_t *from = bytes;
	char *to = buf_room(out, (size + 2) / 3 * 4);
	if (!to)
		return;
	for (size_t at = 0; at < size; at += 3, to += 4, out->size += 4) {
		size_t left = size - at;
		uint32_t group = (uint32_t)from[at] << 16 | (left > 1 ? from[at + 1] << 8 : 0) |
			(left > 2 ? from[at + 2] : 0);
		to[0] = digits[group >> 18];
		to[1] = digits[group >> 12 & 63];
		to[2] = left > 1 ? digits[group >> 6 & 63] : '=';
		to[3] = left > 2 ? digits[group & 63] : '=';
	}
}

struct pc_error *wire_gzip(struct buf *out, const void *bytes, size_t size)
{
	enum { GZIP_WINDOW = 15 + 16, MEMORY_LEVEL = 8, STEP = 1 << 16 };
	z_stream stream = { .next_in = bytes };
	PC_TRY_ALLOC(deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
			     Z_DEFAULT_STRATEGY) == Z_OK);
	int status = Z_OK;
	while (status == Z_OK && (stream.next_out = (Bytef *)buf_room(out, STEP))) {
		if (!stream.avail_in) {
			stream.avail_in = (uInt)PC_MIN(size, (size_t)STEP);
			size -= stream.avail_in;
		}
		stream.avail_out = STEP;
		status = deflate(&stream, size ? Z_NO_FLUSH : Z_FINISH);
		out->size += STEP - stream.avail_out;
	}
	deflateEnd(&stream);
	PC_TRY_ALLOC(status == Z_STREAM_END);
	return NULL;
}
