/* cloner: for 200 ms of its CPU time, starts tasks that end at once.
 *
 *   main > start_thread_by_library > pthread_create > clone3, or clone in an older C library
 *   main > start_by_clone > clone
 */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "workload.h"

static void *end_thread(void *nothing)
{
	return nothing;
}

static int end_child(void *nothing)
{
	return 0;
}

static WHOLE void start_thread_by_library(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, end_thread, NULL) == 0)
		pthread_join(thread, NULL);
}

static WHOLE void start_by_clone(void)
{
	static char stack[1 << 16] __attribute__((aligned(16)));
	waitpid(clone(end_child, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL), NULL, 0);
	KEEP_FRAME();
}

int main(void)
{
	for (uint64_t end = thread_time_ns() + 200000000; thread_time_ns() < end;) {
		start_thread_by_library();
		start_by_clone();
	}
	return 0;
}
