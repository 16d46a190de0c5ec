/* lives map|dump STEP...: a JIT runtime that does what its arguments say. It adds each pid that it
 * has to the file "pids". Its code lies in slots at fixed addresses.
 *
 *   anon, shared, memfd, file   maps that kind of memory for the code
 *   open, append                opens its map or jitdump: emptied, or as it is
 *   unlink                      deletes that
 *   SLOT=NAME, SLOT=            compiles a function, and announces it unless it has no name
 *   SLOT*COUNT                  runs it, for that many page faults
 *   ( STEP... )                 forks a child for those steps; "&" in place of ")" does not wait
 *   exec                        starts afresh in the same process, with the steps that are left
 *   thread                      leaves those steps to a second thread, and ends the first
 *   pause                       sleeps, so that a profiler looks at the files in between
 *   wait                        prints a line, and reads one
 *   line:TEXT                   writes that into its map, with blanks for commas
 *   load:FILE                   runs plugin() of packed.c's library, for 100 page faults
 *   quit                        exits without waiting for its children
 *   name:RUNTIME                maps a file of that name */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/wait.h>

#include "jit_runtime.h"

#define HEAP ((char *)0x10000000)
enum { HEAP_SIZE = 1 << 16, SLOT_SIZE = 64 };

static char *writable = HEAP;
static char **arguments;

static void map_heap(const char *kind)
{
	int all = PROT_READ | PROT_WRITE | PROT_EXEC;
	if (strcmp(kind, "anon") == 0 || strcmp(kind, "shared") == 0) {
		int sharing = *kind == 's' ? MAP_SHARED : MAP_PRIVATE;
		(void)mmap(HEAP, HEAP_SIZE, all, sharing | MAP_FIXED | MAP_ANONYMOUS, -1, 0);
		return;
	}
	int fd = *kind == 'm' ? memfd_create("code", 0) : open("code.bin", O_RDWR | O_CREAT, 0666);
	if (ftruncate(fd, HEAP_SIZE) < 0)
		exit(1);
	writable = mmap(NULL, HEAP_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	(void)mmap(HEAP, HEAP_SIZE, PROT_READ | PROT_EXEC, MAP_SHARED | MAP_FIXED, fd, 0);
}

static void use_slot(const char *step)
{
	char *rest;
	long offset = strtol(step, &rest, 10) * SLOT_SIZE;
	if (*rest == '*') {
		run(HEAP + offset, atoi(rest + 1));
		return;
	}
	compile(writable + offset, HEAP + offset);
	if (rest[1]) {
		announce(HEAP + offset, rest + 1);
		fflush(log_file);
	}
	/* The first call faults the code in, which is counted at the code. */
	(void)*(volatile char *)(HEAP + offset);
}

static void run_plugin(const char *path)
{
	static void (*plugin)(char *, long, int (*)(void *, size_t, int));
	if (!plugin)
		plugin = dlsym(dlopen(path, RTLD_NOW), "plugin");
	plugin(mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 100,
		madvise);
}

static char **end_of_child(char **step)
{
	for (int depth = 0;; step++) {
		depth += **step == '(';
		if (strchr(")&", **step) && --depth == 0)
			return step;
	}
}

static void note_pid(void)
{
	FILE *pids = fopen("pids", "a");
	if (pids) {
		fprintf(pids, "%d\n", getpid());
		fclose(pids);
	}
}

static char **fork_child(char **step)
{
	char **end = end_of_child(step);
	pid_t child = fork();
	if (!child) {
		note_pid();
		return step;
	}
	if (**end == ')')
		waitpid(child, NULL, 0);
	return end;
}

static void take_plain_step(const char *step)
{
	if (strcmp(step, "open") == 0 || strcmp(step, "append") == 0) {
		open_log(*step == 'o' ? "w+" : "a+");
		fflush(log_file);
	} else if (strcmp(step, "unlink") == 0) {
		snprintf(log_path, sizeof(log_path), dumping ? "jit-%d.dump" : "/tmp/perf-%d.map",
			getpid());
		unlink(log_path);
	} else if (strcmp(step, "pause") == 0) {
		usleep(250000);
	} else if (strcmp(step, "wait") == 0) {
		char byte;
		if (write(1, "\n", 1) < 0 || read(0, &byte, 1) < 0)
			exit(1);
	} else if (strncmp(step, "name:", 5) == 0) {
		int fd = open(step + 5, O_RDWR | O_CREAT, 0666);
		(void)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	} else if (strncmp(step, "line:", 5) == 0) {
		for (step += 5; *step; step++)
			fputc(*step == ',' ? ' ' : *step, log_file);
		fputc('\n', log_file);
	} else if (strncmp(step, "load:", 5) == 0) {
		run_plugin(step + 5);
	} else if (strcmp(step, "quit") == 0) {
		exit(0);
	} else if (*step >= '0' && *step <= '9') {
		use_slot(step);
	} else {
		map_heap(step);
	}
}

static void *take_steps(void *steps)
{
	pthread_t thread;
	for (char **step = steps; *step && !strchr(")&", **step); step++) {
		if (**step == '(') {
			step = fork_child(step);
		} else if (strcmp(*step, "exec") == 0) {
			step[-1] = arguments[0];
			step[0] = arguments[1];
			execv(arguments[0], step - 1);
		} else if (strcmp(*step, "thread") == 0) {
			pthread_create(&thread, NULL, take_steps, step + 1);
			pthread_exit(NULL);
		} else {
			take_plain_step(*step);
		}
	}
	while (wait(NULL) > 0)
		;
	exit(0);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	arguments = argv;
	dumping = strcmp(argv[1], "dump") == 0;
	note_pid();
	take_steps(argv + 2);
}
