/* crowd SLEEPERS RELAYS [US]: a process to attach to. It has SLEEPERS threads that wait, and RELAYS
 * chains of threads that each run for US microseconds and start their successor.
 *
 * It prints "ready". At the end of its input, each sleeper and the next 50 threads of each relay
 * take exactly 10 page faults in touch_pages(); then it exits. */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>

#include "workload.h"

#define FAULTS 10
#define LAST_LEGS 50

static sem_t wake, done;
static atomic_bool finishing;
static pthread_attr_t detached;
static long leg_ns;

static WHOLE __attribute__((aligned(4096))) void touch_pages(long count)
{
	FAULT_PAGES(count);
}

static void start(void *(*run)(void *), long argument)
{
	pthread_t thread;
	while (pthread_create(&thread, &detached, run, (void *)argument) != 0)
		sched_yield();
}

static void *sleeper(void *unused)
{
	while (sem_wait(&wake) < 0)
		;
	touch_pages(FAULTS);
	sem_post(&done);
	return NULL;
}

static void *leg(void *argument)
{
	long counted = (long)argument;
	while (thread_time_ns() < (uint64_t)leg_ns)
		;
	if (finishing) {
		touch_pages(FAULTS);
		counted++;
	}
	if (counted < LAST_LEGS)
		start(leg, counted);
	else
		sem_post(&done);
	return NULL;
}

int main(int argc, char **argv)
{
	int sleepers = atoi(argv[1]), relays = atoi(argv[2]);
	leg_ns = argc > 3 ? atol(argv[3]) * 1000 : 0;
	sem_init(&wake, 0, 0);
	sem_init(&done, 0, 0);
	pthread_attr_init(&detached);
	pthread_attr_setdetachstate(&detached, PTHREAD_CREATE_DETACHED);
	pthread_attr_setstacksize(&detached, 256 * 1024);
	touch_pages(0); /* so that fetching its code cannot fault later */

	for (int i = 0; i < sleepers + relays; i++)
		start(i < sleepers ? sleeper : leg, 0);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;

	finishing = 1;
	for (int i = 0; i < sleepers; i++)
		sem_post(&wake);
	for (int i = 0; i < sleepers + relays; i++)
		while (sem_wait(&done) < 0)
			;
	return 0;
}
