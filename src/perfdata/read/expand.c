/* Expands compressed records into temporary files.
 *
 * A file's compressed records form one zstd stream, which cannot be entered in the middle. Expanded
 * once, it can be read in chunks like any other file.
 */
#include <zstd.h>

#include "base/parallel.h"
#include "perfdata/read/index.h"

#define BLOCK_SIZE ((size_t)1 << 18)

/* Stack dumps that are mostly unused shrink some thousand times; only a bomb shrinks more. */
#define RATIO_LIMIT 4096
#define RATIO_GRACE_BYTES ((uint64_t)16 << 20)

struct expansion {
	const struct source *packed;
	struct source result;
	const char *damage; /* why it ended early, or NULL */
};

struct expander {
	struct expansion *job;
	ZSTD_DCtx *zstd;
	struct buf input;
	size_t input_at;
	uint64_t offset;  /* in the packed source, of the end of input */
	struct buf inner; /* expanded bytes that are not yet a whole record */
	struct buf output;
	uint64_t expanded_bytes;
};

static void expander_deinit(struct expander *expander)
{
	ZSTD_freeDCtx(expander->zstd);
	buf_deinit(&expander->input);
	buf_deinit(&expander->inner);
	buf_deinit(&expander->output);
}

static void drop_front(struct buf *buf, size_t size)
{
	if (size)
		memmove(buf->bytes, buf->bytes + size, buf->size - size);
	buf->size -= size;
}

static size_t input_left(const struct expander *expander)
{
	return expander->input.size - expander->input_at;
}

/** Has the input hold a whole record, unless the source ends first. */
static struct pc_error *refill(struct expander *expander)
{
	size_t size = PC_MIN(BLOCK_SIZE, expander->job->packed->packed_end - expander->offset);
	if (input_left(expander) >= RECORD_SIZE_LIMIT || !size)
		return NULL;
	drop_front(&expander->input, expander->input_at);
	expander->input_at = 0;
	PC_TRY(source_read(expander->job->packed, expander->offset, size, &expander->input));
	expander->offset += size;
	return NULL;
}

static struct pc_error *flush(struct expander *expander)
{
	struct source *result = &expander->job->result;
	PC_TRY(buf_check(&expander->output));
	PC_TRY(source_write_temporary(result->fd, expander->output.bytes, expander->output.size));
	result->end += expander->output.size;
	expander->output.size = 0;
	return NULL;
}

static struct pc_error *emit(struct expander *expander, const void *bytes, size_t size)
{
	buf_add(&expander->output, bytes, size);
	return expander->output.size >= BLOCK_SIZE ? flush(expander) : NULL;
}

/** Plain records may lie between two halves of a compressed one, so only whole ones go out. */
static struct pc_error *emit_whole_records(struct expander *expander)
{
	struct buf *inner = &expander->inner;
	struct record_iter rest = record_iter_over(inner->bytes, inner->size);
	size_t whole = records_whole_size(inner->bytes, inner->size);

	rest.at += whole;
	if (record_iter_is_damaged(&rest))
		expander->job->damage = "has a damaged record in its compressed data";
	PC_TRY(emit(expander, inner->bytes, whole));
	drop_front(inner, whole);
	return NULL;
}

static struct pc_error *check_ratio(const struct expander *expander)
{
	uint64_t packed_bytes = expander->offset - expander->job->packed->end;
	if (expander->expanded_bytes <= RATIO_GRACE_BYTES + packed_bytes * RATIO_LIMIT)
		return NULL;
	return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
		"%s expands to more than %d times its size, which no real recording does",
		expander->job->packed->name, RATIO_LIMIT);
}

static struct pc_error *expand_record(struct expander *expander, const struct perf_record *record)
{
	struct cursor body = perf_record_body(record, "a compressed record");
	if (record->type == RECORD_COMPRESSED2) {
		uint64_t size;
		struct cursor padded = body;
		if (pc_failed(cursor_u64(&padded, &size)) ||
			pc_failed(cursor_array(&padded, size, 1, &body)))
			expander->job->damage = "has a compressed record of an impossible size";
	}

	ZSTD_inBuffer in = { body.at, cursor_left(&body), 0 };
	for (bool more = true; more && !expander->job->damage;) {
		ZSTD_outBuffer out = { buf_room(&expander->inner, BLOCK_SIZE), BLOCK_SIZE, 0 };
		PC_TRY_ALLOC(out.dst);
		if (ZSTD_isError(ZSTD_decompressStream(expander->zstd, &out, &in))) {
			expander->job->damage = "has compressed data that cannot be expanded";
			break;
		}
		expander->inner.size += out.pos;
		expander->expanded_bytes += out.pos;
		PC_TRY(check_ratio(expander));
		PC_TRY(emit_whole_records(expander));
		more = in.pos < in.size || out.pos == out.size;
	}
	return NULL;
}

/** Copies size bytes of the input, or as many as there are. */
static struct pc_error *copy_input(struct expander *expander, uint64_t size)
{
	while (size && input_left(expander)) {
		size_t part = PC_MIN(size, input_left(expander));
		PC_TRY(emit(expander, expander->input.bytes + expander->input_at, part));
		expander->input_at += part;
		size -= part;
		PC_TRY(refill(expander));
	}
	return NULL;
}

static struct pc_error *take_record(struct expander *expander)
{
	const struct record_iter input =
		record_iter_over(expander->input.bytes + expander->input_at, input_left(expander));
	struct perf_record record;
	if (!record_iter_peek(&input, &record)) {
		expander->job->damage = "is cut short or damaged";
		return NULL;
	}
	if (record_is_compressed(record.type)) {
		expander->input_at += record.size;
		return expand_record(expander, &record);
	}
	uint64_t payload = record_payload_size(&record);
	PC_TRY(copy_input(expander, record.size));
	return copy_input(expander, payload);
}

static struct pc_error *expand_source(void *context, size_t item, unsigned worker)
{
	struct expansion *job = (struct expansion *)context + item;
	PC_DEINIT(expander)
	struct expander expander = {
		.job = job, .zstd = ZSTD_createDCtx(), .offset = job->packed->end
	};

	PC_TRY_ALLOC(expander.zstd);
	PC_TRY(source_make_temporary(&job->result.fd));
	PC_TRY(refill(&expander));
	while (input_left(&expander) && !job->damage) {
		PC_TRY(take_record(&expander));
		PC_TRY(refill(&expander));
	}
	if (expander.inner.size && !job->damage)
		job->damage = "ends within a compressed record";
	return flush(&expander);
}

struct pc_error *index_expand(struct recording *recording, struct thread_pool *pool)
{
	struct recording_index *index = recording->index;
	PC_DEINIT(vec) VEC(struct expansion) expansions = { 0 };

	/* Room first, so that the sources stay where they are and no descriptor is left behind. */
	PC_TRY_ALLOC(vec_reserve(&index->sources, index->sources.count));
	vec_for_each (source, &index->sources) {
		const struct source result = {
			.fd = -1, .name = source->name, .cpu = source->cpu, .expanded = true
		};
		if (source->packed)
			PC_TRY_ALLOC(vec_push(&expansions, (struct expansion){ source, result }));
	}
	struct pc_error *error =
		parallel_for(expansions.count, pool, expand_source, expansions.items);
	vec_for_each (job, &expansions) {
		index->sources.items[index->sources.count++] = job->result;
		if (job->damage)
			recording_note_damage(recording, job->packed,
				"%s: reading every whole record before that", job->damage);
	}
	recording->compressed = expansions.count;
	return error;
}
