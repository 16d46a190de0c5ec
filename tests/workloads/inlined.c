/* Takes 900 page faults in inner(), which is inlined into middle() and that into outer(), and 100
 * in outer() itself. The comments mark the lines. */
#include "workload.h"

static inline __attribute__((always_inline)) void inner(void)
{
	FAULT_PAGES(900); /* in inner */
}

static inline __attribute__((always_inline)) void middle(void)
{
	inner(); /* in middle */
}

static WHOLE void outer(void)
{
	middle();	  /* calls middle */
	FAULT_PAGES(100); /* in outer */
}

int main(void)
{
	outer();
	return 0;
}
