/* A list of events fitted to this machine and user, for counting: which open, and how.
 * It is immutable, so any thread may read it. */
#pragma once

#include "base/notes.h"
#include "sys/event/event.h"
#include "sys/perf_open.h"

struct counter {
	const struct event_spec *spec;
	struct perf_event_attr attr;
	bool supported;
	uint32_t leader; /* in the plan: a group loses the members that cannot open */
	int cgroup_fd;	 /* or -1 */
	int probe_fd;	 /* or -1 */
	bool is_sampled; /* a probe on tasks, which has no counter: see probe_hits.h */
	bool blocked;	 /* its group opens, but needs a counter that is held for good */
};

struct counter_plan {
	VEC_FIELDS(struct counter); /* one for each spec */
	const struct sys_roots *roots;
	struct cpuset online; /* when it was made */
	bool kernel_hidden;   /* some events were narrowed to user space */
	bool has_uncore;
	size_t supported_count;
};

struct counter_plan_options {
	const struct sys_roots *roots;
	const struct notes *notes;
	bool system_wide;
	bool verbose; /* also tell of events that the machine plainly lacks */
};

/** Tries each event once. One that the machine lacks is marked, and one that this user may not
 * count at all is an error. Borrows events, in which it renames those that it narrows. */
PC_CHECKED struct pc_error *counter_plan_init(struct counter_plan *plan, struct event_list *events,
	const struct counter_plan_options *options);
void counter_plan_deinit(struct counter_plan *plan);

/** Opens an event on our own thread, or on one CPU, with the fallbacks that counting has: guests
 * included, and a core type's own event for a generic one. It has no precision. Leaves attr as it
 * opened. -1 and errno if it did not. */
int counter_probe(
	const struct event_spec *spec, struct perf_event_attr *attr, struct perf_place place);
