/* One worker's share of indexing: the records that start in one stretch of a source.
 *
 * Only the record before it tells where a stretch's first record starts. So a worker guesses, and
 * the caller throws away the result of a wrong guess. Threads: one for each segment.
 */
#pragma once

#include "perfdata/read/index.h"

enum segment_stop {
	SEGMENT_DONE,
	SEGMENT_NO_GUESS,
	SEGMENT_NEW_EVENTS, /* what follows may belong to events that were just announced */
	SEGMENT_COMPRESSED,
	SEGMENT_TORN,	  /* the source ends within a record */
	SEGMENT_BAD_SIZE, /* a record is smaller than its own header */
};

struct segment {
	/* The caller sets these. */
	size_t source;
	uint64_t start, limit; /* records start from start, and below limit */
	bool guess;	       /* start is only a lower bound, which scanning corrects */

	/* Scanning sets these. */
	enum segment_stop stop;
	uint64_t end;		/* where the next record starts */
	struct pc_error *error; /* owned; about the record at end */
	struct recording_totals totals;
	struct chunk_vec chunks;
	struct counter_vec counters; /* their last values in each chunk */
	struct buf copies;	     /* of each record that the index wants: position, then bytes */
};

/** window is the worker's scratch space. */
void segment_scan(struct segment *segment, const struct recording *recording, struct buf *window);
void segment_deinit(struct segment *segment);
