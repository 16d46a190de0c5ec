/* Joins steps into spans, thread by thread, and gives them to a consumer, a period at a time.
 *
 * It takes the steps of all CPUs in time order, and does no I/O of its own. Its memory follows the
 * number of living threads. Threads: one at a time.
 */
#pragma once

#include "spans/consumer.h"
#include "spans/selection.h"

struct step_events;
struct task;
struct tasks;

/** What a live run and a replay are both asked. What it points to is borrowed. */
struct span_request {
	struct span_consumer *consumer;
	struct span_selection selection;
	uint64_t interval_ns; /* 0: the whole run is one period */
	uint64_t max_bytes;   /* half is for the joiner's table, and half for stacks */
	unsigned slowest;
	uint32_t max_depth; /* of a stack: 1 or more */
	bool wants_stacks;  /* the user asked for them */
	const struct notes *notes;
	struct cgroup_paths *cgroups; /* NULL if no sample tells its cgroup */
};

/** What it points to must outlive the joiner. */
struct span_joiner_options {
	struct span_request request;
	const struct input *input;
	const struct step_events *events;
	bool is_live;

	bool targets_are_new; /* none of them did anything before the start */
	bool misses_cpus;     /* threads may run on CPUs that are not watched */

	/** Whether a thread's steps would have STEP_OF_TARGET; NULL if those of all threads do. */
	bool (*follows)(void *context, uint32_t pid, uint32_t tid, const struct task *task);

	/** May be NULL. It adds what was counted elsewhere, before a period is reported. */
	void (*collect)(void *context, struct span_table *table, struct span_period *period);
	void *context;
};

/** Calls the consumer's begin hook. */
PC_CHECKED struct pc_error *span_joiner_create(
	const struct span_joiner_options *options, struct span_joiner **ret);

/** Calls the consumer's end hook. */
void span_joiner_destroy(struct span_joiner *joiner);
PC_DEFINE_SCOPED(span_joiner)

/** Says when all CPUs began to be watched, before any of the calls below. */
void span_joiner_start(struct span_joiner *joiner, uint64_t start_ns);

/** A step that is older than the one before it counts as of that one's time. */
PC_CHECKED struct pc_error *span_joiner_take(struct span_joiner *joiner, const struct step *step);

/** No step before this time follows. Reports the intervals that have ended. */
PC_CHECKED struct pc_error *span_joiner_advance(struct span_joiner *joiner, uint64_t time_ns);

/** Ends the spans that are open, and reports the last period. tasks tell whose the threads are that
 * took no step themselves. offline has the CPUs that went away and did not come back. */
PC_CHECKED struct pc_error *span_joiner_finish(struct span_joiner *joiner, uint64_t end_ns,
	const struct tasks *tasks, const struct cpuset *offline);
