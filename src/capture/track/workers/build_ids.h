/* Gives the files in snapshots their build ids, each read once for all the processes that share it.
 *
 * Threads: any, all at once, except for stopping and destroying.
 */
#pragma once

#include "capture/track/snapshot.h"
#include "capture/track/workers/mount_guard.h"

struct build_ids;

/** A file is given up once its reading has slept for patience_ns. Borrows guard. */
PC_CHECKED struct pc_error *build_ids_create(
	struct mount_guard *guard, unsigned width, uint64_t patience_ns, struct build_ids **ret);

/** As job_queue_stop(). */
PC_CHECKED bool build_ids_stop(struct build_ids *ids);
void build_ids_destroy(struct build_ids *ids);

/** A file that cannot be read stays known by its inode. So do all on a device while one hangs. */
PC_CHECKED struct pc_error *build_ids_fill(struct build_ids *ids, struct snapshot *snapshot);

/** Forgets what was read, since an inode's number may soon be another file's. It also does so by
 * itself, every few seconds. */
void build_ids_forget(struct build_ids *ids);
