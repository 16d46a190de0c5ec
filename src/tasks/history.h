/* Tables from an id to all that it has been over time, which readers search without a lock.
 *
 * A zeroed table is empty. Nothing that a reader may be looking at is changed or freed: it is
 * replaced, and retired until every reader has moved on. Threads: one writer, any readers.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct object;

/** A thread or a process, from one change until the next. */
struct moment {
	uint64_t from;
	void *held;		  /* a reference: to a thread's name, or to a process's space */
	const struct object *jit; /* a reference: to the code of a process's life */
	const char *program;	  /* the path of the first file in that space, or NULL */
	uint64_t emptied;	  /* a process's last fork or exec */
	uint32_t pid;		  /* a thread's process, or a process's parent */
	uint32_t uid;
	uint32_t elder; /* see struct task; 0 if it is its own */
	bool exited, followed;
	bool is_born;	 /* that fork or exec was a real one */
	uint8_t runtime; /* an enum jit_runtime, by the files that the process has mapped */
};

struct retired {
	void *memory;
	size_t dropped; /* if it is a history: its first moments, whose references go with it */
	uint64_t since; /* UINT64_MAX until the next history_collect() */
};

struct history_table {
	struct history_index *index;
	bool shared; /* readers run beside the writer */
	void (*release)(void *context, const struct moment *moment);
	void *context;
	VEC(struct retired) retired;
};

/** The moment of id at a time, or NULL. Narrows [*from, *until) to where that answer holds. */
const struct moment *history_at(const struct history_table *table, uint32_t id, uint64_t time,
	uint64_t *from, uint64_t *until);

/** The last moment of id, or NULL. */
const struct moment *history_latest(const struct history_table *table, uint32_t id);

/** Appends a moment, no earlier than the last. Takes over its references, even on failure. */
PC_CHECKED struct pc_error *history_add(
	struct history_table *table, uint32_t id, struct moment moment);

/** Steps through the ids in no fixed order. *cursor starts at 0. */
bool history_next(const struct history_table *table, size_t *cursor, uint32_t *ret_id);

/** Drops the moments that had ended by horizon, and each id for which is_over holds. Frees what
 * was retired before horizon. What there is no memory to drop stays for the next time. */
void history_collect(struct history_table *table, uint64_t horizon, uint64_t now,
	bool (*is_over)(void *context, uint32_t id, const struct moment *latest), void *context);

void history_table_deinit(struct history_table *table);
