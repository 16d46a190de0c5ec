/* The threads that serve the lanes: one for each CPU, or for each group of CPUs.
 *
 * Left alone, a thread drains its lanes and helps the sweep. All else is a job from the conductor.
 * Threads: the conductor's, unless a function says otherwise.
 */
#pragma once

#include "capture/engine/lane.h"

struct crew;
struct topology;

struct crew_options {
	const struct plan *plan;
	/** A lane has failed, or with NULL has raised suspects_death. On the lane's thread. */
	void (*alert)(void *context, struct pc_error *error);
	void *context;
};

PC_CHECKED struct pc_error *crew_create(const struct crew_options *options, struct crew **ret);

/** Ends the threads. The lanes belong to the caller, and must live until then. */
void crew_destroy(struct crew *crew);

/** Gives a lane to the thread of its group, which is started if need be. */
PC_CHECKED struct pc_error *crew_add(
	struct crew *crew, struct lane_engine *lane, const struct topology *topology);

/** Lanes with the same number share a thread. CPUs of unknown place all share one. */
uint64_t crew_group_of(const struct plan *plan, const struct topology *topology, int cpu);

unsigned crew_size(const struct crew *crew);

typedef struct pc_error *crew_job_fn(struct lane_engine *lane, void *context);

/** Runs job on each lane of these CPUs (NULL: all), on its own thread, and waits for them all. */
PC_CHECKED struct pc_error *crew_run(
	struct crew *crew, const struct cpuset *cpus, crew_job_fn *job, void *context);

/** Pins the threads of these CPUs again: a trip offline undoes a pin. */
void crew_settle(struct crew *crew, const struct cpuset *cpus);

/** Moves the threads that cannot run where they are, and brings them home after a while. Gives the
 * most bytes that any ring has taken since the last call. */
uint64_t crew_watch(struct crew *crew, uint64_t now_ns);

/** Has every thread look for work in the sweep. Threads: any. */
void crew_start_sweep(struct crew *crew);
