/* maze SECONDS DEPTH: uses that much CPU time at the ends of random chains of DEPTH calls among 16
 * functions, so there are 16^DEPTH stacks to be seen. From a depth of 10, nearly all samples
 * differ.
 */
#include "maze.h"

static WHOLE void dead_end(void)
{
	for (volatile int turn = 0; turn < 2000; turn = turn + 1)
		;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	int depth = atoi(argv[2]);
	for (uint64_t end = (uint64_t)(atof(argv[1]) * 1e9); thread_time_ns() < end;)
		for (int walk = 0; walk < 1000; walk++)
			next_room()(depth);
	return 0;
}
