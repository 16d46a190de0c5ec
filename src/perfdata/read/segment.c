/* Walks the record headers of one segment. */
#include "perfdata/read/segment.h"

/** Read past the limit, so that the last record seldom needs a second read. */
#define WINDOW_SLACK 2048

/** So many plausible headers in a row are taken for the start of a record. */
#define GUESS_RUN 6

#define KNOWN_ID_SLOTS 31

struct scanner {
	const struct recording *recording;
	const struct source *source;
	struct segment *segment;
	struct buf *window;
	uint64_t window_offset;
	struct chunk chunk;  /* the one that is growing */
	struct map counters; /* their last values in that chunk */
	bool saw_attr;
};

static void scanner_deinit(struct scanner *scanner)
{
	map_deinit(&scanner->counters);
}

static bool is_plausible_run(const struct buf *window, size_t at)
{
	int run = 0;
	for (; run < GUESS_RUN && at + RECORD_HEADER_SIZE <= window->size; run++) {
		struct perf_record record = perf_record_at(window->bytes + at);
		if (record.size < RECORD_HEADER_SIZE || record.size % 8 ||
			!record_type_name(record.type))
			return false;
		at += record.size;
	}
	return run > 1;
}

static bool guess_start(struct scanner *scanner)
{
	struct segment *segment = scanner->segment;
	size_t reach = PC_MIN(segment->limit - segment->start, RECORD_SIZE_LIMIT);
	for (size_t at = 0; at < reach; at += 8)
		if (is_plausible_run(scanner->window, at)) {
			segment->start += at;
			return true;
		}
	return false;
}

/** Has the window reach this offset, which is within the source. */
static inline struct pc_error *extend_window(struct scanner *scanner, uint64_t offset)
{
	uint64_t have = scanner->window_offset + scanner->window->size;
	if (PC_LIKELY(offset <= have))
		return NULL;
	return source_read(scanner->source, have, offset - have, scanner->window);
}

static void start_chunk(struct scanner *scanner)
{
	scanner->chunk = (struct chunk){
		.position = position_make(scanner->segment->source, scanner->segment->end),
		.info.first_time = UINT64_MAX,
		.walk_from = UINT64_MAX,
	};
}

/** Closes the growing chunk at the segment's end. */
static struct pc_error *finish_chunk(struct scanner *scanner)
{
	struct segment *segment = scanner->segment;
	struct chunk *chunk = &scanner->chunk;

	chunk->info.size = segment->end - position_offset(chunk->position);
	if (!chunk->info.size)
		return NULL;
	if (!chunk->info.samples)
		chunk->info.first_time = 0;
	chunk->first_counter = segment->counters.count;
	chunk->counter_count = scanner->counters.count;
	map_for_each (entry, &scanner->counters)
		PC_TRY_ALLOC(vec_push(
			&segment->counters, (struct counter_value){ entry->key, entry->value }));
	map_deinit(&scanner->counters);
	PC_TRY_ALLOC(vec_push(&segment->chunks, *chunk));
	return NULL;
}

static struct pc_error *remember_counter(void *context, uint64_t key, const loose_u64 *value)
{
	struct map_entry *entry = map_insert(context, key, NULL);
	PC_TRY_ALLOC(entry);
	entry->value = *value;
	return NULL;
}

static inline struct pc_error *take_sample(
	struct scanner *scanner, const struct perf_record *record, uint64_t position)
{
	const struct recording *recording = scanner->recording;
	struct chunk *chunk = &scanner->chunk;

	if (PC_UNLIKELY(perf_header_sample_event(&recording->header, record) == HEADER_NO_EVENT)) {
		scanner->segment->totals.stray_samples++;
		return NULL;
	}
	uint64_t time = record_time(recording, record, position);
	chunk->info.samples++;
	chunk->info.first_time = PC_MIN(chunk->info.first_time, time);
	chunk->info.last_time = PC_MAX(chunk->info.last_time, time);
	chunk->walk_from = PC_MIN(chunk->walk_from, time);
	if (PC_LIKELY(!recording->index->reads_counters))
		return NULL;
	return sample_visit_counters(
		&recording->header, record, remember_counter, &scanner->counters);
}

