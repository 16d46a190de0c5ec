/* survivor: the first thread leaves at once. Another then prints a line, waits for one, and takes
 * 1,000 page faults in survive(). */
#include <pthread.h>
#include <stdio.h>

#include "workload.h"

static pthread_t first_thread;

static WHOLE void survive(void)
{
	FAULT_PAGES(1000);
}

static void *run(void *unused)
{
	pthread_join(first_thread, NULL);
	while (access("/proc/self/root", F_OK) == 0)
		usleep(1000);
	puts("alone");
	fflush(stdout);
	getchar();
	survive();
	exit(0);
}

int main(void)
{
	pthread_t other;
	first_thread = pthread_self();
	pthread_create(&other, NULL, run, NULL);
	pthread_exit(NULL);
}
