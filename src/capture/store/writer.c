/* A lane's end of the file sink: walks each batch, and writes it straight from the ring. */
#include "capture/store/writer.h"

#include "base/clock.h"
#include "capture/capture.h"
#include "capture/store/stream.h"
#include "capture/store/walk.h"
#include "perfdata/write/compress.h"
#include "perfdata/write/records.h"

struct writer {
	struct writer_rules *rules;
	struct piece *piece;
	struct stream *stream; /* the piece's, or NULL */
	struct compressor *compressor;
	struct buf packed;
	struct walk walk;
};

void writer_rules_count_bytes(struct writer_rules *rules, uint64_t bytes)
{
	if (rules->max_bytes)
		gauge_add(&rules->total_bytes, bytes);
	if (!rules->switch_bytes)
		return;
	gauge_add(&rules->piece_bytes, bytes);
	if (gauge_read(&rules->piece_bytes) >= rules->switch_bytes)
		capture_wake(rules->capture);
}

struct pc_error *writer_create(
	struct writer_rules *rules, struct lane *lane, struct piece *piece, struct writer **ret)
{
	PC_SCOPED(writer) struct writer *writer = calloc(1, sizeof(*writer));
	PC_TRY_ALLOC(writer);
	writer->rules = rules;
	PC_TRY(walk_init(&writer->walk, lane));
	if (rules->compression) {
		PC_TRY(compressor_create(
			rules->compression, piece_folder(piece) < 0, &writer->compressor));
		/* A batch is at most a ring. Only the pages that get used cost memory. */
		PC_TRY_ALLOC(buf_room(
			&writer->packed, compressor_output_bound(lane->setup->plan->ring_bytes)));
	}
	PC_TRY(writer_move(writer, piece));
	writer->stream = piece_stream(piece);
	PC_TRY(writer_mark(writer, clock_now_ns()));
	*ret = PC_MOVE(writer);
	return NULL;
}

void writer_destroy(struct writer *writer)
{
	if (!writer)
		return;
	if (writer->stream)
		pc_error_destroy(
			stream_mark_lane(writer->stream, writer->walk.lane->cpu, STREAM_NO_LANE));
	compressor_destroy(writer->compressor);
	buf_deinit(&writer->packed);
	walk_deinit(&writer->walk);
	free(writer);
}

struct pc_error *writer_move(struct writer *writer, struct piece *piece)
{
	writer->piece = piece;
	if (writer->compressor)
		compressor_restart(writer->compressor);
	return piece_open_cpu(piece, writer->walk.lane->cpu);
}

void writer_age(struct writer *writer)
{
	struct lane *lane = writer->walk.lane;
	uint64_t horizon_ns = gauge_read(&writer->rules->horizon_ns);
	lane->oldest_ns = PC_MAX(lane->oldest_ns, horizon_ns);
}

static struct pc_error *write_sideband(struct writer *writer)
{
	struct buf *sideband = &writer->walk.sideband;
	PC_TRY(buf_check(sideband));
	size_t size = sideband->size;
	if (!size)
		return NULL;
	sideband->size = 0;
	writer_rules_count_bytes(writer->rules, size);
	if (writer->stream)
		return stream_write_lane(writer->stream, writer->walk.lane->cpu,
			&(struct iovec){ sideband->bytes, size }, 1);
	return piece_write_side(writer->piece, writer->walk.lane->cpu, sideband->bytes, size);
}

/* Replaces the walk's runs with one of compressed records. */
static struct pc_error *compress_runs(struct writer *writer)
{
	struct walk *walk = &writer->walk;
	writer->packed.size = 0;
	for (const struct iovec *run = walk->runs; run < walk->runs + walk->run_count; run++)
		PC_TRY(compressor_add(
			writer->compressor, run->iov_base, run->iov_len, &writer->packed));
	PC_TRY(compressor_flush(writer->compressor, &writer->packed));
	walk->runs[0] = (struct iovec){ writer->packed.bytes, writer->packed.size };
	walk->run_count = 1;
	return NULL;
}

static struct pc_error *write_samples(struct writer *writer)
{
	struct walk *walk = &writer->walk;
	if (!walk->run_count)
		return NULL;
	if (writer->compressor)
		PC_TRY(compress_runs(writer));
	size_t size = 0;
	for (size_t i = 0; i < walk->run_count; i++)
		size += walk->runs[i].iov_len;
	writer_rules_count_bytes(writer->rules, size);
	return piece_write_samples(writer->piece, walk->lane->cpu, walk->runs, walk->run_count);
}

struct pc_error *writer_flush(struct writer *writer)
{
	/* Names first: after a kill, every sample that was stored has them. */
	struct pc_error *error = write_sideband(writer) ?: write_samples(writer);
	writer->walk.run_count = 0;
	return error;
}

struct pc_error *writer_mark(struct writer *writer, uint64_t now_ns)
{
	struct lane *lane = writer->walk.lane;
	if (!writer->stream)
		return NULL;
	if (lane->wake_ns <= now_ns || lane->wake_ns > now_ns + STREAM_MARK_NS)
		lane->wake_ns = now_ns + STREAM_MARK_NS;
	PC_TRY(writer_flush(writer));
	return stream_mark_lane(writer->stream, lane->cpu,
		lane->oldest_ns - PC_MIN(lane->held_back_ns, lane->oldest_ns));
}

/* The whole records at the start of batch that the size limit leaves room for. */
static size_t size_allowed(const struct writer_rules *rules, struct batch batch)
{
	if (PC_LIKELY(!rules->max_bytes))
		return batch.size;
	uint64_t used = gauge_read(&rules->total_bytes);
	if (gauge_read(&rules->full) || used >= rules->max_bytes)
		return 0;
	uint64_t room = rules->max_bytes - used;
	return batch.size <= room ? batch.size : records_whole_size(batch.bytes, room);
}

static struct batch after(struct batch batch, size_t size)
{
	return (struct batch){ batch.bytes + size, batch.size - size };
}

static struct pc_error *take(struct writer *writer, struct batch batch)
{
	struct walk *walk = &writer->walk;
	while (batch.size) {
		size_t allowed = size_allowed(writer->rules, batch);
		if (!allowed) {
			walk_drop(walk, batch);
			gauge_set(&writer->rules->full, true);
			capture_stop(writer->rules->capture);
			break;
		}
		batch = after(batch, walk_batch(walk, (struct batch){ batch.bytes, allowed }));
		if (!walk->lane->may_defer || writer->rules->max_bytes || walk_is_full(walk))
			PC_TRY(writer_flush(writer));
	}
	return NULL;
}

struct pc_error *writer_take(struct writer *writer, struct batch batch)
{
	uint64_t horizon_ns = gauge_read(&writer->rules->horizon_ns);
	if (horizon_ns) {
		size_t stale = walk_size_before(&writer->walk, batch, horizon_ns);
		walk_drop(&writer->walk, (struct batch){ batch.bytes, stale });
		batch = after(batch, stale);
	}
	return take(writer, batch);
}
