/* Splits a time order by thread, so that workers follow different threads side by side.
 *
 * The threads are dealt to parts. Each part sees its records in time order, one at a time, so the
 * state that the caller keeps for a part needs no lock. Memory does not grow with the records.
 * Threads: as in waves.h.
 */
#pragma once

#include "perfdata/order/waves.h"

/* Answers of select that are not a thread's id. */
#define THREAD_NONE ((uint64_t)1 << 32) /* no part gets the record */
#define THREAD_ALL ((uint64_t)2 << 32)	/* every part gets it, as it must a loss */

struct thread_work {
	/** Sets *ret_tid to the thread that a record is about. Any number of calls run at once. */
	struct pc_error *(*select)(
		void *context, const struct placed_record *placed, uint64_t *ret_tid);

	/** Takes a part's next record, which is valid during the call. */
	struct pc_error *(*visit)(void *context, size_t part, const struct placed_record *placed);
	size_t parts; /* 1 or more; as a rule, the number of jobs */
	void *context;
};

/** The part that gets a thread's records. */
static inline size_t thread_part(uint32_t tid, size_t parts)
{
	return (size_t)((uint64_t)(tid * 0x9e3779b1U) * parts >> 32);
}

struct thread_split;

/** Copies work. */
PC_CHECKED struct pc_error *thread_split_create(
	const struct thread_work *work, const struct thread_pool *pool, struct thread_split **ret);
void thread_split_destroy(struct thread_split *split);
PC_DEFINE_SCOPED(thread_split)

/** The work to give to waves on the same pool: waves_create() for a live merger, or
 * recording_run_waves(). It borrows split. */
struct wave_work thread_split_work(struct thread_split *split);
