/* A file that is written under a temporary name and then renamed, so that its final name holds
 * either what it held before or the whole new file, whenever the process fails or is killed.
 *
 * Nothing is synced, so a crash of the machine can still leave the file short. The caller chooses
 * the temporary name, since it alone knows how to find one that a killed process left.
 * Threads: one at a time for each file.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/** Start with STAGED_FILE_INIT. */
struct staged_file {
	int fd; /* to write to, and to read back */
	int folder_fd;
	char *temporary; /* NULL once there is nothing to remove */
	const char *label;
};

#define STAGED_FILE_INIT ((struct staged_file){ .fd = -1 })

/** Creates temporary, which must not exist, so no link is followed. It is relative to folder_fd,
 * which may be AT_FDCWD. Borrows folder_fd, and label, which is what errors call the file. */
PC_CHECKED struct pc_error *staged_file_create(struct staged_file *file, int folder_fd,
	const char *temporary, mode_t mode, const char *label);

/** Closes the file, and renames it to name in folder_fd, in place of whatever has that name. */
PC_CHECKED struct pc_error *staged_file_publish(
	struct staged_file *file, int folder_fd, const char *name);

/* For a caller that renames in a way of its own: close, rename, and then keep. */

/** A network file system may tell only now that a write failed. */
PC_CHECKED struct pc_error *staged_file_close(struct staged_file *file);
void staged_file_keep(struct staged_file *file);

/** Removes a file that was neither published nor kept. */
void staged_file_deinit(struct staged_file *file);
