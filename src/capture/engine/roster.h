/* The lanes of a capture, by CPU: brings them up, at the start or later, and takes them down.
 *
 * Threads: the conductor's.
 */
#pragma once

#include "capture/engine/crew.h"

struct roster {
	struct capture_setup *setup;
	const struct notes *notes;
	struct lane_shared shared;
	pthread_mutex_t mapping_lock;
	struct crew *crew;
	struct lane_engine **lanes; /* by CPU number; NULL for one that has never been needed */
	size_t cpu_limit;
	struct u64_vec *ids;
	uint64_t boot_start_ns; /* when the capture began, on CLOCK_BOOTTIME */
};

/** Call roster_deinit() even if this fails. A zeroed roster may be given to it too. */
PC_CHECKED struct pc_error *roster_init(struct roster *roster, struct capture_setup *setup,
	const struct chain *chain, const struct crew_options *crew, const struct notes *notes);

/** The tracker has finished, or never started. */
void roster_deinit(struct roster *roster);

static inline struct lane_engine *roster_lane(const struct roster *roster, int cpu)
{
	return (size_t)cpu < roster->cpu_limit ? roster->lanes[cpu] : NULL;
}

#define roster_for_each(engine, roster)                           \
	for (size_t cpu_ = 0; cpu_ < (roster)->cpu_limit; cpu_++) \
		for (struct lane_engine *engine = (roster)->lanes[cpu_]; engine; engine = NULL)

/** Opens the rings and events of the first lanes, and fills in the setup's ids. */
PC_CHECKED struct pc_error *roster_acquire(struct roster *roster);

/** Opens the rings and events of CPUs that have no running lane yet. One that turns out to be
 * offline, or fails, is left idle for another try. */
PC_CHECKED struct pc_error *roster_acquire_late(
	struct roster *roster, const struct cpuset *cpus, const struct cpuset *online);

/* These two act on the lanes of these CPUs (NULL: all) that are ready for the step. */
PC_CHECKED struct pc_error *roster_prepare(
	struct roster *roster, const struct cpuset *cpus, const struct cpuset *online);
PC_CHECKED struct pc_error *roster_start(struct roster *roster, const struct cpuset *cpus);

PC_CHECKED struct pc_error *roster_enable(struct roster *roster, bool on);
PC_CHECKED struct pc_error *roster_take_snapshots(struct roster *roster);
PC_CHECKED struct pc_error *roster_finish(struct roster *roster);
