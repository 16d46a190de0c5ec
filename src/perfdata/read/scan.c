/* Builds the index: scans segments in parallel, a wave at a time, and takes them in file order. */
#include <inttypes.h>

#include "base/parallel.h"
#include "perfdata/read/segment.h"

#define SEGMENTS_PER_JOB 64

struct place {
	size_t source;
	uint64_t offset;
};

struct scan {
	struct recording *recording;
	struct thread_pool *pool;
	size_t segment_size;
	struct place next; /* of the first record that is not indexed */
	VEC(struct segment) wave;
	struct buf *windows; /* one for each job */
	struct map counters; /* their values at next */
};

static void clear_wave(struct scan *scan)
{
	vec_for_each (segment, &scan->wave)
		segment_deinit(segment);
	scan->wave.count = 0;
}

static void scan_deinit(struct scan *scan)
{
	clear_wave(scan);
	vec_deinit(&scan->wave);
	for (unsigned job = 0; scan->windows && job < thread_pool_jobs(scan->pool); job++)
		buf_deinit(&scan->windows[job]);
	free(scan->windows);
	map_deinit(&scan->counters);
}

/** Sets what the hot paths need to know about the events as a whole. */
static void survey_events(struct recording *recording)
{
	struct recording_index *index = recording->index;
	index->one_time_layout = true;
	vec_for_each (event, &recording->header.events) {
		const struct sample_layout *layout = &event->layout;
		const struct sample_layout *first = &recording->header.events.items[0].layout;
		bool agrees = layout == first || layout->time_at == index->sample_time_at;
		index->sample_time_at = agrees ? layout->time_at : 0;
		index->longest_fixed_size = PC_MAX(index->longest_fixed_size, layout->fixed_size);
		recording->timed |= layout->time_at != 0;
		index->reads_counters |= (layout->sample_type & PERF_SAMPLE_READ) != 0;
		if (layout->time_at != first->time_at || layout->time_back != first->time_back ||
			layout->fixed_size < first->fixed_size ||
			layout->trailer_size < first->trailer_size)
			index->one_time_layout = false;
	}
}

/** Moves past sources that have nothing left. False after the last. */
static bool settle(const struct recording_index *index, struct place *place)
{
	while (place->source < index->sources.count) {
		const struct source *source = &index->sources.items[place->source];
		place->offset = PC_MAX(place->offset, source->begin);
		if (place->offset < source->end)
			return true;
		*place = (struct place){ place->source + 1, 0 };
	}
	return false;
}

/** Limits lie on a fixed grid, so that the chunks do not depend on the waves. */
static struct pc_error *plan_wave(struct scan *scan, size_t width)
{
	const struct recording_index *index = scan->recording->index;
	struct place place = scan->next;
	uint64_t phase = 0;

	clear_wave(scan);
	while (scan->wave.count < width && settle(index, &place)) {
		const struct source *source = &index->sources.items[place.source];
		bool guess = scan->wave.count && place.offset != source->begin;
		uint64_t limit =
			place.offset - place.offset % scan->segment_size + scan->segment_size;
		limit = PC_MIN(limit, source->end);
		if (!guess)
			phase = place.offset % 8;
		PC_TRY_ALLOC(vec_push(&scan->wave,
			(struct segment){ .source = place.source,
				.start = guess ? PC_MIN(place.offset + phase, limit) : place.offset,
				.limit = limit,
				.guess = guess }));
		place.offset = limit;
	}
	return NULL;
}

static struct pc_error *scan_one(void *context, size_t item, unsigned worker)
{
	struct scan *scan = context;
	/* A copy, so that the workers' hot buffers share no cache line. */
	struct buf window = scan->windows[worker];
	segment_scan(&scan->wave.items[item], scan->recording, &window);
	scan->windows[worker] = window;
	return NULL;
}

static struct pc_error *take_copy(struct recording *recording, struct placed_record placed)
{
	struct recording_index *index = recording->index;
	uint32_t type = placed.record.type;
	struct sideband sideband;

	if (!record_is_kernel(type))
		return pc_error_wrap(index_describe(recording, &placed), "%s",
			position_source(recording, placed.position)->name);
	placed.time = record_time(recording, &placed.record, placed.position);
	if (type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES ||
		type == RECORD_CALLCHAIN_DEFERRED) {
		PC_TRY(recording_parse_sideband(recording, &placed, &sideband));
		if (sideband.kind == SIDEBAND_CALLCHAIN)
			return deferred_chains_add(&index->deferred, &sideband);
		if (sideband.kind == SIDEBAND_LOST)
			recording->totals.lost_events += sideband.lost.count;
		else if (sideband.kind == SIDEBAND_LOST_SAMPLES)
			recording->totals.lost_samples += sideband.lost.count;
	}
	placed.record.bytes = arena_copy(&index->arena, placed.record.bytes, placed.record.size);
	PC_TRY_ALLOC(placed.record.bytes && vec_push(&index->kept, placed));
	return NULL;
}

