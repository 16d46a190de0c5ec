/* How busy each CPU was, as a strip of one character each, grouped by socket. Threads: any. */
#pragma once

#include "profile/profile.h"
#include "sys/topology.h"

/** The machine that a profile with PROFILE_CPUS was taken on. */
struct cpu_scene {
	const struct topology *topology; /* may be NULL */
	struct cpuset cpus;		 /* to show, beside those with samples */
	struct cpuset offline;
	uint64_t duration_ns;
};

struct cpu_load {
	int cpu, socket;
	bool offline;
	uint64_t samples;
	/** 0 to 1, without the idle task: of the duration where the event is a time, else of the
	 * busiest CPU. */
	double load;
};

/** By socket, then by number. */
struct cpu_loads {
	VEC_FIELDS(struct cpu_load);
};

/** The scene of a recording, as it ended. */
void cpu_scene_of_input(const struct profile *profile, struct cpu_scene *ret);

/** Replaces what out holds. */
PC_CHECKED struct pc_error *cpu_loads_find(const struct profile *profile, uint32_t event,
	const struct cpu_scene *scene, struct cpu_loads *out);

struct strip_style {
	const char *prefix; /* of each line */
	size_t columns, most_lines;
	bool unicode; /* bars; else '.' for idle and 1 to 9. An offline CPU is 'x'. */
};

/** Appends whole lines. Where they would be too many, a character stands for several CPUs: it
 * shows the busiest, or 'x' if one is offline. */
void cpu_strip_put(const struct cpu_loads *loads, const struct strip_style *style, struct buf *out);
