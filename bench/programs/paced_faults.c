/* paced_faults HZ: takes so many page faults a second for ever, each at the end of another chain of
 * 24 calls. A virtual machine's timer often cannot sample at such a rate. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { DEPTH = 24, PAGE_BYTES = 1 << 16 };

struct walk {
	uint64_t seed;
	char *page;
};

typedef void step_fn(struct walk *walk, int depth);
static step_fn *next_step(struct walk *walk);

/* The statement after the call keeps each caller's frame, and keeps the functions apart. */
#define STEP(number)                                            \
	static void step_##number(struct walk *walk, int depth) \
	{                                                       \
		if (depth > 1)                                  \
			next_step(walk)(walk, depth - 1);       \
		*(volatile char *)walk->page = number;          \
	}
#define STEPS(row) STEP(row##0) STEP(row##1) STEP(row##2) STEP(row##3)
#define NAMES(row) step_##row##0, step_##row##1, step_##row##2, step_##row##3

STEPS(1)
STEPS(2)
STEPS(3)
STEPS(4)

static step_fn *next_step(struct walk *walk)
{
	static step_fn *const steps[] = { NAMES(1), NAMES(2), NAMES(3), NAMES(4) };
	walk->seed = walk->seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return steps[walk->seed >> 60];
}

static double now_s(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	double start_s = now_s(), hz = argc == 2 ? strtod(argv[1], NULL) : 0;
	struct walk walk = { (uint64_t)(start_s * 1e9),
		mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
			0) };
	if (hz <= 0 || walk.page == MAP_FAILED)
		return 2;
	for (uint64_t done = 0;; done++) {
		while (now_s() < start_s + (double)done / hz)
			;
		next_step (&walk)(&walk, DEPTH);
		madvise(walk.page, PAGE_BYTES, MADV_DONTNEED);
	}
}
