/* jitted map|dump: a tiny JIT runtime. It announces its code in /tmp/perf-PID.map or in
 * ./jit-PID.dump, and prints its pid. That code takes 300 page faults as "JS:~hot a.js:1" and 200
 * as "JS:*hot a.js:1" at another address. With a jitdump, "JS:*other a.js:9" then replaces the
 * first, and takes 100. With a second argument it maps its code before its jitdump, and runs that
 * last function over and over. With HOLD set, its jitdump stays in the buffer from that many
 * functions on, as Node's does, and it exits when its input ends.
 *
 * jitted map|dump series COUNT PLACES PAUSE_MS FAULTS: instead makes the functions f0, f1... at so
 * many addresses in turn. Each takes its faults between two pauses; the map is left behind. */
#include <poll.h>

#include "jit_runtime.h"

static unsigned pause_ms;

static void compile_and_run(char *at, const char *name, int faults)
{
	static int count;
	compile(at, at);
	announce(at, name);
	if (!getenv("HOLD") || ++count <= atoi(getenv("HOLD")))
		fflush(log_file);
	if (pause_ms)
		usleep(pause_ms * 1000);
	run(at, faults);
	if (pause_ms)
		usleep(pause_ms * 1000);
}

static int run_series(char *heap, char **words)
{
	char name[24];
	pause_ms = (unsigned)atoi(words[2]);
	for (long number = 0; number < atol(words[0]); number++) {
		snprintf(name, sizeof(name), "f%ld", number);
		compile_and_run(heap + number % atol(words[1]) * 8, name, atoi(words[3]));
	}
	return printf("%d\n", getpid()) < 0;
}

int main(int argc, char **argv)
{
	dumping = argc > 1 && strcmp(argv[1], "dump") == 0;
	/* Low, so that it also comes first in /proc/PID/maps. */
	char *heap = mmap((void *)0x10000000, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc == 3)
		mprotect(heap, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
	open_log("w+");
	mprotect(heap, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
	if (argc == 7)
		return run_series(heap, argv + 3);
	compile_and_run(heap, "JS:~hot a.js:1", 300);
	compile_and_run(heap + 64, "JS:*hot a.js:1", 200);
	if (dumping)
		compile_and_run(heap, "JS:*other a.js:9", 100);
	printf("%d\n", getpid());
	fflush(stdout);
	struct pollfd input = { .fd = getenv("HOLD") ? 0 : -1, .events = POLLIN };
	while (argc > 2 && poll(&input, 1, 10) == 0)
		run(heap, 100);
	/* Waits for the end of its input, so that a test can keep it alive. */
	while (getchar() != EOF)
		;
	return 0;
}
