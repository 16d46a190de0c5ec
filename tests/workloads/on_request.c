/* on_request [THREADS]: for each line "COUNT [CPU]" of standard input, takes exactly COUNT page
 * faults in touch_pages() and then prints "done". With THREADS, each of so many threads does so,
 * and the first line printed holds their ids; otherwise it is "ready". */
#include <pthread.h>
#include <stdio.h>

#include "workload.h"

static pthread_barrier_t turn;
static long requested;

static WHOLE __attribute__((aligned(4096))) void touch_pages(long count)
{
	FAULT_PAGES(count);
}

/* Shares a page with touch_pages(), so that fetching that function's code cannot fault. */
static WHOLE void load_code(void)
{
	KEEP_FRAME();
}

static void *serve(void *unused)
{
	printf("%d ", gettid());
	for (;;) {
		pthread_barrier_wait(&turn);
		pthread_barrier_wait(&turn);
		touch_pages(requested);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	int threads = argc > 1 ? atoi(argv[1]) : 0;
	load_code();
	pthread_barrier_init(&turn, NULL, threads + 1);
	for (int i = 0; i < threads; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, serve, NULL);
	pthread_barrier_wait(&turn);
	puts(threads ? "" : "ready");
	char line[64];
	while (fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		int cpu;
		if (sscanf(line, "%ld %d", &requested, &cpu) == 2)
			move_to_cpu(cpu);
		pthread_barrier_wait(&turn);
		if (!threads)
			touch_pages(requested);
		pthread_barrier_wait(&turn);
		puts("done");
	}
	return 0;
}
