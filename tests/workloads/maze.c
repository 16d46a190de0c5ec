/* maze SECONDS DEPTH: uses that much CPU time at the ends of random chains of DEPTH calls among 16
 * functions, so there are 16^DEPTH stacks to be seen. From a depth of 10, nearly all samples
 * differ.
 */
#include "workload.h"

typedef void room_fn(int depth);
static room_fn *next_room(void);

static uint64_t seed = 1;

static WHOLE void dead_end(void)
{
	for (volatile int turn = 0; turn < 2000; turn = turn + 1)
		;
}

#define ROOM(name)                               \
	static WHOLE void room_##name(int depth) \
	{                                        \
		if (depth > 1)                   \
			next_room()(depth - 1);  \
		else                             \
			dead_end();              \
		KEEP_FRAME();                    \
	}
#define ROOMS(row) ROOM(row##0) ROOM(row##1) ROOM(row##2) ROOM(row##3)
#define DOORS(row) room_##row##0, room_##row##1, room_##row##2, room_##row##3

ROOMS(a)
ROOMS(b)
ROOMS(c)
ROOMS(d)

static room_fn *next_room(void)
{
	static room_fn *const doors[] = { DOORS(a), DOORS(b), DOORS(c), DOORS(d) };
	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return doors[seed >> 60];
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
