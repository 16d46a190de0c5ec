/* sched map: a column for each CPU, and a line for each switch, in perf's layout. */
#pragma once

#include "view/sched/report.h"

struct sched_map_options {
	bool compact; /* columns only for the CPUs that switch, in the order in which they first do
		       */
	struct string_vec names; /* if there are any, only threads with these are shown */
	bool names_are_parts;
	bool has_color;
	struct cpuset colored_cpus;
	struct u32_vec colored_ids; /* of processes or threads */
};

/** A consumer for one run, which the caller frees with free(); NULL without memory. It borrows
 * shown. */
PC_CHECKED struct span_consumer *sched_map_create(
	const struct sched_options *options, const struct sched_map_options *shown);
