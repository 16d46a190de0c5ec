/* The threads that read /proc for the model. Each finishes its own results, build ids and encoding
 * included, so that little is left for the one thread that takes them.
 *
 * Threads: one at a time.
 */
#pragma once

#include "capture/track/scope.h"
#include "capture/track/workers/kernel_maps.h"
#include "capture/track/workers/mount_guard.h"

struct proc_readers_options {
	struct mount_guard *guard;
	unsigned width; /* the threads that read at once */
	enum tracked_maps maps;
	bool owners;
	uint64_t file_patience_ns; /* for a build id, or for links */
	struct synth_source source;
	int wake_fd; /* an eventfd that is written when results should be taken without delay */
};

enum reading_kind { READING_LISTING, READING_SNAPSHOT, READING_OWNER, READING_KERNEL };

/** A result. Only the fields of its kind are set. */
struct reading {
	enum reading_kind kind;
	uint32_t pid;
	struct pc_error *error;	   /* for lack of memory or descriptors */
	struct u32_vec pids;	   /* of all processes */
	struct snapshot *snapshot; /* may be taken over */
	uint32_t uid;		   /* SAMPLE_NO_ID if the process had gone */
	uint64_t start_ns;
	struct sideband_vec records; /* of the kernel; good until it is asked for again */
};

struct proc_readers;

PC_CHECKED struct pc_error *proc_readers_create(
	const struct proc_readers_options *options, struct proc_readers **ret);

/** As job_queue_stop(). */
PC_CHECKED bool proc_readers_stop(struct proc_readers *readers);
void proc_readers_destroy(struct proc_readers *readers);

/** READING_KERNEL gives what has come since the last, and is not asked for twice at once. */
PC_CHECKED struct pc_error *proc_readers_ask(
	struct proc_readers *readers, enum reading_kind kind, uint32_t pid, bool urgent);

/** From now on, snapshots tell which mappings are fixed. Only a check has use for that. */
void proc_readers_find_fixed(struct proc_readers *readers);

/** Reads the kernel's code on this thread, unless a reader is at it. See kernel_maps_read(). */
PC_CHECKED struct pc_error *proc_readers_read_kernel(
	struct proc_readers *readers, struct sideband_vec *out);

/** Drops the readings that are not urgent and have not begun. */
void proc_readers_cancel(struct proc_readers *readers);

/** Whether more results can be expected soon. Readings that hang do not count. */
bool proc_readers_are_busy(struct proc_readers *readers, uint64_t now_ns);

typedef struct pc_error *reading_fn(void *context, struct reading *reading);

/** Hands over the results that have come, in that order. Gives the first error of a reading or of
 * take. Never waits. */
PC_CHECKED struct pc_error *proc_readers_take(
	struct proc_readers *readers, reading_fn *take, void *context);
