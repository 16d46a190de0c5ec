/* The way for one thread to wake another out of poll(). Threads: any may send; one clears. */
#pragma once

#include <sys/eventfd.h>

#include "base/error.h"

PC_CHECKED static inline struct pc_error *wakeup_open(int *ret_fd)
{
	*ret_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return *ret_fd < 0 ? pc_error_os(errno, PC_NO_REMEDY, "cannot make an eventfd") : NULL;
}

static inline void wakeup_send(int fd)
{
	eventfd_write(fd, 1);
}

static inline void wakeup_clear(int fd)
{
	eventfd_t count;
	eventfd_read(fd, &count);
}
