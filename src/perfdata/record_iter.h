/* Steps through records that lie one after another in memory: a ring's batch, or part of a file.
 *
 * An iterator borrows the bytes, and does not trust them. It stops before a record that is cut
 * short or is smaller than its own header, so a loop over it always ends and stays in bounds.
 * Threads: one at a time; copy it freely.
 */
#pragma once

#include "perfdata/format.h"

struct record_iter {
	const uint8_t *at, *end; /* at is the start of the next record */
};

/** bytes may be NULL if size is 0. */
static inline struct record_iter record_iter_over(const void *bytes, size_t size)
{
	const uint8_t *start = bytes ? bytes : "";
	return (struct record_iter){ start, start + size };
}

/** The bytes that are not yet passed. After the last record they are 0, unless damage follows. */
static inline size_t record_iter_left(const struct record_iter *iter)
{
	return (size_t)(iter->end - iter->at);
}

/** Gives the next record without passing it. False if no whole record follows. */
static inline bool record_iter_peek(const struct record_iter *iter, struct perf_record *ret)
{
	if (record_iter_left(iter) < RECORD_HEADER_SIZE)
		return false;
	*ret = perf_record_at(iter->at);
	return PC_LIKELY(ret->size >= RECORD_HEADER_SIZE && ret->size <= record_iter_left(iter));
}

/** Gives the next record and passes it. False if no whole record follows. */
static inline bool record_iter_next(struct record_iter *iter, struct perf_record *ret)
{
	if (!record_iter_peek(iter, ret))
		return false;
	iter->at += ret->size;
	return true;
}

/** Whether the iterator stands at a header that no further bytes could make a record of. */
static inline bool record_iter_is_damaged(const struct record_iter *iter)
{
	return record_iter_left(iter) >= RECORD_HEADER_SIZE &&
		perf_record_at(iter->at).size < RECORD_HEADER_SIZE;
}

/** Runs its body with `struct perf_record *record` set to each whole record in turn. */
#define record_for_each(record, bytes, size)                                             \
	for (struct record_iter record##_iter = record_iter_over((bytes), (size)),       \
				*record##_once = &record##_iter;                         \
		record##_once; record##_once = NULL)                                     \
		for (struct perf_record record##_value, *const record = &record##_value; \
			record_iter_next(&record##_iter, record);)

/** How many of these bytes, from their start, are whole records. */
static inline size_t records_whole_size(const void *bytes, size_t size)
{
	struct record_iter iter = record_iter_over(bytes, size);
	for (struct perf_record record; record_iter_next(&iter, &record);)
		continue;
	return size - record_iter_left(&iter);
}
