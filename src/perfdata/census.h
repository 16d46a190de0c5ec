/* How many samples a recording holds and how many it lost, by CPU and by event.
 *
 * Samples are counted in the data itself. Threads: immutable once taken.
 */
#pragma once

#include "base/parallel.h"
#include "perfdata/recording.h"
#include "perfdata/timeline.h"

struct census_event {
	uint64_t samples, period;
};

struct census {
	struct timeline_counts counts; /* also of the samples whose CPU is not known */
	VEC(struct timeline_cpu) cpus; /* those that were watched, by rising number */
	VEC(struct census_event) events;
	bool complete; /* the recorder ended in good order, and all that it wrote is here */
};

/** Fills in a zeroed census. timeline may have no entries. */
PC_CHECKED struct pc_error *census_take(const struct recording *recording,
	const struct timeline *timeline, struct thread_pool *pool, struct census *census);
void census_deinit(struct census *census);
