/* Which threads and spans a run is about. A zeroed selection keeps all.
 *
 * Threads: any number of readers; only the joiner calls keeps_cgroup.
 */
#pragma once

#include "profile/filter.h"
#include "spans/span.h"

struct span_selection {
	/** NULL, or its processes, threads, names, CPUs and times. A span's time is its end. */
	const struct sample_filter *filter;
	bool has_cpus;		    /* the filter's set is not empty */
	uint64_t first_ns, last_ns; /* for times that are shares of the run */

	/** NULL, or it tells whether the cgroup with the kernel's id, which is not 0, is kept. */
	bool (*keeps_cgroup)(void *context, uint64_t cgroup);
	void *context;
};

/** It leaves the cgroup aside. */
static inline bool span_selection_keeps_thread(const struct span_selection *selection, uint32_t pid,
	uint32_t tid, const struct thread_name *name)
{
	return !selection->filter || filter_keeps_thread(selection->filter, pid, tid, name->text);
}

/** Whether it keeps the CPU and the time of a span. */
static inline bool span_selection_keeps_place(
	const struct span_selection *selection, const struct span *span)
{
	const struct sample_filter *filter = selection->filter;
	return !filter ||
		((!selection->has_cpus || cpuset_has(&filter->cpus, span->cpu)) &&
			filter_keeps_time(
				filter, span->to_ns, selection->first_ns, selection->last_ns));
}
