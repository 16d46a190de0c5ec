/* Where an export goes. A file appears whole or not at all. Threads: one at a time. */
#pragma once

#include <sys/types.h>

#include "base/buf.h"
#include "base/staged_file.h"

struct outfile {
	struct buf buf;	  /* writers append here, and call outfile_spill() now and then */
	int fd;		  /* borrowed from file */
	const char *name; /* for errors */
	struct staged_file
		file; /* without a temporary name for standard output, a pipe or a device */
};

#define OUTFILE_INIT ((struct outfile){ .fd = -1, .file = STAGED_FILE_INIT })

/** path is borrowed; "-" is standard output. mode is for a new file, before the umask. */
PC_CHECKED struct pc_error *outfile_open(struct outfile *output, const char *path, mode_t mode);

PC_CHECKED static inline struct pc_error *outfile_spill(struct outfile *output)
{
	return buf_spill(&output->buf, output->fd, output->name);
}

/** Writes what is left, and puts the file in its place. */
PC_CHECKED struct pc_error *outfile_finish(struct outfile *output);

/** Removes a file that was not finished. */
void outfile_deinit(struct outfile *output);
