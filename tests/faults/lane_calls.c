/* Logs what lanes call. inject.c reports its own functions, and the others are wrapped here. */
#include "lane_calls.h"

#include <ctype.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { SITES = 8 };

extern const char __executable_start[], __etext[];

static int log_fd = -1;

__attribute__((constructor)) static void open_log(void)
{
	const char *path = getenv("LANE_LOG");
	if (path)
		log_fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
}

void log_if_on_lane(const char *function)
{
	char line[256] = "";
	if (log_fd < 0 || prctl(PR_GET_NAME, line) < 0 || strncmp(line, "percore/", 8) != 0 ||
		!isdigit(line[8]))
		return;
	int saved_errno = errno;
	size_t size = strlen(line);
	size += (size_t)snprintf(line + size, sizeof(line) - size, " %s", function);
	void *frames[SITES];
	for (int i = 0, count = backtrace(frames, SITES); i < count; i++) {
		const char *address = frames[i];
		if (address >= __executable_start && address < __etext)
			size += (size_t)snprintf(line + size, sizeof(line) - size, " %zx",
				(size_t)(address - __executable_start));
	}
	dprintf(log_fd, "%s\n", line);
	errno = saved_errno;
}

#define LOG(type, name, parameters, arguments)  \
	type __real_##name parameters;          \
	type __wrap_##name parameters           \
	{                                       \
		log_if_on_lane(#name);          \
		return __real_##name arguments; \
	}

/* clang-format off */
LOG(int, pthread_mutex_lock, (pthread_mutex_t *lock), (lock))
LOG(int, pthread_mutex_trylock, (pthread_mutex_t *lock), (lock))
LOG(int, pthread_rwlock_rdlock, (pthread_rwlock_t *lock), (lock))
LOG(int, pthread_rwlock_wrlock, (pthread_rwlock_t *lock), (lock))
LOG(int, pthread_spin_lock, (pthread_spinlock_t *lock), (lock))
LOG(int, sem_wait, (sem_t *semaphore), (semaphore))
LOG(void *, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
LOG(int, vasprintf, (char **text, const char *format, va_list arguments), (text, format, arguments))
/* clang-format on */

int __real_open64(const char *path, int flags, ...);
int __wrap_open64(const char *path, int flags, ...)
{
	va_list rest;
	va_start(rest, flags);
	mode_t mode =
		(flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
	va_end(rest);
	log_if_on_lane("open64");
	return __real_open64(path, flags, mode);
}
