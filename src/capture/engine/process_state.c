/* Changes and restores this process's signals, limits, affinity, priority and memory policy. */
#include "capture/engine/process_state.h"

#include <linux/mempolicy.h>
#include <pthread.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "sys/limits.h"

static void wanted_signals(sigset_t *ret)
{
	static const int always[] = { SIGINT, SIGTERM, SIGCHLD, SIGCONT, SIGUSR1, SIGUSR2,
		SIGWINCH };
	sigemptyset(ret);
	for (size_t i = 0; i < PC_COUNT(always); i++)
		sigaddset(ret, always[i]);
	/* A blocked signal arrives even if it is ignored, which would defeat nohup. */
	struct sigaction hangup;
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(ret, SIGHUP);
}

struct pc_error *process_state_enter(struct process_state *state)
{
	PC_TRY(cpuset_get_affinity(&state->affinity));
	sigset_t wanted;
	wanted_signals(&wanted);
	state->signal_fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
	if (state->signal_fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot wait for signals");
	pthread_sigmask(SIG_BLOCK, &wanted, &state->mask);

	const struct sigaction ignore = { .sa_handler = SIG_IGN },
			       usual = { .sa_handler = SIG_DFL };
	sigaction(SIGCHLD, &usual, &state->on_child);
	sigaction(SIGPIPE, &ignore, &state->on_pipe);
	sigaction(SIGXFSZ, &ignore, &state->on_file_size);
	getrlimit(RLIMIT_NOFILE, &state->descriptors);
	limits_raise_descriptors();
	state->moved = state->has_memory_policy = state->is_favoured = false;
	return NULL;
}

void process_state_confine(struct process_state *state, const struct cpuset *cpus)
{
	struct cpuset outside = state->affinity;
	cpuset_subtract(&outside, cpus);
	state->moved = !cpuset_is_empty(&outside) && cpuset_set_affinity(cpus);
}

/* Automatic NUMA balancing unmaps a process's pages to see who touches them, and then moves them.
 * Lanes on every node read the same few pages, which would move to and fro. Each step interrupts
 * all CPUs that run a lane, and every lane that touches the page waits until the slowest of those
 * has answered, while its ring fills. The kernel balances only under its default policy, and
 * MPOL_LOCAL allocates just as that does. */
void process_state_stop_page_migration(struct process_state *state)
{
	int mode;
	state->has_memory_policy = syscall(SYS_get_mempolicy, &mode, NULL, 0UL, NULL, 0UL) == 0 &&
		mode == MPOL_DEFAULT && syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0UL) == 0;
}

/* The workload has the nice value that we were started with, so the step is from there. */
void process_state_raise_priority(struct process_state *state)
{
	enum { STEPS = 20 };
	state->nice = getpriority(PRIO_PROCESS, 0);
	state->is_favoured = setpriority(PRIO_PROCESS, 0, state->nice - STEPS) == 0;
}

void process_state_restore(const struct process_state *state)
{
	if (state->is_favoured)
		setpriority(PRIO_PROCESS, 0, state->nice);
	if (state->has_memory_policy)
		syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0UL);
	if (state->moved)
		cpuset_set_affinity(&state->affinity);
	setrlimit(RLIMIT_NOFILE, &state->descriptors);
	sigaction(SIGCHLD, &state->on_child, NULL);
	sigaction(SIGPIPE, &state->on_pipe, NULL);
	sigaction(SIGXFSZ, &state->on_file_size, NULL);
	close(state->signal_fd);
	pthread_sigmask(SIG_SETMASK, &state->mask, NULL);
}

int process_state_take_signal(const struct process_state *state)
{
	struct signalfd_siginfo info;
	ssize_t size = read(state->signal_fd, &info, sizeof(info));
	return size == sizeof(info) ? (int)info.ssi_signo : 0;
}
