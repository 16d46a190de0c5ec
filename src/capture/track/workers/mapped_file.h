/* Opens the very file that a process has mapped, whatever has become of its path.
 * Threads: any that may block. */
#pragma once

#include "capture/track/snapshot.h"
#include "capture/track/workers/mount_guard.h"
#include "symbols/binary.h"

/** A descriptor of a regular file that has id's build id, or else its inode; -1 if there is none.
 * No FIFO or device is opened on the way. A sighting without addresses gives what is at the path
 * now.
 */
int mapped_file_open(
	struct mount_guard *guard, const struct sighting *where, const struct binary_id *id);

/** Whether fd is the program that the process runs now, which nobody can write to meanwhile. */
bool mapped_file_is_program(struct mount_guard *guard, uint32_t pid, int fd);
