/* The running tasks that a capture follows: their threads, their end and their CPU time.
 *
 * Threads: one at a time.
 */
#pragma once

#include "capture/plan.h"

struct target_set {
	const struct sys_roots *roots;
	struct u32_vec pids, tids; /* borrowed */
	/** If not 0, processes that descend from these and started after this time, which is on
	 * CLOCK_BOOTTIME, belong to the set too. */
	uint64_t descendants_since_ns;
};

struct target_thread {
	uint32_t pid, tid;
};

struct target_threads {
	VEC_FIELDS(struct target_thread);
};

/** Replaces what out holds with the threads that the set has now. */
PC_CHECKED struct pc_error *targets_list(const struct target_set *set, struct target_threads *out);

struct target_usage {
	uint32_t pid, tid; /* tid is 0 for a whole process */
	uint64_t start_ns; /* tells it from a later task with its id */
	uint64_t first_user_ns, first_system_ns, user_ns, system_ns;
	bool ended;
};

struct target_watch {
	const struct sys_roots *roots;
	VEC(struct target_usage) targets;
	int exit_fd; /* readable once one particular process has ended; or -1 */
};

PC_CHECKED struct pc_error *target_watch_init(struct target_watch *watch, const struct plan *plan);
void target_watch_deinit(struct target_watch *watch);

/** Reads every target again. False once all have ended. */
bool target_watch_update(struct target_watch *watch);

/** The CPU time that they used, from the first reading to the last. */
void target_watch_usage(const struct target_watch *watch, uint64_t *user_ns, uint64_t *system_ns);
