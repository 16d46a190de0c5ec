/* spawn_threads COUNT: starts and joins so many threads, one by one, and prints the CPU time that
 * each took, in microseconds. A thread inherits events as a process does, and costs less itself. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double used_us(void)
{
	struct timespec used;
	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (double)used.tv_sec * 1e6 + (double)used.tv_nsec / 1e3;
}

static void *do_nothing(void *unused)
{
	return NULL;
}

int main(int argc, char **argv)
{
	/* Wake-ups across CPUs would vary by more than is measured here. */
	cpu_set_t here;
	CPU_ZERO(&here);
	CPU_SET(sched_getcpu(), &here);
	sched_setaffinity(0, sizeof(here), &here);

	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1000;
	double start_us = used_us();
	for (long i = 0; i < count; i++) {
		pthread_t thread;
		if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL))
			return 1;
	}
	printf("%.2f\n", (used_us() - start_us) / (double)count);
	return 0;
}
