/* Unpacks gzip, zstd and xz in memory. */
#include "symbols/files/unpack.h"

#include "config.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>
#if HAVE_LZMA
#include <lzma.h>
#endif

enum { STEP = 1 << 16, GZIP_WINDOW = 16 + MAX_WBITS };

static uint8_t *next_room(struct buf *out)
{
	return out->size < UNPACK_LIMIT ? (uint8_t *)buf_room(out, STEP) : NULL;
}

static bool unpack_gzip(const void *packed, size_t size, struct buf *out)
{
	z_stream stream = { .next_in = packed, .avail_in = (uInt)size };
	int status = inflateInit2(&stream, GZIP_WINDOW);
	while (status == Z_OK && (stream.next_out = next_room(out))) {
		stream.avail_out = STEP;
		status = inflate(&stream, Z_NO_FLUSH);
		out->size += STEP - stream.avail_out;
	}
	inflateEnd(&stream);
	return status == Z_STREAM_END;
}

static bool unpack_zstd(const void *packed, size_t size, struct buf *out)
{
	ZSTD_DStream *stream = ZSTD_createDStream();
	ZSTD_inBuffer from = { packed, size, 0 };
	size_t wanted = 1;
	for (uint8_t *room; stream && wanted && (room = next_room(out));) {
		ZSTD_outBuffer to = { room, STEP, 0 };
		wanted = ZSTD_decompressStream(stream, &to, &from);
		out->size += to.pos;
		if (ZSTD_isError(wanted) || (from.pos == size && to.pos < STEP))
			break;
	}
	ZSTD_freeDStream(stream);
	return !wanted;
}

#if HAVE_LZMA
static bool unpack_xz(const void *packed, size_t size, struct buf *out)
{
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret status = lzma_stream_decoder(&stream, UNPACK_LIMIT, 0);
	stream.next_in = packed;
	stream.avail_in = size;
	while (status == LZMA_OK && (stream.next_out = next_room(out))) {
		stream.avail_out = STEP;
		status = lzma_code(&stream, LZMA_FINISH);
		out->size += STEP - stream.avail_out;
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END;
}
#else
static bool unpack_xz(const void *packed, size_t size, struct buf *out)
{
	return false;
}
#endif

bool unpack_image(const void *packed, size_t size, struct buf *out)
{
	if (size < 4 || size > UNPACK_LIMIT)
		return false;
	if (memcmp(packed, "\x1f\x8b", 2) == 0)
		return unpack_gzip(packed, size, out);
	if (memcmp(packed, "\x28\xb5\x2f\xfd", 4) == 0)
		return unpack_zstd(packed, size, out);
	return unpack_xz(packed, size, out);
}
