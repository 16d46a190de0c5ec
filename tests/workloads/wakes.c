/* wakes COUNT [CPU]: a thread named "waker" wakes one named "sleeper" exactly COUNT times, and each
 * time only once it is asleep. With a CPU both run there, and the sleeper is named "sleeperCPU". */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "workload.h"

static int bell, sleeper_tid;
static long count;
static char sleeper_name[16] = "sleeper";

static WHOLE void await_bell(void)
{
	eventfd_t rings;
	eventfd_read(bell, &rings);
	KEEP_FRAME();
}

static void *sleep_often(void *unused)
{
	pthread_setname_np(pthread_self(), sleeper_name);
	__atomic_store_n(&sleeper_tid, (int)syscall(SYS_gettid), __ATOMIC_RELEASE);
	for (long turn = 0; turn < count; turn++)
		await_bell();
	return NULL;
}

/* The file names a system call only once the thread has left its CPU and its run queue. */
static int is_asleep(void)
{
	char path[64], text[16] = "";
	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall",
		__atomic_load_n(&sleeper_tid, __ATOMIC_ACQUIRE));
	int fd = open(path, O_RDONLY);
	int reads = read(fd, text, sizeof(text) - 1) > 0 && text[0] >= '0' && text[0] <= '9' &&
		atol(text) == SYS_read;
	close(fd);
	return reads;
}

static void *wake_often(void *unused)
{
	pthread_setname_np(pthread_self(), "waker");
	for (long turn = 0; turn < count; turn++) {
		do
			usleep(1000);
		while (!is_asleep());
		eventfd_write(bell, 1);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t sleeper, waker;
	count = argc > 1 ? atol(argv[1]) : 10;
	bell = eventfd(0, 0);
	if (argc > 2) {
		move_to_cpu(atoi(argv[2]));
		snprintf(sleeper_name, sizeof(sleeper_name), "sleeper%d", atoi(argv[2]));
	}
	return pthread_create(&sleeper, NULL, sleep_often, NULL) ||
		pthread_create(&waker, NULL, wake_often, NULL) || pthread_join(sleeper, NULL) ||
		pthread_join(waker, NULL);
}
