/* allocations ROUNDS: in each round, many_small() asks malloc for 16 bytes ten times, one_large()
 * for 4,096 once, and zeroed() asks calloc for 8 items of 100. */
#include "workload.h"

static void *volatile kept;

static WHOLE void many_small(void)
{
	for (int i = 0; i < 10; i++)
		free(kept = malloc(16));
	KEEP_FRAME();
}

static WHOLE void one_large(void)
{
	free(kept = malloc(4096));
	KEEP_FRAME();
}

static WHOLE void zeroed(void)
{
	free(kept = calloc(8, 100));
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	for (int rounds = argc > 1 ? atoi(argv[1]) : 1; rounds > 0; rounds--) {
		many_small();
		one_large();
		zeroed();
	}
	return 0;
}
