/* What a capture changes in its own process, and how to put it back for the workload and after.
 *
 * Threads: the main one.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/cpuset.h"

struct process_state {
	int signal_fd; /* SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGCONT, SIGUSR1, SIGUSR2 and SIGWINCH
			*/
	sigset_t mask;
	struct sigaction on_child, on_pipe, on_file_size;
	struct rlimit descriptors;
	struct cpuset affinity;
	int nice;
	bool moved, has_memory_policy, is_favoured;
};

/** Turns signals into reads and write errors, and raises the descriptor limit. After an error
 * nothing has changed. */
PC_CHECKED struct pc_error *process_state_enter(struct process_state *state);

/** Keeps this thread, and so those that it starts, on these CPUs. Fork the workload first: an
 * affinity that is put back has lost its offline CPUs. */
void process_state_confine(struct process_state *state, const struct cpuset *cpus);

/** Keeps the kernel from moving this process's pages between NUMA nodes, for the sake of this
 * thread and those that it starts. Fork the workload first. A policy of the user's is left alone.
 */
void process_state_stop_page_migration(struct process_state *state);

/** Gives this thread, and those that it starts, a larger share of a contended CPU, if this user
 * may. Fork the workload first. */
void process_state_raise_priority(struct process_state *state);

/** Undoes it all. Safe between fork and exec. */
void process_state_restore(const struct process_state *state);

/** The next signal that has arrived, or 0. */
int process_state_take_signal(const struct process_state *state);
