/* syscalls SCENE [ARGS]: makes system calls that are known by construction. Its C library makes
 * none of getppid, fchdir or flock by itself. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "workload.h"

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), _exit(2)))

static WHOLE void ask_for_parent(long times)
{
	while (times-- > 0)
		syscall(SYS_getppid);
}

static void nap(long ms)
{
	const struct timespec length = { ms / 1000, ms % 1000 * 1000000 };
	syscall(SYS_nanosleep, &length, NULL);
}

/* cheap N [FILE]: N of getppid. The file gets the nanoseconds that they took. */
static void cheap(long times, const char *path)
{
	struct timespec start, end;
	clock_gettime(CLOCK_MONOTONIC, &start);
	ask_for_parent(times);
	clock_gettime(CLOCK_MONOTONIC, &end);
	if (path)
		dprintf(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644), "%lld\n",
			(end.tv_sec - start.tv_sec) * 1000000000LL + end.tv_nsec - start.tv_nsec);
}

/* 1,000 of getppid, with a change of CPU in the middle of a call after each hundred. */
static void *wander(void *unused)
{
	cpu_set_t allowed;
	CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (int round = 0, cpu = 0; round < 10; round++) {
		ask_for_parent(100);
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		move_to_cpu(cpu);
	}
	return NULL;
}

/* family [PROGRAM ARGS]: three threads wander, and a child makes 500 of getppid and then runs the
 * program. Then fchdir succeeds 3 times, and fails 7 times with EBADF and 5 with ENOTDIR. Of 4 of
 * nanosleep, one takes 120 ms. One call has the number 1000. */
static void family(char **program)
{
	pthread_t threads[3];
	for (int at = 0; at < 3; at++)
		CHECK(pthread_create(&threads[at], NULL, wander, NULL) == 0);
	for (int at = 0; at < 3; at++)
		pthread_join(threads[at], NULL);
	pid_t child = fork();
	if (!child) {
		ask_for_parent(500);
		if (*program)
			execv(*program, program);
		_exit(*program != NULL);
	}
	int status, folder = open(".", O_RDONLY), file = open("/dev/null", O_RDONLY);
	CHECK(waitpid(child, &status, 0) == child && !status);
	for (int at = 0; at < 15; at++)
		CHECK((fchdir(at < 3 ? folder : at < 10 ? 999 : file) == 0) == (at < 3));
	for (int at = 0; at < 4; at++)
		nap(at == 2 ? 120 : 0);
	syscall(1000, 1, 2, 3, 4, 5, 6);
}

/* flags: calls with many kinds of argument. */
static void flags(void)
{
	int fd = (int)syscall(
		SYS_openat, AT_FDCWD, "made", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0640);
	syscall(SYS_openat, AT_FDCWD, "made", O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0777);
	char byte;
	CHECK(pread64(fd, &byte, 1, 5000000000) == 0);
	syscall(SYS_lseek, fd, -1L, SEEK_END);
	CHECK(mmap(NULL, 12288, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) !=
		MAP_FAILED);
	fcntl(fd, F_SETFL, O_NONBLOCK | O_APPEND);
	flock(fd, LOCK_EX | LOCK_NB | 0x1000);
	int word = 0;
	const int wake_private = 129;
	syscall(SYS_futex, &word, wake_private, 7, 1, 2, 3);
	syscall(SYS_socket, AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, IPPROTO_UDP);
	kill(getpid(), SIGWINCH);
}

static int wake_fd;

static void write_byte(int signal_number)
{
	CHECK(write(wake_fd, "x", 1) == 1);
}

static void *interrupt_reader(void *reader)
{
	char path[64], call[32] = "", expected[32];
	snprintf(path, sizeof(path), "/proc/self/task/%d/syscall", getpid());
	snprintf(expected, sizeof(expected), "%d ", SYS_readv);
	while (strncmp(call, expected, strlen(expected)) != 0) {
		nap(1);
		int fd = open(path, O_RDONLY);
		CHECK(read(fd, call, sizeof(call) - 1) > 0);
		close(fd);
	}
	pthread_kill(*(pthread_t *)reader, SIGUSR1);
	return NULL;
}

/* restart: a signal interrupts a readv, which is made again and then succeeds. */
static void restart(void)
{
	int ends[2];
	CHECK(pipe(ends) == 0);
	wake_fd = ends[1];
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = write_byte, .sa_flags = SA_RESTART },
		NULL);
	pthread_t self = pthread_self(), other;
	CHECK(pthread_create(&other, NULL, interrupt_reader, &self) == 0);
	char byte;
	CHECK(syscall(SYS_readv, ends[0], &(struct iovec){ &byte, 1 }, 1) == 1);
	pthread_join(other, NULL);
}

