/* named [wait]: takes 1,000 page faults in a static function that -DNAME= names (default: first).
 * With "wait", it prints a line and reads one first. It may also be built as a library. */
#include "workload.h"

#ifndef NAME
#define NAME first
#endif

static WHOLE void NAME(void)
{
	FAULT_PAGES(1000);
}

WHOLE void exported(void)
{
	NAME();
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	char byte;
	if (argc > 1 && (write(1, "ready\n", 6) < 0 || read(0, &byte, 1) < 0))
		return 1;
	exported();
	return 0;
}
