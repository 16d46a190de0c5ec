/* Lets lanes end an interval among themselves. Each wakes on its own timer and reports, and the
 * last to do so hands the whole on, so an interval costs one wake-up for each CPU and no more.
 *
 * A zeroed one is ready. Threads: any, as each function says.
 */
#pragma once

#include "base/atomics.h"

struct muster {
	uint64_t state; /* the round in the upper half, and the lanes that have reported in it */
	uint32_t lanes;
};

/** Counts in a lane, for good. Threads: that lane's. */
static inline void muster_join(struct muster *muster)
{
	shared_add(&muster->lanes, 1);
}

/** The round at hand, from 1. Threads: any. */
static inline uint32_t muster_round(const struct muster *muster)
{
	return (uint32_t)(shared_observe(&muster->state) >> 32) + 1;
}

/** Publishes what a lane has written for a round; it must not write again within that round. True
 * for the lane that completes it. A report for a round that is over is dropped. */
static inline bool muster_report(struct muster *muster, uint32_t round)
{
	uint64_t state = shared_observe(&muster->state);
	while ((uint32_t)(state >> 32) + 1 == round)
		if (shared_swap_if(&muster->state, &state, state + 1))
			return (uint32_t)state + 1 >= shared_observe(&muster->lanes);
	return false;
}

/** Begins the next round, whether this one is complete or not. Threads: one at a time. */
static inline void muster_next_round(struct muster *muster)
{
	shared_publish(&muster->state, (uint64_t)muster_round(muster) << 32);
}