/* Uses a descriptor in a call that tells by its mark which it should be. */
static void touch(int fd, long mark)
{
	syscall(SYS_lseek, fd, mark, SEEK_DATA);
}

/* Says "ready", and waits for a byte of input. */
static void pause_for_test(void)
{
	char byte;
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6 && read(STDIN_FILENO, &byte, 1) >= 0);
}

static int listen_on(int family, void *address, socklen_t size)
{
	int fd = socket(family, SOCK_STREAM, 0);
	CHECK(bind(fd, address, size) == 0 && listen(fd, 1) == 0);
	CHECK(getsockname(fd, address, &size) == 0);
	return fd;
}

/* kinds: touches a file, a pipe, a listener, its client, a Unix socket and an eventfd with the
 * marks 1 to 6, and pauses. Then a child moves the file to 40, and runs "syscalls touch". */
static void kinds(const char *self)
{
	struct sockaddr_in tcp = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	struct sockaddr_un local = { AF_UNIX, "a.sock" };
	int ends[2];
	CHECK(pipe(ends) == 0);
	const int fds[] = { open("odd\033name", O_RDWR | O_CREAT | O_CLOEXEC, 0600), ends[0],
		listen_on(AF_INET, &tcp, sizeof(tcp)), socket(AF_INET, SOCK_STREAM, 0),
		listen_on(AF_UNIX, &local, sizeof(local)), eventfd(0, 0) };
	CHECK(connect(fds[3], (struct sockaddr *)&tcp, sizeof(tcp)) == 0);
	for (int at = 0; at < 6; at++)
		touch(fds[at], at + 1);
	pause_for_test();
	if (!fork()) {
		char closed[16];
		snprintf(closed, sizeof(closed), "%d", fds[0]);
		dup2(fds[0], 40);
		execl(self, self, "touch", closed, NULL);
		_exit(1);
	}
	wait(NULL);
}

/* touch FD: touches 40 with the mark 7. Then it makes pipes until one has the number FD, which it
 * touches with 8. */
static void touch_inherited(int closed)
{
	touch(40, 7);
	for (int ends[2] = { -1, -1 }; ends[1] < closed;)
		CHECK(pipe(ends) == 0);
	touch(closed, 8);
}

static int open_numbered(long number)
{
	char name[32];
	snprintf(name, sizeof(name), "file%ld", number);
	return open(name, O_RDWR | O_CREAT, 0600);
}

/* Opens fileN, touches it with the mark N and closes it, each time for another N. Some stay open
 * for a while, and some are replaced by dup2. */
static void *churn(void *first)
{
	for (long number = (long)first; number < (long)first + 300; number++) {
		int fd = open_numbered(number);
		touch(fd, number);
		if (number % 3 == 0) {
			int other = open_numbered(++number);
			dup2(other, fd);
			close(other);
			touch(fd, number);
		}
		nap(number % 50 == 1 ? 30 : number % 10 == 1);
		touch(fd, number);
		close(fd);
	}
	return NULL;
}

/* reuse: three threads churn, so they take each other's numbers. */
static void reuse(void)
{
	pthread_t threads[2];
	CHECK(pthread_create(&threads[0], NULL, churn, (void *)1000) == 0);
	CHECK(pthread_create(&threads[1], NULL, churn, (void *)2000) == 0);
	churn((void *)3000);
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
}

/* steady: touches file1 with the mark 1 every 5 ms, until it is killed. */
static void steady(void)
{
	int fd = open_numbered(1);
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	for (;; nap(5))
		touch(fd, 1);
}

static void *exec_again(void *program)
{
	execl(program, program, "cheap", "3", NULL);
	_exit(2);
}

static void exec_in_thread(char *program)
{
	pthread_t thread;
	CHECK(pthread_create(&thread, NULL, exec_again, program) == 0);
	pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";
	long number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
	if (strcmp(scene, "cheap") == 0)
		cheap(number, argc > 3 ? argv[3] : NULL);
	else if (strcmp(scene, "family") == 0)
		family(argv + 2);
	else if (strcmp(scene, "flags") == 0)
		flags();
	else if (strcmp(scene, "restart") == 0)
		restart();
	else if (strcmp(scene, "kinds") == 0)
		kinds(argv[0]);
	else if (strcmp(scene, "touch") == 0)
		touch_inherited((int)number);
	else if (strcmp(scene, "reuse") == 0)
		reuse();
	else if (strcmp(scene, "steady") == 0)
		steady();
	else if (strcmp(scene, "exec") == 0)
		exec_in_thread(argv[0]);
	else
		return 2;
	return 0;
}
