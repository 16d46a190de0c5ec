/* The threads that serve the lanes: one for each CPU, or for each group of CPUs.
 *
 * Left alone, a thread drains its lanes. All else is a job from the conductor.
 * Threads: the conductor's, unless a function says otherwise.
 */
#pragma once

#include "capture/engine/lane.h"

struct lane_threads;
struct topology;

struct lane_threads_options {
	const struct plan *plan;
	/** A lane has failed, or with NULL has raised found_events_dead. On the lane's thread. */
	void (*alert)(void *context, struct pc_error *error);
	void *context;
};

PC_CHECKED struct pc_error *lane_threads_create(
	const struct lane_threads_options *options, struct lane_threads **ret);

/** Ends the threads. The lanes belong to the caller, and must live until then. */
void lane_threads_destroy(struct lane_threads *threads);

/** Gives a lane to the thread of its group, which is started if need be. */
PC_CHECKED struct pc_error *lane_threads_add(
	struct lane_threads *threads, struct lane_engine *lane, const struct topology *topology);

/** Lanes with the same number share a thread. CPUs of unknown place all share one. */
uint64_t lane_threads_group_of(const struct plan *plan, const struct topology *topology, int cpu);

unsigned lane_threads_count(const struct lane_threads *threads);

typedef struct pc_error *lane_job_fn(struct lane_engine *lane, void *context);

/** Runs job on each lane of these CPUs (NULL: all), on its own thread, and waits for them all. */
PC_CHECKED struct pc_error *lane_threads_run(
	struct lane_threads *threads, const struct cpuset *cpus, lane_job_fn *job, void *context);

/** Pins the threads of these CPUs again: a trip offline undoes a pin. */
void lane_threads_pin(struct lane_threads *threads, const struct cpuset *cpus);

struct lanes_checked {
	uint64_t most_bytes; /* that any ring has taken since the last check */
	bool any_behind;     /* some lane may be starved, which only another check can tell */
};

/** Moves the threads that cannot run where they are, and moves them back after a while. */
struct lanes_checked lane_threads_move_starved(struct lane_threads *threads, uint64_t now_ns);
