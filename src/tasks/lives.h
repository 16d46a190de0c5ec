/* Gives each life of a process that may generate code an object for that code, and keeps its
 * jit_life up to date. Threads: the writer of the tasks. */
#pragma once

#include "tasks/history.h"
#include "tasks/objects.h"

/* A moment's reference to its life. These accept NULL. */
static inline void life_hold(const struct object *life)
{
	if (life)
		object_count_mappings(life, 1);
}

static inline void life_release(const struct object *life)
{
	if (life)
		object_count_mappings(life, -1);
}

/** The pid has gone to another program or process. Accepts NULL. */
void life_end(const struct object *life, uint64_t time);

void life_note_exit(const struct object *life, const struct sideband *exit);

/** Gives the process a life's object once a mapping calls for one. */
PC_CHECKED struct pc_error *life_note_mapping(struct objects *objects, uint32_t pid,
	struct moment *process, const struct mapping *mapping);

/** For a moment that was copied from its parent's: replaces the parent's life with an heir. */
PC_CHECKED struct pc_error *life_fork(struct objects *objects, uint32_t pid, struct moment *child);

/** For a process without a life, which a later piece of a recording describes: gives it the one
 * that it had. parent may be NULL. */
PC_CHECKED struct pc_error *life_restate(struct objects *objects, uint32_t pid,
	struct moment *process, uint64_t born_ns, const struct object *parent);
