/* Threads: starting one, and spreading independent items over several. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/** The most workers of one parallel_for(). */
#define PARALLEL_JOBS_LIMIT 4096

/** Starts a thread with a 1 MiB stack and with signals blocked, so that they reach the main thread.
 * name is cut to 15 bytes. The caller joins it. */
PC_CHECKED struct pc_error *thread_start(
	const char *name, void *(*run)(void *), void *context, pthread_t *ret);

/** jobs, or for 0 the number of CPUs that this thread may use. */
unsigned parallel_jobs(unsigned jobs);

/** Handles one item. No two calls with the same worker, which is below jobs, run at once. */
typedef struct pc_error *parallel_fn(void *context, size_t item, unsigned worker);

/** Calls run for items 0 to count - 1, handed out in rising order to at most jobs workers (1 or
 * more), and waits for them. The caller is worker 0, and does it all if no thread can start.
 * After an error no new item starts; the lowest item's error is returned. */
PC_CHECKED struct pc_error *parallel_for(
	size_t count, unsigned jobs, parallel_fn *run, void *context);

/** Zeroed room for each worker's state, whose type is aligned to PC_CACHE_LINE so that no two share
 * a line. Release it with free(). NULL without memory. */
PC_CHECKED static inline void *parallel_states(unsigned jobs, size_t state_size)
{
	void *states = aligned_alloc(PC_CACHE_LINE, jobs * state_size);
	return states ? __builtin_memset(states, 0, jobs * state_size) : NULL;
}
