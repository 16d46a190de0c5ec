/* phases SERIAL_MS PARALLEL_MS THREADS: computes alone in serial(), and then in parallel() on so
 * many threads at once. Each length is the CPU time of one thread. */
#include "workload.h"

#include <pthread.h>

enum { MOST_THREADS = 64 };

static WHOLE void serial(long ms)
{
	BURN_US(ms * 1000);
}

static WHOLE void *parallel(void *ms)
{
	BURN_US((long)ms * 1000);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[MOST_THREADS];
	int count = argc == 4 ? atoi(argv[3]) : 0;
	if (count < 1 || count > MOST_THREADS)
		return 2;
	serial(atol(argv[1]));
	for (int i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, parallel, (void *)atol(argv[2])))
			return 1;
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
