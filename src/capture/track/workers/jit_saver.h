/* The perf maps and jitdumps of processes that generate code, held open until they are saved.
 *
 * They are found in each process's own root and under its own pid, so containers are no obstacle.
 * Only a plain file that belongs to the process's owner is taken. Jobs do all that touches a file.
 * Threads: any, except for stopping and destroying. Only saving and stopping ever wait.
 */
#pragma once

#include "capture/track/workers/mapped_file.h"
#include "tasks/tasks.h"

/** The most descriptors that are held. Past it, the oldest of an ended process is dropped. */
#define JIT_DESCRIPTOR_LIMIT 128

/** Of a longer file, this much is saved. */
#define JIT_FILE_LIMIT (1ULL << 30)

struct jit_saver;

PC_CHECKED struct pc_error *jit_saver_create(struct mount_guard *guard, struct jit_saver **ret);

/** As job_queue_stop(). */
PC_CHECKED bool jit_saver_stop(struct jit_saver *jit);
void jit_saver_destroy(struct jit_saver *jit);

/** A process has mapped anonymous code, or its jitdump. Other objects are ignored. */
PC_CHECKED struct pc_error *jit_saver_note(
	struct jit_saver *jit, const struct object *object, const struct sighting *where);

/** Has each file looked for, or its length noted. Tells whether there is any. */
bool jit_saver_poll(struct jit_saver *jit);

/** Copies the files into folder, which is made if there are any. Lets go of those whose processes
 * had ended at the save before. One thread at a time. */
PC_CHECKED struct pc_error *jit_saver_save(struct jit_saver *jit, const char *folder);
