/* paced: for each line "COUNT CPU DEPTH" of standard input, forks a child that calls hit() exactly
 * COUNT times on that CPU, below DEPTH further frames, and then prints "done". The child of the Nth
 * line is named runN. With DEPTH 0 it takes that name anew before each call.
 *
 * Calls are half a millisecond of CPU time apart, so an event that samples them at 8,000 Hz never
 * raises its period above 1. Sleeping would not do: the kernel takes all the calls between two
 * ticks that find the thread running as those of one tick. */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

WHOLE void hit(void)
{
	KEEP_FRAME();
}

static WHOLE void descend(int depth)
{
	if (depth)
		descend(depth - 1);
	else
		hit();
	KEEP_FRAME();
}

static void run(int number, int count, int depth)
{
	char name[16];
	snprintf(name, sizeof(name), "run%d", number);
	for (int i = 0; i < count; i++) {
		if (!i || !depth)
			prctl(PR_SET_NAME, name);
		for (uint64_t until_ns = thread_time_ns() + 500000; thread_time_ns() < until_ns;)
			continue;
		descend(depth);
	}
}

int main(void)
{
	puts("ready");
	int count, cpu, depth;
	for (int number = 0; fflush(stdout) == 0 && scanf("%d %d %d", &count, &cpu, &depth) == 3;
		number++) {
		if (fork() == 0) {
			move_to_cpu(cpu);
			run(number, count, depth);
			_exit(0);
		}
		wait(NULL);
		puts("done");
	}
	return 0;
}
