/* What a recording says about itself: its events, their ids, and its features.
 *
 * A zeroed header is empty. It owns all that it points to. Threads: one writer, or any number of
 * readers.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "perfdata/sample.h"

/** The most events of one recording. */
#define HEADER_EVENT_LIMIT 65536
#define HEADER_NO_EVENT UINT32_MAX

struct header_blob {
	const void *bytes; /* NULL if absent; a feature may be present and empty */
	size_t size;
};

struct header_event {
	struct perf_event_attr attr;	/* cut or padded with zeroes to the size that we know */
	struct header_blob stored_attr; /* exactly as it was given */
	const char *name;		/* made from the attr where the recording has none */
	bool named;			/* the name was given, not made */
	struct u64_vec ids;
	struct sample_layout layout;
	uint32_t leader;	/* its group's first event; itself if it is in no group */
	uint32_t group_size;	/* of a leader, itself included; else 0. 1 if it is in no group */
	const char *group_name; /* of a leader; may be NULL */
};

/** Whether the event only carries sideband, and never samples. */
static inline bool header_event_is_dummy(const struct header_event *event)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY;
}

struct header_build_id {
	const char *path;
	uint32_t pid;
	uint8_t cpumode; /* PERF_RECORD_MISC_KERNEL, _USER, ... */
	uint8_t size;
	uint8_t bytes[BUILD_ID_SIZE_LIMIT];
};

struct perf_header {
	VEC(struct header_event) events;
	struct header_blob features[FEATURE_LIMIT]; /* by enum feature, as in a file */
	VEC(struct header_build_id) build_ids;	    /* from the feature and from records */
	struct map event_by_id;
	struct map cpu_by_id; /* from ID_INDEX records, for ids that are bound to a CPU */
	struct arena arena;
};

/** Appends an event with a copy of an attr of any size. name may be NULL. Events may move. */
PC_CHECKED struct pc_error *perf_header_add_event(
	struct perf_header *header, const void *attr, size_t attr_size, const char *name);

/** Gives an event one more id. */
PC_CHECKED struct pc_error *perf_header_add_id(
	struct perf_header *header, uint32_t event, uint64_t id);

/** Copies a feature's bytes in, replacing what was there. bit is below FEATURE_LIMIT. */
PC_CHECKED struct pc_error *perf_header_set_feature(
	struct perf_header *header, unsigned bit, const void *bytes, size_t size);

/** Whether the samples of any event may hold a copy of their stack. */
bool perf_header_copies_stacks(const struct perf_header *header);

/** A feature that is one string, such as FEATURE_ARCH; NULL if it is absent or malformed. */
const char *perf_header_string(const struct perf_header *header, enum feature bit);

/** Borrows a string in the form that features use: a 32-bit length, then padded text. */
PC_CHECKED struct pc_error *feature_read_string(struct cursor *cursor, const char **ret);

/** The event that has this id, or HEADER_NO_EVENT. Id 0, which tools write, is the first event. */
static inline uint32_t perf_header_event_by_id(const struct perf_header *header, uint64_t id)
{
	const struct map_entry *entry = map_find(&header->event_by_id, id);
	if (PC_LIKELY(entry))
		return (uint32_t)entry->value;
	return id ? HEADER_NO_EVENT : 0;
}

/** The event that wrote a sample, or HEADER_NO_EVENT. The header has at least one event. */
static inline uint32_t perf_header_sample_event(
	const struct perf_header *header, const struct perf_record *record)
{
	/* All events of a recording keep their id at one place, or nobody could tell them apart. */
	size_t id_at = header->events.items[0].layout.id_at;
	if (header->events.count == 1 || !id_at || record->size < id_at + 8)
		return 0;
	return perf_header_event_by_id(header, load_u64(record->bytes + id_at));
}

/** The same for any other kernel record; the first event where that cannot be told. */
uint32_t perf_header_sideband_event(
	const struct perf_header *header, const struct perf_record *record);

/** The CPU of a record that does not state it: that of its ring or file, unless source_cpu is
 * SAMPLE_NO_ID; else the one that its id is bound to; else SAMPLE_NO_ID. */
static inline uint32_t perf_header_record_cpu(
	const struct perf_header *header, uint32_t source_cpu, uint64_t id)
{
	if (source_cpu != SAMPLE_NO_ID || !id)
		return source_cpu;
	const struct map_entry *entry = map_find(&header->cpu_by_id, id);
	return entry ? (uint32_t)entry->value : SAMPLE_NO_ID;
}

void perf_header_deinit(struct perf_header *header);
