/* Works on an input whose recording is still arriving, and keeps its tasks up to date meanwhile.
 *
 * Tasks that have ended are forgotten, so memory stays level.
 * Threads: the one that opened the input. The work's hooks run on the pool, and the input does not
 * change while they do.
 */
#pragma once

#include "perfdata/recording.h"
#include "profile/input.h"

struct input_watcher {
	/** Is shown each record that the tasks have taken in. Its strings are borrowed. */
	sideband_fn *sideband;

	/** The input has changed, and work is about to go on. There may be more objects, and all
	 * else that was got from the tasks is void. So are the binaries of the objects in ended,
	 * with their offsets and names: these were the JIT code of processes that have ended. */
	struct pc_error *(*changed)(void *context, const struct u32_vec *ended);
	void *context;
};

/** As recording_follow(), whose conditions hold. Both hooks of watcher run on this thread. */
PC_CHECKED struct pc_error *input_follow(struct input *input, unsigned flags,
	struct thread_pool *pool, const struct wave_work *work,
	const struct input_watcher *watcher);
