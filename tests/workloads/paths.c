/* paths BITS [NAME...]: takes page faults in known places.
 *
 * First there is one fault in end_of_path() under each of the 2^BITS chains of left() and right().
 * Then, for each NAME in turn, a thread of that name takes 300 in heavy() and 100 in light().
 */
#include <pthread.h>
#include <sys/prctl.h>

#include "workload.h"

static WHOLE void end_of_path(void)
{
	FAULT_PAGES(1);
}

static void right(int bits);

static WHOLE void left(int bits)
{
	if (bits) {
		left(bits - 1);
		right(bits - 1);
	} else {
		end_of_path();
	}
	KEEP_FRAME();
}

static WHOLE void right(int bits)
{
	if (bits) {
		left(bits - 1);
		right(bits - 1);
	} else {
		end_of_path();
	}
	KEEP_FRAME();
}

static WHOLE void heavy(void)
{
	FAULT_PAGES(300);
}

static WHOLE void light(void)
{
	FAULT_PAGES(100);
}

static WHOLE void *named_thread(void *name)
{
	prctl(PR_SET_NAME, name);
	heavy();
	light();
	return NULL;
}

int main(int argc, char **argv)
{
	left(atoi(argv[1]));
	for (int at = 2; at < argc; at++) {
		pthread_t thread;
		pthread_create(&thread, NULL, named_thread, argv[at]);
		pthread_join(thread, NULL);
	}
	return 0;
}
