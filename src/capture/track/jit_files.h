/* The perf maps and jitdumps of processes that generate code, held open until they are saved.
 *
 * They are found in each process's own root and under its own pid, so containers are no obstacle.
 * Only a plain file that belongs to the process's owner is taken. A zeroed set is empty.
 * Threads: one at a time.
 */
#pragma once

#include "base/vec.h"
#include "capture/track/mapped_file.h"
#include "tasks/tasks.h"

/** The most descriptors that are held. Past it, the process that ended first is dropped. */
#define JIT_DESCRIPTOR_LIMIT 128

/** Of a longer file, this much is saved. */
#define JIT_FILE_LIMIT (1ULL << 30)

struct jit_files {
	VEC(struct jit_file) files;
};

/** A process has mapped anonymous code, or its jitdump. Other objects are ignored. */
PC_CHECKED struct pc_error *jit_files_note(struct jit_files *jit, const struct sys_roots *roots,
	const struct object *object, const struct sighting *where);

/** Looks for maps that have appeared, and notes how far each has been written by now. */
PC_CHECKED struct pc_error *jit_files_poll(struct jit_files *jit, const struct sys_roots *roots);

/** Copies the files into folder, which is made if there are any. Lets go of those whose processes
 * had ended at the save before. */
PC_CHECKED struct pc_error *jit_files_save(
	struct jit_files *jit, const struct sys_roots *roots, const char *folder);

void jit_files_deinit(struct jit_files *jit);
