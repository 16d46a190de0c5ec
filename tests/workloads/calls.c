/* calls [FIRST [SECOND]]: takes page faults at the ends of known call chains.
 *
 *   main > first > touch                                  FIRST faults (default 300)
 *   main > second                                         SECOND faults (default 100)
 *   main > second > descend > descend > descend > touch   200 faults
 */
#include "workload.h"

/* All of these share a page, so that fetching their code cannot fault once one has run. */
static WHOLE __attribute__((aligned(4096))) void load_code(void)
{
	FAULT_PAGES(1);
}

static WHOLE void touch(long count)
{
	FAULT_PAGES(count);
}

static WHOLE void descend(int depth)
{
	if (depth > 1)
		descend(depth - 1);
	else
		touch(200);
	KEEP_FRAME();
}

static WHOLE void first(long count)
{
	touch(count);
	KEEP_FRAME();
}

static WHOLE void second(long count)
{
	FAULT_PAGES(count);
	descend(3);
	KEEP_FRAME();
}

/* Uses the stack that the others will, so that they cannot fault on it. */
static WHOLE void load_stack(void)
{
	volatile char room[8192];
	for (size_t at = 0; at < sizeof(room); at += 512)
		room[at] = 0;
}

int main(int argc, char **argv)
{
	long counts[] = { argc > 1 ? atol(argv[1]) : 300, argc > 2 ? atol(argv[2]) : 100 };
	load_stack();
	load_code();
	first(counts[0]);
	second(counts[1]);
	return 0;
}
