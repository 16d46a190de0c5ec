/* Reads a stream in time order while it arrives.
 *
 * The stream's start, up to its first FINISHED_ROUND, was opened like a file, and that gave the
 * header. Here all of the stream is gone through once, and its records go to two mergers: one for
 * the sideband that the caller applies, and one for the records that it works on.
 *
 * The end of a round promises that nothing follows which is older than any record before the end of
 * the round before. So at each, the newest time as of the one before becomes the mergers' mark. The
 * sideband up to the mark is handed over first, and then the waves run until nothing is ready. The
 * two never overlap, so what the sideband changes needs no lock.
 *
 * Sideband of time 0 describes what ran before the recording. That of the first round was kept when
 * the start was opened. Any that comes later is older than every mark, and so goes first at the
 * next.
 */
#include <inttypes.h>

#include "perfdata/order/waves.h"
#include "perfdata/read/incoming.h"
#include "perfdata/read/index.h"
#include "perfdata/read/unpack.h"

/** So much is read between waves, so that the recorder need not wait for a round to be worked on.
 */
#define READ_AHEAD_BYTES ((size_t)8 << 20)

#define ROUND_BYTES_LIMIT ((uint64_t)1 << 30)

struct follower {
	struct recording *recording;
	const struct follow_hooks *hooks;
	unsigned flags;
	struct incoming *incoming;
	size_t taken;	       /* of the incoming bytes */
	uint64_t payload_left; /* bytes that follow a record, and are still to be passed over */
	struct unpacker unpacker;
	struct map counters; /* their last values */
	uint64_t position;   /* in the stream as it would be without compression */

	struct time_merger *sideband, *records;
	struct waves *waves;
	bool in_first_round;
	uint64_t newest, newest_of_last_round;
	uint64_t round_position;
	uint64_t late_samples;
};

static void follower_deinit(struct follower *follower)
{
	waves_destroy(follower->waves);
	time_merger_destroy(follower->records);
	time_merger_destroy(follower->sideband);
	unpacker_deinit(&follower->unpacker);
	map_deinit(&follower->counters);
}

static struct source *source_of(const struct follower *follower)
{
	return follower->recording->index->sources.items;
}

static struct pc_error *take_sample(struct follower *follower, const struct placed_record *placed)
{
	struct recording *recording = follower->recording;

	if (PC_UNLIKELY(perf_header_sample_event(&recording->header, &placed->record) ==
		    HEADER_NO_EVENT)) {
		recording->totals.stray_samples++;
		return NULL;
	}
	if (PC_UNLIKELY(recording->index->reads_counters) && !(follower->flags & WALK_AS_STORED))
		PC_TRY(recording_blame(recording, placed->position,
			sample_store_growth(
				&recording->header, &placed->record, &follower->counters)));
	follower->newest = PC_MAX(follower->newest, placed->time);
	follower->late_samples += placed->time + 1 < time_merger_ready_before(follower->records);
	return time_merger_push(follower->records, 0, placed);
}

static struct pc_error *take_tool_record(
	struct follower *follower, const struct placed_record *placed)
{
	struct recording *recording = follower->recording;
	uint32_t type = placed->record.type;

	if (follower->in_first_round)
		return NULL;
	if (type == RECORD_HEADER_ATTR)
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("save it to a file, and read that"),
			"%s announces another event after its first samples",
			source_of(follower)->name);
	if (type != RECORD_ID_INDEX && type != RECORD_HEADER_BUILD_ID)
		return NULL;
	/* Only the timeline's start is of use, and the rest would grow for ever. */
	recording->index->timeline.size = 0;
	return pc_error_wrap(index_describe(recording, placed), "%s", source_of(follower)->name);
}

static struct pc_error *take_record(struct follower *follower, const struct perf_record *record)
{
	struct recording *recording = follower->recording;
	const struct placed_record placed = { *record,
		record_time(recording, record, follower->position), follower->position };

	follower->position += record->size;
	recording->totals.records[PC_MIN(record->type, RECORD_TYPE_COUNT - 1)]++;
	if (PC_LIKELY(record->type == PERF_RECORD_SAMPLE))
		return take_sample(follower, &placed);
	if (!record_is_kernel(record->type))
		return take_tool_record(follower, &placed);
	follower->newest = PC_MAX(follower->newest, placed.time);
	if (record_describes_tasks(record->type) && (placed.time || !follower->in_first_round))
		PC_TRY(time_merger_push(follower->sideband, 0, &placed));
	return follower->flags & WALK_SAMPLES_ONLY ?
		NULL :
		time_merger_push(follower->records, 0, &placed);
}

static struct pc_error *check_round_size(const struct follower *follower)
{
	if (follower->position - follower->round_position <= ROUND_BYTES_LIMIT)
		return NULL;
	return pc_error_new(PC_ERROR_LIMIT, PC_REMEDY("save it to a file, and read that"),
		"%s has a round of more than 1 GiB, which would have to be held in memory",
		source_of(follower)->name);
}

static struct pc_error *take_unpacked(void *follower, void *records, size_t size)
{
	record_for_each (record, records, size)
		PC_TRY(take_record(follower, record));
	return check_round_size(follower);
}

static struct pc_error *apply_ready_sideband(struct follower *follower)
{
	const struct follow_hooks *hooks = follower->hooks;
	for (;;) {
		const struct placed_record *placed;
		struct sideband sideband;
		PC_TRY(time_merger_next(follower->sideband, &placed));
		if (!placed)
			return NULL;
		PC_TRY(recording_parse_sideband(follower->recording, placed, &sideband));
		PC_TRY(hooks->sideband(hooks->context, &sideband));
	}
}

