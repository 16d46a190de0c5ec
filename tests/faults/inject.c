/* Makes percore's own system calls and allocations fail, in a build that only tests use.
 *
 * The linker sends each call here (--wrap), which also works under a sanitizer. A site is a
 * function together with the calls that led to it.
 *
 *   FAULT_LOG=FILE       appends "FUNCTION SITE" for each call
 *   FAULT_AT=NAME        a site, or a function: its calls fail, from the first on
 *   FAULT_AFTER=N        after so many have been let through
 *   FAULT_ERRNO=N        with this error, in place of a likely one
 *   FAULT_KILL=1         with SIGKILL instead. A write is torn first.
 *   FAULT_STUCK=N        the first N forked children sleep for ever, as on an inherited lock
 */
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lane_calls.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { SITE_DEPTH = 6, TORN_BYTES = 13 };

static struct {
	const char *at;
	long after, stuck;
	int error, log_fd;
	bool kill;
	pid_t pid;
} fault;

extern const char __executable_start[], __etext[];

static long number_in(const char *variable)
{
	const char *text = getenv(variable);
	return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void read_settings(void)
{
	const char *log = getenv("FAULT_LOG");
	fault.log_fd = log ? open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
	fault.at = getenv("FAULT_AT");
	fault.after = number_in("FAULT_AFTER");
	fault.error = (int)number_in("FAULT_ERRNO");
	fault.kill = number_in("FAULT_KILL");
	fault.stuck = number_in("FAULT_STUCK");
	fault.pid = getpid();
}

static uint64_t this_site(void)
{
	void *frames[SITE_DEPTH + 2];
	uint64_t site = 0;
	for (int i = backtrace(frames, SITE_DEPTH + 2) - 1; i >= 0; i--) {
		const char *address = frames[i];
		if (address >= __executable_start && address < __etext)
			site = site * 1000003 + (uint64_t)(address - __executable_start);
	}
	return site;
}

/* A forked child, before its exec, is left alone. */
__attribute__((noinline)) static bool is_chosen(const char *function)
{
	if (getpid() != fault.pid)
		return false;
	log_if_on_lane(function);
	if (!fault.at && fault.log_fd < 0)
		return false;
	char site[20];
	snprintf(site, sizeof(site), "%llx", (unsigned long long)this_site());
	if (fault.log_fd >= 0)
		dprintf(fault.log_fd, "%s %s\n", function, site);
	return fault.at && (strcmp(fault.at, site) == 0 || strcmp(fault.at, function) == 0) &&
		__atomic_fetch_sub(&fault.after, 1, __ATOMIC_RELAXED) <= 0;
}

static int strike(int likely_error)
{
	if (fault.kill)
		kill(fault.pid, SIGKILL);
	return errno = fault.error ?: likely_error;
}

#define WRAP(type, name, failure, likely_error, parameters, arguments) \
	type __real_##name parameters;                                 \
	type __wrap_##name parameters                                  \
	{                                                              \
		if (!is_chosen(#name))                                 \
			return __real_##name arguments;                \
		strike(likely_error);                                  \
		return failure;                                        \
	}

/* clang-format off */
WRAP(void *, malloc, NULL, ENOMEM, (size_t size), (size))
WRAP(void *, calloc, NULL, ENOMEM, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, ENOMEM, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, ENOMEM, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, ENOMEM, (const char *text), (text))
WRAP(char *, strndup, NULL, ENOMEM, (const char *text, size_t size), (text, size))
WRAP(void *, mmap64, MAP_FAILED, ENOMEM,
	(void *at, size_t size, int rights, int flags, int fd, off_t offset),
	(at, size, rights, flags, fd, offset))
WRAP(int, pthread_create, errno, EAGAIN,
	(pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *context),
	(thread, attr, run, context))
WRAP(int, pipe2, -1, EMFILE, (int *fds, int flags), (fds, flags))
WRAP(int, socketpair, -1, EMFILE, (int domain, int type, int protocol, int *fds),
	(domain, type, protocol, fds))
WRAP(int, eventfd, -1, EMFILE, (unsigned value, int flags), (value, flags))
WRAP(int, epoll_create1, -1, EMFILE, (int flags), (flags))
WRAP(int, signalfd, -1, EMFILE, (int fd, const sigset_t *mask, int flags), (fd, mask, flags))
WRAP(int, mkdirat, -1, ENOSPC, (int folder, const char *name, mode_t mode), (folder, name, mode))
WRAP(int, unlinkat, -1, EIO, (int folder, const char *name, int flags), (folder, name, flags))
WRAP(int, renameat, -1, EIO, (int from, const char *old, int to, const char *name),
	(from, old, to, name))
WRAP(int, renameat2, -1, EIO, (int from, const char *old, int to, const char *name, unsigned flags),
	(from, old, to, name, flags))
WRAP(int, ftruncate64, -1, EIO, (int fd, off_t size), (fd, size))
WRAP(ssize_t, pread64, -1, EIO, (int fd, void *bytes, size_t size, off_t offset),
	(fd, bytes, size, offset))
/* clang-format on */

pid_t __real_fork(void);
pid_t __wrap_fork(void)
{
	if (is_chosen("fork")) {
		strike(EAGAIN);
		return -1;
	}
	bool stuck = __atomic_fetch_sub(&fault.stuck, 1, __ATOMIC_RELAXED) > 0;
	pid_t child = __real_fork();
	if (!child && stuck)
		for (;;)
			pause();
	return child;
}

int __real_openat64(int folder, const char *path, int flags, ...);
int __wrap_openat64(int folder, const char *path, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	mode_t mode =
		(flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	if (!is_chosen("openat64"))
		return __real_openat64(folder, path, flags, mode);
	strike(ENFILE);
	return -1;
}

/* Its arguments are words in registers, as many as the kernel takes. A futex needs no resources. */
long __real_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	if (number == SYS_futex || !is_chosen("syscall"))
		return __real_syscall(number, a, b, c, d, e, f);
	strike(ENOMEM);
	return -1;
}

ssize_t __real_write(int fd, const void *bytes, size_t size);
ssize_t __real_writev(int fd, const struct iovec *runs, int count);

/* After a failed writev(), the write() that retries it must fail too. */
static _Thread_local int broken_fd = -1;

static bool is_file(int fd)
{
	struct stat status;
	return fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
}

static ssize_t write_half(int fd, const void *bytes, size_t size)
{
	ssize_t written = __real_write(fd, bytes, size > 2 * TORN_BYTES ? size / 2 | 1 : 0);
	strike(ENOSPC);
	broken_fd = fd;
	return written > 0 ? written : -1;
}

ssize_t __wrap_write(int fd, const void *bytes, size_t size)
{
	if (fd == broken_fd) {
		broken_fd = -1;
		strike(ENOSPC);
		return -1;
	}
	if (!is_file(fd) || !is_chosen("write"))
		return __real_write(fd, bytes, size);
	return write_half(fd, bytes, size);
}

ssize_t __wrap_writev(int fd, const struct iovec *runs, int count)
{
	if (!is_file(fd) || !is_chosen("writev"))
		return __real_writev(fd, runs, count);
	return write_half(fd, runs[0].iov_base, runs[0].iov_len);
}
