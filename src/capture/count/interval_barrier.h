/* Lets lanes end an interval among themselves. Each wakes on its own timer and reports, and the
 * last to do so hands the whole on, so an interval costs one wake-up for each CPU and no more.
 *
 * A zeroed one is ready. Threads: any, as each function says.
 */
#pragma once

#include "base/atomics.h"

struct interval_barrier {
	uint64_t state; /* the round in the upper half, and the lanes that have reported in it */
	uint32_t lanes;
};

/** Counts in a lane, for good. Threads: that lane's. */
static inline void interval_barrier_join(struct interval_barrier *barrier)
{
	shared_add(&barrier->lanes, 1);
}

/** The round at hand, from 1. Threads: any. */
static inline uint32_t interval_barrier_round(const struct interval_barrier *barrier)
{
	return (uint32_t)(shared_observe(&barrier->state) >> 32) + 1;
}

/** Publishes what a lane has written for a round; it must not write again within that round. True
 * for the lane that completes it. A report for a round that is over is dropped. */
static inline bool interval_barrier_report(struct interval_barrier *barrier, uint32_t round)
{
	uint64_t state = shared_observe(&barrier->state);
	while ((uint32_t)(state >> 32) + 1 == round)
		if (shared_swap_if(&barrier->state, &state, state + 1))
			return (uint32_t)state + 1 >= shared_observe(&barrier->lanes);
	return false;
}

/** Begins the next round, whether this one is complete or not. Threads: one at a time. */
static inline void interval_barrier_next_round(struct interval_barrier *barrier)
{
	shared_publish(&barrier->state, (uint64_t)interval_barrier_round(barrier) << 32);
}
