/* spin [MS [CPU]]: uses MS of CPU time (default 400), 75% in heavy() and 25% in light().
 * Both are called by work(), which main() calls. */
#include "workload.h"

static WHOLE void heavy(void)
{
	BURN_US(15000);
}

static WHOLE void light(void)
{
	BURN_US(5000);
}

static WHOLE void work(long ms)
{
	for (long done = 0; done < ms; done += 20) {
		heavy();
		light();
	}
}

int main(int argc, char **argv)
{
	if (argc > 2)
		move_to_cpu(atoi(argv[2]));
	work(argc > 1 ? atol(argv[1]) : 400);
	return 0;
}
