/* Follows the perf map and the jitdumps of the processes that have one pid, and copies them.
 *
 * The files are found in each process's own root and under its own pid, so containers are no
 * obstacle. Only a plain file that belongs to the process's owner is taken as its map.
 * Threads: one at a time, which may block.
 */
#pragma once

#include "base/vec.h"
#include "capture/track/workers/jit_copy.h"
#include "capture/track/workers/mapped_file.h"

/** A jitdump that a process has mapped. It is one block of memory. */
struct dump_sighting {
	struct sighting where;
	struct binary_id id; /* its path is path */
	char path[];
};

struct dump_sightings {
	VEC_FIELDS(struct dump_sighting *);
};

static inline void dump_sightings_deinit(struct dump_sightings *sightings)
{
	vec_for_each (sighting, sightings)
		free(*sighting);
	vec_deinit(sightings);
}

struct watched_dump {
	struct jit_copy copy;
	uint64_t serial, mapped_ns; /* of its last sighting */
	bool listed;
};

struct jit_watch {
	/* The caller sets these before a look. */
	struct mount_guard *guard;
	uint32_t pid;
	int piece_fd;	  /* borrowed; see jit_watch_restart() */
	uint64_t born_ns; /* of the pid's present life, as far as the tasks know */
	bool noted;	  /* a process with the pid has mapped code since the last look */
	struct dump_sightings sightings; /* the look takes them */

	bool attached, has_ended;
	int process_fd, tmp_fd;
	uint32_t uid;
	struct jit_writer writer;
	struct jit_copy map;
	VEC(struct watched_dump) dumps;
};

void jit_watch_init(struct jit_watch *watch, struct mount_guard *guard, uint32_t pid);
void jit_watch_deinit(struct jit_watch *watch);

/** Has all be copied again, since piece_fd is now another recording's. It does not block. */
void jit_watch_restart(struct jit_watch *watch);

enum jit_look {
	LOOK_QUICK,    /* asks whether the process lives only if a file has changed */
	LOOK_THOROUGH, /* always asks */
	LOOK_LAST,     /* for this recording */
};

/** Finds new files, and copies what all have gained. */
PC_CHECKED struct pc_error *jit_watch_look(struct jit_watch *watch, enum jit_look look);

static inline bool jit_watch_has_files(const struct jit_watch *watch)
{
	return watch->map.fd >= 0 || watch->dumps.count;
}

/** Whether a copy has reached JIT_COPY_LIMIT. */
bool jit_watch_is_cut(const struct jit_watch *watch);
