/* waits [MS]: waits MS on a lock (default 1000), sleeps for half of that and computes for a tenth.
 * Prints how many ns each really took. A thread in wait_forever() is still blocked at the end. */
#include <pthread.h>
#include <stdio.h>

#include "workload.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;
static long ms;

static uint64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static WHOLE void *hold_lock(void *nothing)
{
	pthread_mutex_lock(&lock);
	pthread_barrier_wait(&locked);
	usleep(ms * 1000);
	pthread_mutex_unlock(&lock);
	return nothing;
}

static WHOLE void *wait_forever(void *nothing)
{
	pause();
	return nothing;
}

static WHOLE void wait_for_lock(void)
{
	pthread_mutex_lock(&lock);
	KEEP_FRAME();
}

static WHOLE void take_a_nap(void)
{
	usleep(ms * 500);
	KEEP_FRAME();
}

static WHOLE void compute(void)
{
	BURN_US(ms * 100);
}

static void timed(const char *name, void (*phase)(void))
{
	uint64_t start = now_ns();
	phase();
	printf("%s %llu\n", name, (unsigned long long)(now_ns() - start));
}

int main(int argc, char **argv)
{
	pthread_t thread;
	ms = argc > 1 ? atol(argv[1]) : 1000;
	pthread_barrier_init(&locked, NULL, 2);
	pthread_create(&thread, NULL, wait_forever, NULL);
	pthread_create(&thread, NULL, hold_lock, NULL);
	pthread_barrier_wait(&locked);
	timed("wait_for_lock", wait_for_lock);
	timed("take_a_nap", take_a_nap);
	timed("compute", compute);
	return 0;
}
