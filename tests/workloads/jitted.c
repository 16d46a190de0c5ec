/* jitted map|dump: a tiny JIT runtime. It announces its code in /tmp/perf-PID.map or in
 * ./jit-PID.dump, and prints its pid. That code takes 300 page faults as "JS:~hot a.js:1" and 200
 * as "JS:*hot a.js:1" at another address. With a jitdump, "JS:*other a.js:9" then replaces the
 * first, and takes 100. With a second argument it maps its code before its jitdump, and runs that
 * last function over and over. With HOLD set, its jitdump stays in the buffer from that many
 * functions on, as Node's does, and it exits when its input ends.
 *
 * jitted map|dump series COUNT PLACES PAUSE_MS FAULTS: instead makes the functions f0, f1... at so
 * many addresses in turn. Each takes its faults between two pauses; the map is left behind. */
#include <elf.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "workload.h"

/* Each stores a byte through its argument, and returns. */
#ifdef __aarch64__
static const uint32_t code[] = { 0x39000000, 0xd65f03c0 };
#define MACHINE EM_AARCH64
#else
static const uint8_t code[] = { 0xc6, 0x07, 0x01, 0xc3 };
#define MACHINE EM_X86_64
#endif

static FILE *log_file;
static int dumping;
static unsigned pause_ms;

static uint64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void announce(const char *at, const char *name)
{
	static uint64_t index;
	uint64_t size = 56 + strlen(name) + 1 + sizeof(code), pid = getpid();
	uint64_t load[] = { size << 32, now_ns(), pid << 32 | pid, (uintptr_t)at, (uintptr_t)at,
		sizeof(code), index++ };
	if (dumping) {
		fwrite(load, sizeof(load), 1, log_file);
		fwrite(name, strlen(name) + 1, 1, log_file);
		fwrite(code, sizeof(code), 1, log_file);
	} else {
		fprintf(log_file, "%lx %zx %s\n", (unsigned long)at, sizeof(code), name);
	}
	if (!getenv("HOLD") || index <= (uint64_t)atoi(getenv("HOLD")))
		fflush(log_file);
}

static void run(char *at, int faults)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	while (faults--) {
		((void (*)(char *))at)(page);
		madvise(page, 1, MADV_DONTNEED);
	}
	munmap(page, 1);
}

static void compile_and_run(char *at, const char *name, int faults)
{
	memcpy(at, code, sizeof(code));
	__builtin___clear_cache(at, at + sizeof(code));
	announce(at, name);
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
	char path[64];
	dumping = argc > 1 && strcmp(argv[1], "dump") == 0;
	snprintf(path, sizeof(path), dumping ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
	/* Low, so that it also comes first in /proc/PID/maps. */
	char *heap = mmap((void *)0x10000000, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (argc == 3)
		mprotect(heap, 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
	log_file = fopen(path, "w+");
	if (!log_file)
		return 1;
	if (dumping) {
		uint32_t header[10] = { 0x4a695444, 1, 40, MACHINE, 0, (uint32_t)getpid() };
		fwrite(header, sizeof(header), 1, log_file);
		(void)mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(log_file), 0);
	}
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