/** Works on all that is older than mark. */
static struct pc_error *release(struct follower *follower, uint64_t mark)
{
	const struct follow_hooks *hooks = follower->hooks;
	uint64_t done_before = time_merger_ready_before(follower->records);

	time_merger_mark(follower->sideband, 0, mark);
	time_merger_mark(follower->records, 0, mark);
	PC_TRY(apply_ready_sideband(follower));
	PC_TRY(hooks->before_work(hooks->context, done_before));
	for (bool dry = false; !dry;) {
		PC_TRY(waves_cut(follower->waves, &dry));
		PC_TRY(waves_run(follower->waves, 0, NULL, NULL));
		if (!dry)
			PC_TRY(incoming_read_ahead(follower->incoming, READ_AHEAD_BYTES));
	}
	return waves_drain(follower->waves);
}

static struct pc_error *finish_round(struct follower *follower)
{
	/* Without times, the order of the stream is the order, so nothing need wait. */
	uint64_t passed =
		follower->recording->timed ? follower->newest_of_last_round : follower->newest;
	follower->in_first_round = false;
	follower->newest_of_last_round = follower->newest;
	follower->round_position = follower->position;
	return passed ? release(follower, passed + 1) : NULL;
}

static struct record_iter untaken(const struct follower *follower)
{
	const struct buf *bytes = &follower->incoming->bytes;
	return record_iter_over(bytes->bytes + follower->taken, bytes->size - follower->taken);
}

static void pass_payload(struct follower *follower)
{
	size_t left = follower->incoming->bytes.size - follower->taken;
	size_t size = PC_MIN(follower->payload_left, left);
	follower->payload_left -= size;
	follower->taken += size;
	follower->position += size;
	follower->round_position += size;
}

/** Takes every whole record that has come. A release reads on, and so may move the bytes. */
static struct pc_error *take_arrived(struct follower *follower)
{
	while (!follower->unpacker.damage) {
		if (PC_UNLIKELY(follower->payload_left))
			pass_payload(follower);
		struct record_iter rest = untaken(follower);
		struct perf_record record;
		if (!record_iter_peek(&rest, &record))
			break;
		follower->taken += record.size;
		if (PC_UNLIKELY(record_is_compressed(record.type))) {
			source_of(follower)->expanded = follower->recording->compressed = true;
			PC_TRY(unpacker_add(&follower->unpacker, &record));
			continue;
		}
		PC_TRY(take_record(follower, &record));
		follower->payload_left = record_payload_size(&record);
		if (PC_UNLIKELY(record.type == RECORD_FINISHED_ROUND))
			PC_TRY(finish_round(follower));
	}
	return check_round_size(follower);
}

static void note_ending(struct follower *follower)
{
	struct recording *recording = follower->recording;
	const struct source *source = source_of(follower);
	struct record_iter rest = untaken(follower);

	if (!follower->unpacker.damage && record_iter_is_damaged(&rest))
		recording_note_damage(recording, source,
			"is damaged at byte %" PRIu64 ": skipping all from there",
			follower->position);
	else if (!follower->unpacker.damage && (record_iter_left(&rest) || follower->payload_left))
		recording_note_damage(recording, source,
			"ends within a record (it was cut short): reading every whole one");
	unpacker_finish(&follower->unpacker);
	if (follower->unpacker.damage)
		recording_note_damage(recording, source,
			"%s: reading every whole record before that", follower->unpacker.damage);
	if (follower->late_samples)
		notes_add(recording->index->notes, NOTE_WARNING,
			"%s: %" PRIu64 " sample%s came later than its rounds allow, and so out of "
			"order; for the exact order, save it to a file and read that",
			source->name, follower->late_samples,
			follower->late_samples == 1 ? "" : "s");
	recording_note_skipped(recording);
}

static struct pc_error *take_all(struct follower *follower)
{
	struct incoming *incoming = follower->incoming;
	for (;;) {
		PC_TRY(take_arrived(follower));
		struct record_iter rest = untaken(follower);
		if (incoming->ended || follower->unpacker.damage || record_iter_is_damaged(&rest))
			return NULL;
		buf_drop_front(&incoming->bytes, follower->taken);
		follower->taken = 0;
		PC_TRY(incoming_wait(incoming));
	}
}

struct pc_error *recording_follow(struct recording *recording, unsigned flags,
	struct thread_pool *pool, const struct wave_work *work, const struct follow_hooks *hooks)
{
	PC_DEINIT(follower)
	struct follower follower = { .recording = recording,
		.hooks = hooks,
		.flags = flags,
		.incoming = recording->index->incoming,
		.taken = sizeof(struct pipe_header),
		.position = sizeof(struct pipe_header),
		.in_first_round = true };

	follower.unpacker =
		(struct unpacker){ source_of(&follower)->name, take_unpacked, &follower };
	recording->totals = (struct recording_totals){ 0 };
	PC_TRY(time_merger_create(1, &follower.sideband));
	PC_TRY(time_merger_create(1, &follower.records));
	PC_TRY(waves_create(follower.records, pool, work, &follower.waves));
	PC_TRY(take_all(&follower));
	PC_TRY(release(&follower, TIME_MARK_END));
	note_ending(&follower);
	return NULL;
}
