/* Gets the binaries of sampled processes into the cache, on a thread of its own.
 *
 * A file is opened as soon as it is mapped, since its process may be gone by the time that we hear
 * of a sample, and is copied only if one comes. Threads: any.
 */
#pragma once

#include "capture/track/mapped_file.h"
#include "tasks/tasks.h"

/** The most files that are held open at once. */
#define KEEPER_DESCRIPTOR_LIMIT 48

struct keeper_options {
	struct sys_roots roots;
	bool copies; /* without this, it only opens files early, for keeper_open() */
	const struct notes *notes;
};

struct keeper;

PC_CHECKED struct pc_error *keeper_create(
	const struct keeper_options *options, struct keeper **ret);

/** Drops the copies that have not begun. */
void keeper_destroy(struct keeper *keeper);

/** A process has just mapped this. */
PC_CHECKED struct pc_error *keeper_hold(struct keeper *keeper, const struct object *object,
	const struct sighting *where, uint64_t now_ns);

/** A sampled process has this mapped. */
PC_CHECKED struct pc_error *keeper_keep(struct keeper *keeper, const struct object *object,
	const struct sighting *where, uint64_t now_ns);

/** Has the symbols of the kernel and of its present modules kept. */
void keeper_keep_kernel(struct keeper *keeper);

/** Closes files that nobody has asked for in a while, so that none pins a mount or disk space. */
void keeper_expire(struct keeper *keeper, uint64_t now_ns);

/** Waits for the copies, and ends the thread. */
void keeper_finish(struct keeper *keeper);

/** See tracker_open_object(). */
PC_CHECKED struct pc_error *keeper_open(
	struct keeper *keeper, const struct object *object, int *ret_fd);
