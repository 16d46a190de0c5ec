/* Counters of shared units, such as a memory controller, which one CPU of each package stands for.
 *
 * When that CPU goes offline the kernel hands its counters to another of the package, and they go
 * on; they die only with the package's last CPU. Threads: one at a time, unless stated.
 */
#pragma once

#include "capture/count/counter_set.h"

/** One group on one unit. */
struct uncore_site {
	int cpu;	 /* where it was opened, and in whose row it stays */
	int serving_cpu; /* where it is now */
	bool open;
	bool fresh;   /* a lane has read it for the readout at hand */
	bool stalled; /* its time did not move in the last read */
	struct counter_set set;
};

/** Start with the first three fields set, and the rest zero. */
struct uncore {
	const struct counter_plan *plan;
	const struct cpuset *wanted;   /* the CPUs whose units are counted */
	const struct topology *places; /* may be NULL or out of date */
	VEC(struct uncore_site) sites;
	bool enabled;
};

/** Brings the sites in line with each PMU's cpumask: at the start, and when CPUs have changed. */
PC_CHECKED struct pc_error *uncore_follow(struct uncore *uncore);

void uncore_enable(struct uncore *uncore, bool on);

/** Reads the sites of one CPU. Threads: lanes side by side, each for its own CPU. */
void uncore_read_on(struct uncore *uncore, int cpu);

/** Reads the sites that no lane has. False if one has stalled, and uncore_follow() is due. */
bool uncore_read_rest(struct uncore *uncore);

void uncore_deinit(struct uncore *uncore);
