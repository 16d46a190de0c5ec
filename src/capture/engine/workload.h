/* The command that a capture runs: forked early, and held before its exec until all is ready.
 *
 * Threads: the main one, with SIGCHLD not ignored.
 */
#pragma once

#include <signal.h>

#include "capture/capture.h"

struct workload {
	int pid; /* 0 once it has been waited for */
	int gate_fd;
	const char *name;
};

/** Forks. The child calls restore, which undoes what we changed in this process, and waits. */
PC_CHECKED struct pc_error *workload_fork(struct workload *workload, char *const *command,
	void (*restore)(const void *context), const void *context);

/** Lets it exec, and waits for that. If the exec fails, so does this, and result says how. */
PC_CHECKED struct pc_error *workload_release(
	struct workload *workload, struct capture_result *result);

/** Fills in result if the command has ended, and tells whether it has. Never blocks. */
bool workload_reap(struct workload *workload, struct capture_result *result);

/** Ends a child that was never released, without running its command. */
void workload_cancel(struct workload *workload);
