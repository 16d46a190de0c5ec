/* Page faults in an inlined function. Tests know the line numbers. */
#include "workload.h"

static inline __attribute__((always_inline)) void touch(void)
{
	FAULT_PAGES(20);
}

static WHOLE void outer(void)
{
	touch();
	KEEP_FRAME();
}

int main(void)
{
	outer();
	return 0;
}
