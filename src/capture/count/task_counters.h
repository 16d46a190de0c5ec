/* The counters of threads, which their descendants inherit. Threads: one at a time. */
#pragma once

#include "capture/count/counter_set.h"

/** Start with the fields before tasks set, and the rest zero. */
struct task_counters {
	const struct counter_plan *plan;
	/** NULL: one counter for each event follows a thread everywhere. Else it has one on each of
	 * these CPUs, which makes every fork dearer, but allows HIERARCHY_COLLECTED. */
	const struct cpuset *cpus;
	bool inherit;
	bool with_names;
	int command_pid; /* it has yet to exec, so its row gets command_name; 0: none */
	const char *command_name;
	enum counter_start start;

	VEC(struct task *) tasks;
	bool sorted;
};

/** Errors: with ESRCH if the thread has gone. Even then task_counters_close() may be called. */
PC_CHECKED struct pc_error *task_counters_open(struct task_counters *all, int pid, int tid);

/** Forgets a thread and what it has counted. */
void task_counters_close(struct task_counters *all, int tid);

void task_counters_enable(struct task_counters *all, bool on);

/** Makes every total start again from zero. */
void task_counters_restart(struct task_counters *all);

/** Reads, and appends a row for each thread. The rows are borrowed until the next call. */
PC_CHECKED struct pc_error *task_counters_read(struct task_counters *all, struct counts *counts);

void task_counters_deinit(struct task_counters *all);

/** A zeroed row for the plan's events, to be freed with free(); NULL without memory. */
static inline struct count_row *count_row_create(const struct counter_plan *plan, int cpu, int tid)
{
	struct count_row *row = calloc(1, sizeof(*row) + plan->count * sizeof(struct reading));
	if (row) {
		row->cpu = cpu;
		row->tid = tid;
		row->place = CPU_PLACE_UNKNOWN;
	}
	return row;
}
