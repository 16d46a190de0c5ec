/* sched timehist: a line for each time that a thread left a CPU, and a summary, in perf's layouts.
 */
#pragma once

#include "view/sched/report.h"

struct timehist_options {
	bool only_summary, with_summary;
	bool wakeups, migrations;			       /* more lines */
	bool cpu_visual, priority, pre_migration, state, next; /* more columns */
	bool idle; /* only the idle task's runs, which count for the thread that went before */
	bool no_stacks;
	unsigned frames; /* of each stack */
};

/** A consumer for one run, which the caller frees with free(); NULL without memory. */
PC_CHECKED struct span_consumer *sched_timehist_create(
	const struct sched_options *options, const struct timehist_options *shown);
