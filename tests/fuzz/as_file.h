/* The fuzzer's bytes as a file, for code that takes a path. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "base/file.h"

/** No binary lies under this folder, so with it as symfs an input cannot make us read one. */
#define EMPTY_SYMFS "/proc/self/fdinfo"

struct fuzz_file {
	int fd;
	int nowhere; /* for output */
	char path[32];
};

static inline struct fuzz_file fuzz_file_of(const uint8_t *bytes, size_t size)
{
	struct fuzz_file file = { memfd_create("input", MFD_CLOEXEC),
		open("/dev/null", O_WRONLY | O_CLOEXEC) };
	if (file.fd < 0 || file.nowhere < 0 ||
		pc_failed(file_write_all(file.fd, bytes, size, "input")))
		abort();
	snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
	return file;
}

static inline void fuzz_file_deinit(struct fuzz_file *file)
{
	pc_close(&file->fd);
	pc_close(&file->nowhere);
}
