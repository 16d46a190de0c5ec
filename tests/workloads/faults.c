/* faults COUNT [CPU]: takes exactly COUNT page faults in touch_pages(), beside those of starting.
 */
#include "workload.h"

static WHOLE __attribute__((aligned(4096))) void touch_pages(long count)
{
	FAULT_PAGES(count);
}

/* Shares a page with touch_pages(), so that fetching that function's code cannot fault. */
static WHOLE void load_code(void)
{
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	if (argc > 2)
		move_to_cpu(atoi(argv[2]));
	load_code();
	touch_pages(argc > 1 ? atol(argv[1]) : 1000);
	return 0;
}
