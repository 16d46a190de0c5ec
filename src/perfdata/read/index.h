/* What opening a recording learns about its records, and the steps that learn it.
 *
 * Private to perfdata/. Threads: the opening thread writes; afterwards any number read.
 */
#pragma once

#include "base/parallel.h"
#include "perfdata/read/source.h"
#include "perfdata/recording.h"

/** The most files of a directory: two for each CPU, and as many again once they are expanded. */
#define SOURCE_LIMIT (1U << (64 - POSITION_FILE_SHIFT))

/** A run of whole records in one source. */
struct chunk {
	uint64_t position;
	struct chunk_info info;
	uint64_t walk_from;		     /* the least time of the records that are not kept */
	size_t first_counter, counter_count; /* in a counter_vec */
};

struct chunk_vec {
	VEC_FIELDS(struct chunk);
};

struct counter_value {
	uint64_t key, value;
};

struct counter_vec {
	VEC_FIELDS(struct counter_value);
};

struct recording_index {
	VEC(struct source) sources;
	struct chunk_vec chunks;
	struct counter_vec counters;	/* their values before each chunk that reads them */
	VEC(struct placed_record) kept; /* in time order */
	struct deferred_chains deferred;
	struct buf timeline;
	struct arena arena;
	struct incoming *incoming;	 /* of a recording that is arriving */
	const struct notes *notes;	 /* only while opening, or following a stream */
	const struct progress *progress; /* only while opening */
	bool reads_counters;		 /* some event samples its group */
	bool one_time_layout;		 /* all events keep their time at the same place */
	uint8_t sample_time_at;		 /* where the samples of all events have it; else 0 */
	uint8_t longest_fixed_size;	 /* of any event's samples */
};

static inline uint64_t position_make(size_t source, uint64_t offset)
{
	return (uint64_t)source << POSITION_FILE_SHIFT | offset;
}

static inline const struct source *position_source(
	const struct recording *recording, uint64_t position)
{
	return &recording->index->sources.items[position >> POSITION_FILE_SHIFT];
}

static inline bool record_is_kernel(uint32_t type)
{
	return type && type < RECORD_KERNEL_END;
}

/** The slow half of record_time(). */
static inline uint64_t record_time_by_event(
	const struct recording *recording, const struct perf_record *record, uint64_t position)
{
	const struct perf_header *header = &recording->header;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;
	uint32_t event = 0;
	uint64_t time = 0;

	if (PC_UNLIKELY(!record_is_kernel(record->type)))
		return 0;
	if (PC_UNLIKELY(!recording->timed))
		return position;
	if (PC_UNLIKELY(!recording->index->one_time_layout))
		event = is_sample ? perf_header_sample_event(header, record) :
				    perf_header_sideband_event(header, record);
	if (PC_UNLIKELY(event == HEADER_NO_EVENT))
		return 0;
	const struct sample_layout *layout = &header->events.items[event].layout;
	if (!is_sample)
		time = sideband_time(layout, record);
	else if (layout->time_at && record->size >= layout->fixed_size)
		time = load_u64(record->bytes + layout->time_at);
	return time == UINT64_MAX ? 0 : time;
}

/** The time by which a record is ordered. A kernel record needs a header with an event. */
static PC_ALWAYS_INLINE uint64_t record_time(
	const struct recording *recording, const struct perf_record *record, uint64_t position)
{
	const struct recording_index *index = recording->index;
	if (PC_UNLIKELY(record->type != PERF_RECORD_SAMPLE || !index->sample_time_at ||
		    record->size < index->longest_fixed_size))
		return record_time_by_event(recording, record, position);
	uint64_t time = load_u64(record->bytes + index->sample_time_at);
	return time == UINT64_MAX ? 0 : time;
}

/** Overwrites each counter of a sample with its growth since last_values, which it updates. */
PC_CHECKED struct pc_error *sample_store_growth(const struct perf_header *header,
	const struct perf_record *record, struct map *last_values);

/** Replaces what window holds with a chunk's records. Unless as_stored,
 * each counter in them is replaced by its growth. */
PC_CHECKED struct pc_error *chunk_load(const struct recording *recording, const struct chunk *chunk,
	bool as_stored, struct buf *window);

/** Consumes error, and returns it with the place of the record that caused it. */
PC_CHECKED struct pc_error *recording_blame(
	const struct recording *recording, uint64_t position, struct pc_error *error);

/** Marks the recording as damaged and warns, once: "NAME WHAT". */
PC_PRINTF(3, 4)
void recording_note_damage(
	struct recording *recording, const struct source *source, const char *format, ...);

/** Tells of the records that were counted in the totals, and are of no use. */
void recording_note_skipped(struct recording *recording);

/** Reads the header of the first source, and sets the bounds of that source's records. */
PC_CHECKED struct pc_error *index_read_header(struct recording *recording);

/** Adds the sources and the timeline of the directory at folder_fd, `data` first. */
PC_CHECKED struct pc_error *index_read_directory(struct recording *recording);

/** Indexes the sources from first_source on. Stops each at its first compressed record. */
PC_CHECKED struct pc_error *index_scan(struct recording *recording, size_t first_source,
	struct thread_pool *pool, size_t segment_size);

/** Adds an expanded source for each packed one. */
PC_CHECKED struct pc_error *index_expand(struct recording *recording, struct thread_pool *pool);

/** Applies a tool's record that describes the recording. */
PC_CHECKED struct pc_error *index_describe(
	struct recording *recording, const struct placed_record *placed);

/** Once all features are known: names events, forms groups, and lists build ids. */
PC_CHECKED struct pc_error *index_apply_features(struct recording *recording);
