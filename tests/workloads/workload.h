/* Helpers for programs whose profile is known by construction. */
#pragma once

#include <sched.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/** Keeps a function whole and under its own name. */
#ifdef __clang__
#define WHOLE __attribute__((noinline))
#else
#define WHOLE __attribute__((noipa))
#endif

/** After a call, stops it from becoming a jump. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static inline uint64_t thread_time_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/** Uses this much CPU time inside the calling function, however busy the machine is. A macro, so
 * that no inlined frame appears. */
#define BURN_US(us)                                                                 \
	do {                                                                        \
		uint64_t burn_end = thread_time_ns() + (uint64_t)(us)*1000;         \
		do {                                                                \
			for (volatile int turn = 0; turn < 100000; turn = turn + 1) \
				;                                                   \
		} while (thread_time_ns() < burn_end);                              \
	} while (0)

/** Takes exactly count page faults inside the calling function, and one more if the kernel reclaims
 * or moves that function's code meanwhile. A test that runs it for long tells them by address. */
#define FAULT_PAGES(count)                                                              \
	do {                                                                            \
		long fault_page = sysconf(_SC_PAGESIZE);                                \
		char *fault_at = (char *)mmap(NULL, fault_page, PROT_READ | PROT_WRITE, \
			MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);                            \
		for (long fault_left = (count); fault_left > 0; fault_left--) {         \
			*(volatile char *)fault_at = 1;                                 \
			madvise(fault_at, fault_page, MADV_DONTNEED);                   \
		}                                                                       \
		munmap(fault_at, fault_page);                                           \
	} while (0)

/** Moves the calling thread to a CPU, or exits with status 3. */
static inline void move_to_cpu(int cpu)
{
	cpu_set_t set;
	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set) < 0)
		_exit(3);
}
