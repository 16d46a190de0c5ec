/* Keeps our threads out of FUSE mounts that do not answer, and remembers the files that this cost.
 *
 * A thread whose request a FUSE server has read and never answers cannot even be killed, and its
 * process then never ends. So a child process tries each such file first. Other file systems that
 * hang can be left to the job queue, since they let go of a thread that is killed.
 * Threads: any, all at once, except for destroying.
 */
#pragma once

#include "base/notes.h"
#include "sys/machine.h"

struct mount_guard;

PC_CHECKED struct pc_error *mount_guard_create(
	const struct sys_roots *roots, struct mount_guard **ret);
void mount_guard_destroy(struct mount_guard *guard);
const struct sys_roots *mount_guard_roots(const struct mount_guard *guard);

/** Gives a descriptor or -1. It may also be called in a child process. */
typedef int guarded_open_fn(const void *context);

/** Calls open_file, unless path, as pid sees it, lies on a FUSE mount on which that takes more than
 * a second. Then it gives -1. */
int mount_guard_open(struct mount_guard *guard, uint32_t pid, const char *path,
	guarded_open_fn *open_file, const void *context);

/** The test that mount_guard_open() makes, for a caller that opens the file in its own way. */
bool mount_guard_allows(struct mount_guard *guard, uint32_t pid, const char *path,
	guarded_open_fn *open_file, const void *context);

/** Whether path lies on a mount that has lately given no answer. */
bool mount_guard_is_silent(struct mount_guard *guard, uint32_t pid, const char *path);

/** Notes that a job was stuck on this file. */
void mount_guard_blame(struct mount_guard *guard, const char *path);

/** Tells of the first file that did not answer, if there was one. */
void mount_guard_tell(struct mount_guard *guard, const struct notes *notes);
