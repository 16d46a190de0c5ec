/* The way for one thread to wake another out of poll(). Threads: any may ring; one answers. */
#pragma once

#include <sys/eventfd.h>

#include "base/error.h"

PC_CHECKED static inline struct pc_error *doorbell_open(int *ret_fd)
{
	*ret_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return *ret_fd < 0 ? pc_error_os(errno, PC_NO_REMEDY, "cannot make an eventfd") : NULL;
}

static inline void doorbell_ring(int fd)
{
	eventfd_write(fd, 1);
}

static inline void doorbell_answer(int fd)
{
	eventfd_t rings;
	eventfd_read(fd, &rings);
}
