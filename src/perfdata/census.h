/* How many samples a recording holds and how many it lost, by CPU and by event.
 *
 * Samples and cut stacks are counted in the data itself. Threads: immutable once taken.
 */
#pragma once

#include "base/parallel.h"
#include "perfdata/recording.h"
#include "perfdata/stack_cut.h"
#include "perfdata/timeline.h"

struct census_event {
	uint64_t samples, period;
};

struct census {
	struct timeline_counts counts; /* also of the samples whose CPU is not known */
	VEC(struct timeline_cpu) cpus; /* those that were watched, by rising number */
	VEC(struct census_event) events;
	uint64_t raw_stacks; /* samples that hold a copy of their stack */
	bool complete;	     /* the recorder ended in good order, and all that it wrote is here */
};

/** Tells whether a raw stack is cut. worker is the caller's number in the pool. */
struct census_unwinder {
	struct pc_error *(*find_cut)(
		void *context, unsigned worker, const struct sample *sample, enum stack_cut *ret);
	void *context;
};

/** Fills in a zeroed census. timeline may have no entries. Without an unwinder, no raw stack
 * counts as cut. */
PC_CHECKED struct pc_error *census_take(const struct recording *recording,
	const struct timeline *timeline, const struct census_unwinder *unwinder,
	struct thread_pool *pool, struct census *census);
void census_deinit(struct census *census);
