/* dozer CPU: sleeps in await_order() until a byte comes on its standard input, and obeys it.
 *
 *   s  computes for 300 ms
 *   n  has a child take 2,000 short naps, which fills a small ring
 *
 * It prints its pid first, and after each order the ns that it has spent in await_order() so far.
 */
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

static uint64_t now_ns(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static WHOLE char await_order(void)
{
	char order = 0;
	return read(STDIN_FILENO, &order, 1) == 1 ? order : 0;
}

/* The parent does not wait for the child, so that it sleeps nowhere but in await_order(). */
static void make_noise(void)
{
	if (fork())
		return;
	prctl(PR_SET_NAME, "noise");
	for (int nap = 0; nap < 2000; nap++)
		usleep(1);
	dprintf(STDOUT_FILENO, "0\n");
	_exit(0);
}

int main(int argc, char **argv)
{
	uint64_t awaited_ns = 0;
	move_to_cpu(argc > 1 ? atoi(argv[1]) : 0);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
	for (char order = 1; order;) {
		uint64_t start_ns = now_ns();
		order = await_order();
		awaited_ns += now_ns() - start_ns;
		if (order == 's')
			BURN_US(300000);
		if (order == 'n')
			make_noise();
		else
			dprintf(STDOUT_FILENO, "%llu\n", (unsigned long long)awaited_ns);
	}
	return 0;
}
