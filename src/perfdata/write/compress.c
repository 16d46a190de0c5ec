/* Packs records into PERF_RECORD_COMPRESSED records, as one zstd stream. */
#include "perfdata/write/compress.h"

#include <zstd.h>

#include "perfdata/write/records.h"

enum {
	/* A compressed record holds bytes of one flush only, so this bounds what it expands to. */
	FLUSH_LIMIT = COMPRESS_EXPANSION_LIMIT / 2,
	PAYLOAD_LIMIT = RECORD_SIZE_LIMIT - 7 - RECORD_HEADER_SIZE,
	/* Bounds the memory of each lane, and of a reader that has a stream open for each CPU. */
	WINDOW_LOG = 19,
};

struct compressor {
	ZSTD_CCtx *context;
	ZSTD_EndDirective flush;
	size_t unflushed;
};

struct pc_error *compressor_create(int level, bool interleaved, struct compressor **ret)
{
	PC_SCOPED(compressor) struct compressor *compressor = calloc(1, sizeof(*compressor));
	PC_TRY_ALLOC(compressor);
	PC_TRY_ALLOC(compressor->context = ZSTD_createCCtx());
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, level);
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_windowLog, WINDOW_LOG);
	compressor->flush = interleaved ? ZSTD_e_end : ZSTD_e_flush;
	*ret = PC_MOVE(compressor);
	return NULL;
}

void compressor_destroy(struct compressor *compressor)
{
	if (compressor)
		ZSTD_freeCCtx(compressor->context);
	free(compressor);
}

/* Data that does not compress grows by far less than a 64th, with all its headers. */
size_t compressor_output_bound(size_t size)
{
	return size + size / 64 + 2 * (size_t)RECORD_SIZE_LIMIT;
}

static struct pc_error *pump(struct compressor *compressor, ZSTD_inBuffer input,
	ZSTD_EndDirective directive, struct buf *out)
{
	size_t held;
	do {
		char *room = buf_room(out, RECORD_HEADER_SIZE + PAYLOAD_LIMIT);
		PC_TRY_ALLOC(room);
		ZSTD_outBuffer output = { room + RECORD_HEADER_SIZE, PAYLOAD_LIMIT, 0 };
		held = ZSTD_compressStream2(compressor->context, &output, &input, directive);
		/* Nothing else can go wrong with these parameters. */
		PC_TRY_ALLOC(!ZSTD_isError(held));
		if (output.pos) {
			const struct perf_event_header header = { .type = RECORD_COMPRESSED,
				.size = (uint16_t)(RECORD_HEADER_SIZE + output.pos) };
			memcpy(room, &header, sizeof(header));
			out->size += header.size;
		}
	} while (input.pos < input.size || (directive != ZSTD_e_continue && held));
	return NULL;
}

struct pc_error *compressor_flush(struct compressor *compressor, struct buf *out)
{
	if (!compressor->unflushed)
		return NULL;
	compressor->unflushed = 0;
	return pump(compressor, (ZSTD_inBuffer){ 0 }, compressor->flush, out);
}

struct pc_error *compressor_add(
	struct compressor *compressor, const void *records, size_t size, struct buf *out)
{
	for (const uint8_t *at = records, *end = at + size; at < end;) {
		size_t room = FLUSH_LIMIT - compressor->unflushed, part = (size_t)(end - at);
		if (part > room)
			part = records_whole_size(at, room);
		PC_TRY(pump(compressor, (ZSTD_inBuffer){ at, part, 0 }, ZSTD_e_continue, out));
		compressor->unflushed += part;
		at += part;
		if (at < end)
			PC_TRY(compressor_flush(compressor, out));
	}
	return NULL;
}

void compressor_restart(struct compressor *compressor)
{
	ZSTD_CCtx_reset(compressor->context, ZSTD_reset_session_only);
}