/** Nearly all records are samples of which the index wants only the time. This takes a run of
 * those, as far as the window holds them whole, with its sums in registers. */
static void take_plain_samples(struct scanner *scanner)
{
	const struct recording *recording = scanner->recording;
	const struct perf_header *header = &recording->header;
	const struct sample_layout *layout = &header->events.items[0].layout;
	struct segment *segment = scanner->segment;
	const struct buf *window = scanner->window;
	const size_t time_at = layout->time_at, least_size = layout->fixed_size;
	const size_t id_at = header->events.count > 1 ? layout->id_at : 0;
	size_t at = segment->end - scanner->window_offset;
	size_t limit = segment->limit - scanner->window_offset;
	if (!time_at || !recording->index->one_time_layout || recording->index->reads_counters ||
		at >= window->size)
		return;

	const uint8_t *start = (const uint8_t *)window->bytes;
	struct record_iter records = record_iter_over(start + at, window->size - at);
	const uint8_t *stop = start + PC_MIN(limit, window->size);
	uint64_t samples = 0, first_time = UINT64_MAX, last_time = 0;
	/* Events take turns, and their ids are close together. An id of 0 is the first event's. */
	uint64_t known_ids[KNOWN_ID_SLOTS] = { 0 };
	for (struct perf_record record; records.at < stop && record_iter_peek(&records, &record) &&
		record.type == PERF_RECORD_SAMPLE && record.size >= least_size;
		records.at += record.size) {
		uint64_t id = id_at ? load_u64(record.bytes + id_at) : 0;
		if (PC_UNLIKELY(known_ids[id % KNOWN_ID_SLOTS] != id)) {
			if (perf_header_sample_event(header, &record) == HEADER_NO_EVENT)
				break;
			known_ids[id % KNOWN_ID_SLOTS] = id;
		}
		uint64_t time = load_u64(record.bytes + time_at);
		if (PC_UNLIKELY(time == UINT64_MAX))
			break;
		samples++;
		first_time = PC_MIN(first_time, time);
		last_time = PC_MAX(last_time, time);
	}
	struct chunk *chunk = &scanner->chunk;
	chunk->info.samples += samples;
	chunk->info.first_time = PC_MIN(chunk->info.first_time, first_time);
	chunk->info.last_time = PC_MAX(chunk->info.last_time, last_time);
	chunk->walk_from = PC_MIN(chunk->walk_from, first_time);
	segment->totals.records[PERF_RECORD_SAMPLE] += samples;
	segment->end = scanner->window_offset + (uint64_t)(records.at - start);
}

static bool index_wants(uint32_t type)
{
	return record_describes_tasks(type) || type == RECORD_CALLCHAIN_DEFERRED ||
		type == RECORD_HEADER_ATTR || type == RECORD_HEADER_FEATURE ||
		type == RECORD_HEADER_TRACING_DATA || type == RECORD_HEADER_BUILD_ID ||
		type == RECORD_EVENT_UPDATE || type == RECORD_ID_INDEX;
}

static struct pc_error *take_other(
	struct scanner *scanner, const struct perf_record *record, uint64_t position)
{
	struct segment *segment = scanner->segment;

	if (record_is_kernel(record->type) && !record_describes_tasks(record->type)) {
		uint64_t time = record_time(scanner->recording, record, position);
		scanner->chunk.walk_from = PC_MIN(scanner->chunk.walk_from, time);
	}
	if (!index_wants(record->type))
		return NULL;
	scanner->saw_attr |= record->type == RECORD_HEADER_ATTR;
	buf_u64(&segment->copies, position);
	buf_add(&segment->copies, record->bytes, record->size);
	return buf_check(&segment->copies);
}

