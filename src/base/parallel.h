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

/** Threads that are kept for parallel loops. NULL is a valid pool: the caller does all the work. */
struct thread_pool;

/** A pool whose loops have at most jobs workers, the caller among them; 0 is one for each CPU that
 * this thread may use. Threads start when a loop first needs them. NULL for one job, and without
 * memory. */
PC_CHECKED struct thread_pool *thread_pool_create(unsigned jobs);

/** No loop may be running. */
void thread_pool_destroy(struct thread_pool *pool);
PC_DEFINE_SCOPED(thread_pool)

/** The most workers of one loop: 1 or more. */
unsigned thread_pool_jobs(const struct thread_pool *pool);

/** Handles one item. worker is below both the count of items and thread_pool_jobs(), and no two
 * calls of one loop with the same worker run at once. */
typedef struct pc_error *parallel_fn(void *context, size_t item, unsigned worker);

/** Calls run for items 0 to count - 1, handed out in rising order, and waits for them. The caller
 * is worker 0, and does it all if no thread is free, so an item must never wait for a later one.
 * After an error no new item starts; the lowest item's error is returned.
 * Threads: any, also several at once, and from within an item. */
PC_CHECKED struct pc_error *parallel_for(
	size_t count, struct thread_pool *pool, parallel_fn *run, void *context);

/** Zeroed room for each worker's state, whose type is aligned to PC_CACHE_LINE so that no two share
 * a line. Release it with free(). NULL without memory. */
PC_CHECKED static inline void *parallel_states(unsigned jobs, size_t state_size)
{
	void *states = aligned_alloc(PC_CACHE_LINE, jobs * state_size);
	return states ? __builtin_memset(states, 0, jobs * state_size) : NULL;
}
