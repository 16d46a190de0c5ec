/* The inside of the counting sink, which its three files share: counting.c has the conductor's
 * hooks, count_lane.c the lanes', and readout.c gathers what both have read. */
#pragma once

#include <pthread.h>

#include "capture/capture.h"
#include "capture/count/counting.h"
#include "capture/count/interval_barrier.h"
#include "capture/count/probe_hits.h"
#include "capture/count/task_counters.h"
#include "capture/count/uncore.h"

/* What a lane has read on its own timer. */
struct report {
	uint32_t round; /* published, once row is written */
	struct count_row *row;
};

struct counting {
	struct sink sink;
	struct counting_options options;
	struct capture *capture;
	const struct plan *plan;

	bool enabled; /* published: a lane reads it when its CPU comes up */
	bool ever_enabled, finished, has_totals, reached_limit;
	enum hierarchy hierarchy;
	uint64_t intervals;

	struct task_counters tasks;
	struct probe_hits probes;
	struct uncore uncore;
	struct cpuset online; /* when uncore counters and places were last brought up to date */
	struct topology *places;

	/* By CPU. A lane fills its own only during a visit, while the conductor waits. */
	struct count_row **cpu_rows;
	int cpu_limit;
	struct counts counts;

	/* For intervals that the lanes end. Whoever ends one, or the run, holds the lock. */
	struct interval_barrier barrier;
	struct report *reports; /* by CPU */
	uint64_t origin_ns;	/* published: when their timers count from, or 0 */
	uint32_t round_at_check;
	pthread_mutex_t lock;
	uint64_t paused_ns;	  /* in pauses that have ended; under the lock, as is the next */
	uint64_t paused_since_ns; /* or 0 */
};

static inline struct counting *counting_of(struct sink *sink)
{
	return PC_CONTAINER_OF(sink, struct counting, sink);
}

static inline struct count_row *cpu_row(struct counting *counting, int cpu)
{
	if (!counting->cpu_rows[cpu])
		counting->cpu_rows[cpu] = count_row_create(counting->options.counters, cpu, -1);
	return counting->cpu_rows[cpu];
}

static inline size_t readings_size(const struct counting *counting)
{
	return counting->options.counters->count * sizeof(struct reading);
}

/** All the time in which counting has been off since the start. Threads: whichever has the lock. */
static inline uint64_t paused_until(const struct counting *counting, uint64_t now_ns)
{
	uint64_t since_ns = counting->paused_since_ns;
	return counting->paused_ns + (since_ns && now_ns > since_ns ? now_ns - since_ns : 0);
}

static inline bool is_last_interval(const struct counting *counting)
{
	return counting->intervals + 1 == counting->options.interval_limit;
}

/* The hooks and visits of a lane. Threads: the lane's. */
struct pc_error *count_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state);
struct pc_error *count_lane_cpu_changed(void *state);
struct pc_error *count_lane_tick(void *state, uint64_t now_ns);
struct pc_error *count_lane_close(void *state);
lane_visit_fn count_lane_follow_switch, count_lane_read;

/** Brings places and uncore counters up to date if CPUs have changed, or a counter has stalled.
 * Threads: the conductor's. */
PC_CHECKED struct pc_error *readout_follow_cpus(struct counting *counting, bool stalled);

/** Reads every counter into counting->counts. Threads: the conductor's, with the lock. */
PC_CHECKED struct pc_error *readout_read_all(struct counting *counting, enum hierarchy hierarchy);

/* Threads: whichever has the lock. */
void readout_begin(struct counting *counting, enum hierarchy hierarchy);
PC_CHECKED struct pc_error *readout_list_cpu_rows(struct counting *counting);
PC_CHECKED struct pc_error *readout_end_interval(struct counting *counting);
