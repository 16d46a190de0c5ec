/* Takes 100 page faults in a signal handler whose restorer directly follows a function that never
 * runs, with only the instructions of PADDING between them. For x86-64. */
#include <signal.h>
#include <sys/syscall.h>

#include "workload.h"

#ifndef PADDING
#define PADDING ""
#endif

__asm__(".text; .type never_runs,@function; never_runs: ret; .size never_runs,1;" PADDING
	"; .type restorer,@function; restorer: mov $15,%eax; syscall; .size restorer,.-restorer");
void restorer(void);

WHOLE static void in_handler(int number)
{
	FAULT_PAGES(100);
}

int main(void)
{
	enum { HAS_RESTORER = 0x04000000 };
	struct {
		void (*handler)(int);
		long flags;
		void (*restorer)(void);
		long mask;
	} action = { in_handler, HAS_RESTORER, restorer };
	syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof(action.mask));
	return raise(SIGUSR1);
}
