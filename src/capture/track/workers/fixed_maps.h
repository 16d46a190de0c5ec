/* Finds the mappings of a snapshot that are fixed: those of files that the process cannot unload.
 *
 * They are the program, the libraries that were linked with -z nodelete, and all that these are
 * linked to. Threads: any, all at once, except for stopping and destroying.
 */
#pragma once

#include "capture/track/snapshot.h"
#include "capture/track/workers/mount_guard.h"

struct fixed_maps;

/** A file is given up once its reading has slept for patience_ns. Borrows guard. */
PC_CHECKED struct pc_error *fixed_maps_create(
	struct mount_guard *guard, unsigned width, uint64_t patience_ns, struct fixed_maps **ret);

/** As job_queue_stop(). */
PC_CHECKED bool fixed_maps_stop(struct fixed_maps *finder);
void fixed_maps_destroy(struct fixed_maps *finder);

/** Sets the snapshot's fixed, once it has its build ids. What is linked only through a file that
 * cannot be read does not count as fixed, and while one file hangs no other is read. */
PC_CHECKED struct pc_error *fixed_maps_find(struct fixed_maps *finder, struct snapshot *snapshot);
