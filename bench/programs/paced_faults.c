/* paced_faults HZ: takes so many page faults a second for ever, each at the end of another chain of
 * 24 calls. A virtual machine's timer often cannot sample at such a rate. */
#include "../../tests/workloads/maze.h"

enum { DEPTH = 24, PAGE_BYTES = 1 << 16 };

static void *volatile *page;

/* It uses the frame's address, so that the last room has set its frame up when it faults. */
static inline __attribute__((always_inline)) void dead_end(void)
{
	*page = __builtin_frame_address(0);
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
	seed = (uint64_t)(start_s * 1e9);
	page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (hz <= 0 || page == MAP_FAILED)
		return 2;
	for (uint64_t done = 0;; done++) {
		while (now_s() < start_s + (double)done / hz)
			;
		next_room()(DEPTH);
		madvise((void *)page, PAGE_BYTES, MADV_DONTNEED);
	}
}
