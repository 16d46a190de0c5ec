/* crowd PROCESSES THREADS MAPPINGS: idle processes that each have so many threads and mappings, a
 * tenth of them code. Prints a line once all are there; they end when its input closes. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void *idle(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static void live(int threads, int ready_fd)
{
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_t thread;
	for (int made = 1; made < threads; made++)
		if (pthread_create(&thread, &small, idle, NULL))
			_exit(1);
	char byte = 0;
	if (write(ready_fd, &byte, 1) != 1)
		_exit(1);
	close(ready_fd);
	_exit(read(STDIN_FILENO, &byte, 1) != 0);
}

int main(int argc, char **argv)
{
	int ready[2], self = open("/proc/self/exe", O_RDONLY);
	if (argc != 4 || self < 0 || pipe(ready) < 0)
		return 2;
	int processes = atoi(argv[1]), threads = atoi(argv[2]), mappings = atoi(argv[3]);
	for (int made = 0; made < mappings; made++)
		if (mmap(NULL, 1, PROT_READ | (made % 10 ? 0 : PROT_EXEC), MAP_PRIVATE, self, 0) ==
			MAP_FAILED)
			return 1;
	for (int made = 0; made < processes; made++)
		if (fork() == 0)
			live(threads, ready[1]);
	close(ready[1]);
	int started = 0;
	for (char byte; read(ready[0], &byte, 1) == 1;)
		started++;
	printf("%d\n", started);
	fflush(stdout);
	while (wait(NULL) > 0)
		;
	return 0;
}
