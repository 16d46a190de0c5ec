/* Forks, releases and waits for the command. */
#include "capture/engine/workload.h"

#include <ctype.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/request.h"

/* As shells have them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* If we die first, the gate closes and the command never runs. */
static _Noreturn void wait_and_exec(int gate_fd, char *const *command)
{
	char go;
	if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) != 1)
		_exit(EXIT_CANNOT_RUN);
	execvp(command[0], command);
	int failure = errno;
	send(gate_fd, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

struct pc_error *workload_fork(struct workload *workload, char *const *command,
	void (*restore)(const void *context), const void *context)
{
	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot start %s", command[0]);
	PC_AUTO_CLOSE int ours = ends[0], theirs = ends[1];
	int pid = fork();
	if (pid < 0)
		return pc_error_os(errno, PC_REMEDY("check the limit on processes (ulimit -u)"),
			"cannot start %s", command[0]);
	if (pid == 0) {
		close(ours);
		restore(context);
		wait_and_exec(theirs, command);
	}
	*workload = (struct workload){ pid, pc_move_fd(&ours), command[0] };
	return NULL;
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_usec * NS_PER_US;
}

static bool reap(struct workload *workload, int flags, struct capture_result *result)
{
	int status = 0;
	struct rusage usage = { 0 };
	if (!workload->pid)
		return true;
	if (TEMP_FAILURE_RETRY(wait4(workload->pid, &status, flags, &usage)) == 0)
		return false;
	workload->pid = 0;
	result->exit_status = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
	result->exit_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	result->user_ns = timeval_ns(usage.ru_utime);
	result->system_ns = timeval_ns(usage.ru_stime);
	return true;
}

/* The first plain word is the command, also when it was meant as a part of an option. */
static const char *remedy_for_missing(const char *name)
{
	enum call_graph_mode mode;
	if (isdigit((unsigned char)name[0]))
		return "if that is an option's value, join it to the option, as in --aggregate=60, "
		       "-z3 or -p 10,11";
	if (text_starts_with(name, "\u2013") || text_starts_with(name, "\u2014"))
		return "that word starts with a typographic dash: type - or -- in its place";
	if (call_graph_mode_of(name, &mode))
		return "-g takes no value: write --call-graph before that word";
	return "check the name, and PATH";
}

struct pc_error *workload_release(struct workload *workload, struct capture_result *result)
{
	int failure = 0;
	PC_AUTO_CLOSE int gate_fd = pc_move_fd(&workload->gate_fd);
	send(gate_fd, "", 1, MSG_NOSIGNAL);
	/* A good exec closes the other end. */
	if (TEMP_FAILURE_RETRY(read(gate_fd, &failure, sizeof(failure))) != sizeof(failure))
		return NULL;
	reap(workload, 0, result);
	result->exec_failed = true;
	/* A search gives EACCES for a missing name too, if PATH has a folder that is closed to us.
	 */
	bool missing = failure == ENOENT || (failure == EACCES && !strchr(workload->name, '/'));
	return pc_error_os(failure, missing ? remedy_for_missing(workload->name) : PC_NO_REMEDY,
		"cannot run %s", workload->name);
}

bool workload_reap(struct workload *workload, struct capture_result *result)
{
	return reap(workload, WNOHANG, result);
}

void workload_cancel(struct workload *workload)
{
	if (!workload->pid || workload->gate_fd < 0)
		return;
	struct capture_result ignored;
	kill(workload->pid, SIGKILL);
	pc_close(&workload->gate_fd);
	reap(workload, 0, &ignored);
}
