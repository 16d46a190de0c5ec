/* Expands compressed records, which together form one zstd stream. */
#include "perfdata/read/unpack.h"

#include <zstd.h>

#include "perfdata/record_iter.h"

#define STEP_BYTES ((size_t)1 << 18)

/* Stack dumps that are mostly unused shrink some thousand times; only a bomb shrinks more. */
#define RATIO_LIMIT 4096
#define RATIO_GRACE_BYTES ((uint64_t)16 << 20)

static struct pc_error *pass_whole_records(struct unpacker *unpacker)
{
	struct buf *partial = &unpacker->partial;
	struct record_iter rest = record_iter_over(partial->bytes, partial->size);
	size_t whole = records_whole_size(partial->bytes, partial->size);

	rest.at += whole;
	if (record_iter_is_damaged(&rest))
		unpacker->damage = "has a damaged record in its compressed data";
	PC_TRY(unpacker->take(unpacker->context, partial->bytes, whole));
	buf_drop_front(partial, whole);
	return NULL;
}

static struct pc_error *check_ratio(const struct unpacker *unpacker)
{
	if (unpacker->expanded_bytes <= RATIO_GRACE_BYTES + unpacker->packed_bytes * RATIO_LIMIT)
		return NULL;
	return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
		"%s expands to more than %d times its size, which no real recording does",
		unpacker->name, RATIO_LIMIT);
}

struct pc_error *unpacker_add(struct unpacker *unpacker, const struct perf_record *compressed)
{
	struct cursor body = perf_record_body(compressed, "a compressed record");
	if (compressed->type == RECORD_COMPRESSED2) {
		uint64_t size;
		struct cursor padded = body;
		if (pc_failed(cursor_u64(&padded, &size)) ||
			pc_failed(cursor_array(&padded, size, 1, &body)))
			unpacker->damage = "has a compressed record of an impossible size";
	}
	unpacker->zstd = unpacker->zstd ?: ZSTD_createDCtx();
	PC_TRY_ALLOC(unpacker->zstd);
	unpacker->packed_bytes += compressed->size;

	ZSTD_inBuffer in = { body.at, cursor_left(&body), 0 };
	for (bool more = true; more && !unpacker->damage;) {
		ZSTD_outBuffer out = { buf_room(&unpacker->partial, STEP_BYTES), STEP_BYTES, 0 };
		PC_TRY_ALLOC(out.dst);
		if (ZSTD_isError(ZSTD_decompressStream(unpacker->zstd, &out, &in))) {
			unpacker->damage = "has compressed data that cannot be expanded";
			break;
		}
		unpacker->partial.size += out.pos;
		unpacker->expanded_bytes += out.pos;
		PC_TRY(check_ratio(unpacker));
		PC_TRY(pass_whole_records(unpacker));
		more = in.pos < in.size || out.pos == out.size;
	}
	return NULL;
}

void unpacker_finish(struct unpacker *unpacker)
{
	if (unpacker->partial.size && !unpacker->damage)
		unpacker->damage = "ends within a compressed record";
}

void unpacker_deinit(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->zstd);
	buf_deinit(&unpacker->partial);
}
