/* Finds out which threads have inherited another thread's events.
 *
 * The kernel cannot be asked. But an inherited event that reports context switches does so when
 * its thread first runs, under the id of the original. One such marker is opened just before a
 * thread's real events and one just after: a descendant with both has inherited all that lies
 * between, one with neither has none of it, and one with only the first may have a part.
 * Threads: one at a time.
 */
#pragma once

#include "base/cpuset.h"
#include "base/vec.h"

enum marker_side { MARKER_BEFORE = 1, MARKER_AFTER = 2 };

struct markers;

PC_CHECKED struct pc_error *markers_create(const struct cpuset *cpus, struct markers **ret);
void markers_destroy(struct markers *markers);
PC_DEFINE_SCOPED(markers)

/** Opens a marker on a thread, on every CPU. Errors: ESRCH if the thread has gone. */
PC_CHECKED struct pc_error *markers_place(
	struct markers *markers, uint32_t tid, enum marker_side side);

/** Closes a thread's markers, and forgets who inherited them. */
void markers_remove(struct markers *markers, uint32_t tid);

/** Takes in what the markers have reported. Sets *ret_overflowed if some of it was lost. */
PC_CHECKED struct pc_error *markers_collect(struct markers *markers, bool *ret_overflowed);

struct inheritance {
	uint32_t origin_tid; /* 0 if the thread has shown no marker but its own */
	bool whole;
};

struct inheritance markers_inheritance(const struct markers *markers, uint32_t tid);