static struct pc_error *take_copies(struct recording *recording, const struct buf *copies)
{
	for (size_t at = 0; at < copies->size;) {
		struct placed_record placed = { .position = load_u64(copies->bytes + at),
			.record = perf_record_at(copies->bytes + at + 8) };
		PC_TRY(take_copy(recording, placed));
		at += 8 + placed.record.size;
	}
	return NULL;
}

/** Trades the values that counters have after a chunk for those that they had before it. */
static struct pc_error *take_counters(
	struct scan *scan, const struct counter_vec *after, struct chunk *chunk)
{
	struct counter_vec *before = &scan->recording->index->counters;
	size_t first = chunk->first_counter;

	chunk->first_counter = before->count;
	for (size_t at = first; at < first + chunk->counter_count; at++) {
		struct map_entry *entry = map_insert(&scan->counters, after->items[at].key, NULL);
		PC_TRY_ALLOC(entry &&
			vec_push(before, (struct counter_value){ entry->key, entry->value }));
		entry->value = after->items[at].value;
	}
	return NULL;
}

static void take_stop(struct recording *recording, const struct segment *segment)
{
	struct source *source = &recording->index->sources.items[segment->source];

	if (segment->stop == SEGMENT_NEW_EVENTS)
		survey_events(recording);
	if (segment->stop == SEGMENT_NEW_EVENTS || segment->stop == SEGMENT_DONE)
		return;
	if (segment->stop == SEGMENT_COMPRESSED && !source->expanded) {
		source->packed = true;
		source->packed_end = source->end;
	} else if (segment->stop == SEGMENT_TORN) {
		recording_note_damage(recording, source,
			"ends within a record (it was cut short, or is still being written): "
			"reading every whole one");
	} else {
		recording_note_damage(recording, source,
			"is damaged at byte %" PRIu64 ": skipping the %" PRIu64 " bytes from there",
			segment->end, source->end - segment->end);
	}
	source->end = segment->end;
}

static struct pc_error *take_segment(struct scan *scan, struct segment *segment)
{
	struct recording *recording = scan->recording;

	if (segment->error)
		return pc_error_wrap(PC_MOVE(segment->error), "%s, at byte %" PRIu64,
			recording->index->sources.items[segment->source].name, segment->end);
	for (size_t type = 0; type < RECORD_TYPE_COUNT; type++)
		recording->totals.records[type] += segment->totals.records[type];
	recording->totals.stray_samples += segment->totals.stray_samples;
	vec_for_each (chunk, &segment->chunks) {
		PC_TRY(take_counters(scan, &segment->counters, chunk));
		PC_TRY_ALLOC(vec_push(&recording->index->chunks, *chunk));
	}
	PC_TRY(take_copies(recording, &segment->copies));
	take_stop(recording, segment);
	scan->next.offset = segment->end;
	return NULL;
}

/** Sets *ret_stale if new events have voided the rest of the wave. */
static struct pc_error *take_wave(struct scan *scan, bool *ret_stale)
{
	*ret_stale = false;
	vec_for_each (segment, &scan->wave) {
		if (*ret_stale || !settle(scan->recording->index, &scan->next))
			break;
		if (segment->source != scan->next.source || segment->limit <= scan->next.offset)
			continue;
		if (segment->start != scan->next.offset || segment->stop == SEGMENT_NO_GUESS) {
			struct segment again = { .source = segment->source,
				.start = scan->next.offset,
				.limit = segment->limit };
			segment_deinit(segment);
			*segment = again;
			segment_scan(segment, scan->recording, scan->windows);
		}
		PC_TRY(take_segment(scan, segment));
		*ret_stale = segment->stop == SEGMENT_NEW_EVENTS;
	}
	return NULL;
}

static void tell_progress(const struct scan *scan)
{
	const struct recording_index *index = scan->recording->index;
	uint64_t done = scan->next.offset, total = 0;
	for (size_t i = 0; index->progress && i < index->sources.count; i++) {
		done += i < scan->next.source ? index->sources.items[i].end : 0;
		total += index->sources.items[i].end;
	}
	progress_update(index->progress, "opening", done, total);
}

struct pc_error *index_scan(struct recording *recording, size_t first_source,
	struct thread_pool *pool, size_t segment_size)
{
	PC_DEINIT(scan)
	struct scan scan = { .recording = recording,
		.pool = pool,
		.segment_size = segment_size,
		.next.source = first_source,
		.windows = calloc(thread_pool_jobs(pool), sizeof(struct buf)) };
	PC_TRY_ALLOC(scan.windows);
	survey_events(recording);

	/* The first segment goes alone: it tells of a pipe's events, and of compression. */
	for (size_t width = 1; settle(recording->index, &scan.next);) {
		bool stale;
		tell_progress(&scan);
		PC_TRY(plan_wave(&scan, width));
		PC_TRY(parallel_for(scan.wave.count, pool, scan_one, &scan));
		PC_TRY(take_wave(&scan, &stale));
		width = stale ?
			1 :
			PC_MIN(width * 8, (size_t)thread_pool_jobs(pool) * SEGMENTS_PER_JOB);
	}
	return NULL;
}
