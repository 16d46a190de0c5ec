/* Counts of cut stacks by their cause, and the words in which every command tells of them.
 *
 * perfdata/stack_cut.h says what a cut stack is. Threads: one at a time.
 */
#pragma once

#include "base/buf.h"
#include "perfdata/stack_cut.h"

/** A zeroed one is empty. */
struct cut_stacks {
	uint64_t total, by_cause[CUT_KINDS];
	/* Of the events that met these limits, the lowest: it is the one to raise. */
	uint32_t frame_limit, copy_bytes;
};

/** Adds one event's samples, counted by enum stack_cut. Those under CUT_NONE are ignored. */
void cut_stacks_add(struct cut_stacks *cuts, const struct perf_event_attr *attr,
	const uint64_t by_cause[CUT_KINDS]);

void cut_stacks_merge(struct cut_stacks *cuts, const struct cut_stacks *more);

/** Those that a higher limit would have mended. */
static inline uint64_t cut_stacks_too_deep(const struct cut_stacks *cuts)
{
	return cuts->by_cause[CUT_AT_FRAME_LIMIT] + cuts->by_cause[CUT_AT_COPY_END];
}

/** Appends "; " and then a count, a cause and a remedy, for each cause of a tenth or more of the
 * total. skipped is a cause that the caller can explain better, or CUT_NONE. */
void cut_stacks_put_causes(const struct cut_stacks *cuts, enum stack_cut skipped, struct buf *out);
