/* ping_pong ROUNDS: two processes wake each other through pipes, so that each sleeps about ROUNDS
 * times. They share the CPU that the first started on. */
#include <sys/wait.h>

#include "workload.h"

int main(int argc, char **argv)
{
	int there[2], back[2];
	char ball = 0;
	move_to_cpu(sched_getcpu());
	if (argc < 2 || pipe(there) < 0 || pipe(back) < 0)
		return 2;
	pid_t child = fork();
	for (long left = atol(argv[1]); left > 0; left--) {
		if (child && (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1))
			return 1;
		if (!child && (read(there[0], &ball, 1) != 1 || write(back[1], &ball, 1) != 1))
			return 1;
	}
	return child && wait(NULL) < 0;
}
