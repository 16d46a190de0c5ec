/* Copies the perf maps and jitdumps of processes into the recording while they grow, so that they
 * outlive their processes, their containers and the recorder. Jobs do all that touches a file.
 * Threads: noting and polling are the tasks' writer's, and never wait. One other may turn. */
#pragma once

#include "base/notes.h"
#include "capture/track/workers/mapped_file.h"
#include "tasks/tasks.h"

/** The most processes that are followed at once, where there are descriptors enough. */
#define JIT_PROCESS_LIMIT 4096

struct jit_saver;

PC_CHECKED struct pc_error *jit_saver_create(
	struct mount_guard *guard, const struct notes *notes, struct jit_saver **ret);

/** As job_queue_stop(). */
PC_CHECKED bool jit_saver_stop(struct jit_saver *jit);
void jit_saver_destroy(struct jit_saver *jit);

/** A process has code that it may list, or has mapped a jitdump. */
PC_CHECKED struct pc_error *jit_saver_note(struct jit_saver *jit, const struct tasks *tasks,
	const struct object *object, const struct sighting *where);

/** Has the files looked for, and what they have gained copied. Tells whether any is followed. */
bool jit_saver_poll(struct jit_saver *jit, const struct tasks *tasks);

/** Completes the copies in the recording that it had, if any, and waits for that. Then it copies
 * all anew into the directory piece_fd, which is borrowed for the call; with -1, nowhere. */
PC_CHECKED struct pc_error *jit_saver_turn(struct jit_saver *jit, int piece_fd);
