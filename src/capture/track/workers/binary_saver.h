/* Gets the binaries of sampled processes into the cache, by jobs.
 *
 * A file is opened as soon as it is mapped, since its process may be gone by the time that we hear
 * of a sample, and is copied only if one comes. Only stopping and the last two functions
 * ever wait.
 * Threads: any, except for stopping and destroying.
 */
#pragma once

#include "base/clock.h"
#include "capture/track/workers/mapped_file.h"
#include "tasks/tasks.h"

/** The most files that are held open at once. */
#define BINARY_SAVER_DESCRIPTOR_LIMIT 48

/** An opening that has slept for this long is stuck: a little more than the mount guard allows. */
#define OPENING_PATIENCE_NS (1200 * NS_PER_MS)

struct binary_saver_options {
	struct mount_guard *guard;
	bool copies; /* without this, it only opens files early, for binary_saver_recall() */
	const struct notes *notes;
};

struct binary_saver;

PC_CHECKED struct pc_error *binary_saver_create(
	const struct binary_saver_options *options, struct binary_saver **ret);

/** As job_queue_stop(). The objects that it was given are among what its jobs use. */
PC_CHECKED bool binary_saver_stop(struct binary_saver *saver);
void binary_saver_destroy(struct binary_saver *saver);

/** A process has this mapped. keep tells that it was sampled. */
PC_CHECKED struct pc_error *binary_saver_note(struct binary_saver *saver,
	const struct object *object, const struct sighting *where, uint64_t now_ns, bool keep);

/** Has the symbols of the kernel and of its present modules kept. */
void binary_saver_keep_kernel(struct binary_saver *saver);

/** Has files closed that nobody has asked for in a while, so that none pins a mount or disk space,
 * and has those that were mapped lately looked at once more. */
void binary_saver_expire(struct binary_saver *saver, uint64_t now_ns);

/** Where the object was last seen mapped, and a new descriptor of it if one is held; else -1. */
int binary_saver_recall(
	struct binary_saver *saver, const struct object *object, struct sighting *ret);

/** Waits until the files that were noted are open. */
void binary_saver_await_opening(struct binary_saver *saver);

/** Waits for the copies too, and says so if they were large. */
void binary_saver_finish(struct binary_saver *saver);
