/* puppet [ORDER NUMBER]...: makes exact numbers of countable things happen. Without arguments it
 * takes one order from each line of input, and answers each with a line.
 *
 *   faults N    page faults                  calls N     getsid(N) system calls
 *   writes N    stores to address WATCHED    spin MS     CPU time
 *   sleep MS                                 cpu N       moves there
 *   child N     N faults in a process that exits
 *   living N    N faults in a thread named "living", which stays
 *   idle N      N threads that stay          forks N     processes that exit at once
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "workload.h"

#define WATCHED 0x10000000

static sem_t settled;

static void *live_on(void *faults)
{
	if (faults) {
		pthread_setname_np(pthread_self(), "living");
		FAULT_PAGES((long)faults);
	}
	sem_post(&settled);
	for (;;)
		pause();
	return NULL;
}

static void start_thread(long faults)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	pthread_t thread;
	if (pthread_create(&thread, &small, live_on, (void *)faults) != 0)
		exit(4);
	sem_wait(&settled);
}

static void run_child(long faults)
{
	pid_t child = fork();
	if (child == 0) {
		if (faults)
			FAULT_PAGES(faults);
		_exit(0);
	}
	waitpid(child, NULL, 0);
}

static void obey(const char *order, long number)
{
	if (strcmp(order, "faults") == 0)
		FAULT_PAGES(number);
	else if (strcmp(order, "spin") == 0)
		BURN_US(number * 1000);
	else if (strcmp(order, "sleep") == 0)
		usleep((useconds_t)number * 1000);
	else if (strcmp(order, "cpu") == 0)
		move_to_cpu((int)number);
	else if (strcmp(order, "child") == 0)
		run_child(number);
	else if (strcmp(order, "living") == 0)
		start_thread(number);
	else
		for (long i = 0; i < number; i++) {
			if (strcmp(order, "calls") == 0)
				getsid((pid_t)number);
			else if (strcmp(order, "writes") == 0)
				*(volatile long *)WATCHED = i;
			else if (strcmp(order, "idle") == 0)
				start_thread(0);
			else if (strcmp(order, "forks") == 0)
				run_child(0);
			else
				exit(2);
		}
}

int main(int argc, char **argv)
{
	sem_init(&settled, 0, 0);
	if (mmap((void *)WATCHED, 1, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0) == MAP_FAILED)
		return 4;
	for (int i = 1; i + 1 < argc; i += 2)
		obey(argv[i], atol(argv[i + 1]));
	char line[64];
	while (argc == 1 && fgets(line, sizeof(line), stdin)) {
		const char *order = strtok(line, " ");
		obey(order, atol(strtok(NULL, " ")));
		puts("done");
		fflush(stdout);
	}
	return 0;
}