/** Gives the whole record at the segment's end, unless it sets the reason to stop. */
static inline struct pc_error *fetch_record(struct scanner *scanner, struct perf_record *ret)
{
	struct segment *segment = scanner->segment;
	uint64_t offset = segment->end, left = scanner->source->end - offset;
	size_t at = offset - scanner->window_offset;

	if (PC_UNLIKELY(left < RECORD_HEADER_SIZE)) {
		segment->stop = SEGMENT_TORN;
		return NULL;
	}
	uint16_t size = perf_record_at(scanner->window->bytes + at).size;
	if (PC_UNLIKELY(size < RECORD_HEADER_SIZE || size > left)) {
		segment->stop = size > left ? SEGMENT_TORN : SEGMENT_BAD_SIZE;
		return NULL;
	}
	PC_TRY(extend_window(scanner, offset + size));
	*ret = perf_record_at(scanner->window->bytes + at);
	return NULL;
}

/** Takes a record that is not a sample of a known header, unless it sets the reason to stop. */
static struct pc_error *step_over_other(struct scanner *scanner, const struct perf_record *record)
{
	struct segment *segment = scanner->segment;
	uint64_t payload = record_payload_size(record);

	if (scanner->saw_attr && record->type != RECORD_HEADER_ATTR)
		segment->stop = SEGMENT_NEW_EVENTS;
	else if (record_is_compressed(record->type))
		segment->stop = SEGMENT_COMPRESSED;
	else if (payload > scanner->source->end - segment->end - record->size)
		segment->stop = SEGMENT_TORN;
	if (segment->stop != SEGMENT_DONE)
		return NULL;
	if (record_is_kernel(record->type) && !scanner->recording->header.events.count)
		return pc_error_new(
			PC_ERROR_CORRUPT, PC_NO_REMEDY, "a record comes before any event");

	PC_TRY(take_other(scanner, record, position_make(segment->source, segment->end)));
	segment->totals.records[PC_MIN(record->type, RECORD_TYPE_COUNT - 1)]++;
	segment->end += record->size;
	if (payload) {
		PC_TRY(finish_chunk(scanner));
		segment->end += payload;
		start_chunk(scanner);
	}
	return NULL;
}

static struct pc_error *scan_records(struct scanner *scanner)
{
	struct segment *segment = scanner->segment;
	bool has_events = scanner->recording->header.events.count;

	start_chunk(scanner);
	while (segment->end < segment->limit && segment->stop == SEGMENT_DONE) {
		struct perf_record record = { 0 };
		PC_TRY(fetch_record(scanner, &record));
		if (PC_LIKELY(record.type == PERF_RECORD_SAMPLE && has_events &&
			    !scanner->saw_attr)) {
			PC_TRY(take_sample(
				scanner, &record, position_make(segment->source, segment->end)));
			segment->totals.records[PERF_RECORD_SAMPLE]++;
			segment->end += record.size;
			take_plain_samples(scanner);
		} else if (segment->stop == SEGMENT_DONE) {
			PC_TRY(step_over_other(scanner, &record));
		}
	}
	if (scanner->saw_attr && segment->stop == SEGMENT_DONE)
		segment->stop = SEGMENT_NEW_EVENTS;
	return finish_chunk(scanner);
}

void segment_scan(struct segment *segment, const struct recording *recording, struct buf *window)
{
	PC_DEINIT(scanner)
	struct scanner scanner = { .recording = recording,
		.source = &recording->index->sources.items[segment->source],
		.segment = segment,
		.window = window,
		.window_offset = segment->start };

	window->size = 0;
	segment->end = segment->start;
	segment->error =
		extend_window(&scanner, PC_MIN(segment->limit + WINDOW_SLACK, scanner.source->end));
	if (segment->error)
		return;
	if (segment->guess && !guess_start(&scanner)) {
		segment->stop = SEGMENT_NO_GUESS;
		return;
	}
	segment->end = segment->start;
	segment->error = scan_records(&scanner);
}

void segment_deinit(struct segment *segment)
{
	pc_error_destroy(segment->error);
	vec_deinit(&segment->chunks);
	vec_deinit(&segment->counters);
	buf_deinit(&segment->copies);
	memset(segment, 0, sizeof(*segment));
}
