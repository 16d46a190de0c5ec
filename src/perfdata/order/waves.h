/* Works on a merger's ready records on all cores, and keeps their order, without a lock.
 *
 * The work goes in waves, and each wave is one parallel loop. The driving thread cuts some
 * stretches off the merger. Workers then take those side by side, each into a slot of the caller's,
 * while others finish the slots of the wave before in their order, as by writing their text.
 *
 * Threads: one drives, and the merger is its own. The hooks run on the pool's workers.
 */
#pragma once

#include "base/parallel.h"
#include "perfdata/order/merger.h"

struct wave_work {
	/** Takes one stretch. slot is below waves_slot_count(), and is not given out again until it
	 * has been finished; the stretch's records live as long. With one job, the stretches come
	 * in their order. */
	struct pc_error *(*take)(
		void *context, struct time_stretch *stretch, size_t slot, unsigned worker);

	/** Is called for each item below finish_items, side by side, once all stretches of a wave
	 * have been taken. Their slots are in time order, and the next wave's calls come after
	 * these. */
	struct pc_error *(*finish)(void *context, size_t item, size_t first_slot, size_t slots);
	size_t finish_items;

	/** About how many records the next stretches should have. It runs on the driving thread,
	 * while no other hook does. NULL gives a size that suits light work. */
	size_t (*stretch_records)(void *context);
	void *context;
};

/** How many slots the work on this pool needs. */
size_t waves_slot_count(const struct thread_pool *pool);

struct waves;

/** Copies work, and borrows the merger and the pool. */
PC_CHECKED struct pc_error *waves_create(struct time_merger *merger, struct thread_pool *pool,
	const struct wave_work *work, struct waves **ret);
void waves_destroy(struct waves *waves);
PC_DEFINE_SCOPED(waves)

/** Takes and finishes every record that is ready. After an error, only destroy it. */
PC_CHECKED struct pc_error *waves_drain(struct waves *waves);

/* One wave in two steps, for a driver that reads ahead in the same loop. It ends with a drain. */

/** Sets *ret_dry if the wave has got every record that was ready. */
PC_CHECKED struct pc_error *waves_cut(struct waves *waves, bool *ret_dry);

/** Runs the wave, and beside it extra for the items below extra_count. */
PC_CHECKED struct pc_error *waves_run(
	struct waves *waves, size_t extra_count, parallel_fn *extra, void *context);
