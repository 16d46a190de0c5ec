/* Opens the very file that a process has mapped, whatever has become of its path. Threads: any. */
#pragma once

#include "symbols/binary.h"
#include "sys/machine.h"

/** Where a file was seen. */
struct sighting {
	uint32_t pid;
	uint32_t parent_pid; /* likely to see the same files, and to live longer */
	uint64_t start, end;
};

/** A descriptor of a regular file that has id's build id, or else its inode; -1 if there is none.
 * No FIFO or device is opened on the way. */
int mapped_file_open(
	const struct sys_roots *roots, const struct sighting *where, const struct binary_id *id);
