/* Starts the user's pager on our standard output. */
#include "cmd/pager.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

bool output_wants_color(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
	return isatty(STDOUT_FILENO) && !(refusal && *refusal) && terminal &&
		strcmp(terminal, "dumb") != 0;
}

/** Runs a shell command with fd as its input, and gives its id, or 0. */
static pid_t spawn_reader(const char *command, int fd)
{
	/* less: keep colours, do not wrap, and leave at once if one screen holds it all. */
	const char *script = "export LESS=\"${LESS-FRSX}\"; command -v \"${1%% *}\" >/dev/null || "
			     "exec cat; eval \"$1\"";
	char *const words[] = { "sh", "-c", (char *)script, "pager", (char *)command, NULL };
	posix_spawn_file_actions_t actions;
	if (posix_spawn_file_actions_init(&actions) != 0)
		return 0;
	pid_t pid;
	if (posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO) != 0 ||
		posix_spawn(&pid, "/bin/sh", &actions, NULL, words, environ) != 0)
		pid = 0;
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

void pager_start(struct pager *pager)
{
	const char *command = getenv("PERF_PAGER") ?: getenv("PAGER") ?: "less";
	int ends[2];
	if (!isatty(STDOUT_FILENO) || !*command || strcmp(command, "cat") == 0 ||
		pipe2(ends, O_CLOEXEC) < 0)
		return;
	PC_AUTO_CLOSE int reading = ends[0];
	PC_AUTO_CLOSE int writing = ends[1];
	PC_AUTO_CLOSE int terminal = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (terminal < 0 || !(pager->pid = spawn_reader(command, reading)))
		return;
	/* If we died first, the shell would take the terminal from under the pager. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	pager->terminal_fd = pc_move_fd(&terminal);
	dup2(writing, STDOUT_FILENO);
}

void pager_deinit(struct pager *pager)
{
	if (!pager->pid)
		return;
	dup2(pager->terminal_fd, STDOUT_FILENO);
	pc_close(&pager->terminal_fd);
	while (waitpid(pager->pid, NULL, 0) < 0 && errno == EINTR)
		;
	pager->pid = 0;
}

struct pc_error *pager_excuse(const struct pager *pager, struct pc_error *error)
{
	if (!pager->pid || !error || error->os_errno != EPIPE)
		return error;
	pc_error_destroy(error);
	return NULL;
}
