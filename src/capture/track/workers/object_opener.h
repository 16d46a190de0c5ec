/* Opens the very file of an object for whoever needs it during the run: from what the saver holds,
 * through its process, or from the cache. Threads: any, except for stopping and destroying. */
#pragma once

#include "capture/track/workers/binary_saver.h"

struct object_opener;

/** Borrows guard and saver. */
PC_CHECKED struct pc_error *object_opener_create(
	struct mount_guard *guard, struct binary_saver *saver, struct object_opener **ret);

/** As job_queue_stop(). */
PC_CHECKED bool object_opener_stop(struct object_opener *opener);
void object_opener_destroy(struct object_opener *opener);

/** See tracker_open_object(). */
PC_CHECKED struct pc_error *object_opener_open(
	struct object_opener *opener, const struct object *object, int *ret_fd);
