/* What passes between the model and the workers: readings of /proc, and places of files.
 * Threads: one at a time for each value. */
#pragma once

#include "base/arena.h"
#include "perfdata/sideband.h"
#include "perfdata/write/synth.h"
#include "sys/proc.h"

#define KSYMBOL_TYPE_BPF 1

/** Where a file was seen. */
struct sighting {
	uint32_t pid;
	uint32_t parent_pid; /* likely to see the same files, and to live longer */
	uint64_t start, end;
	uint64_t mapped_ns; /* 0 unless the mapping's own record has just come */
};

struct sideband_vec {
	VEC_FIELDS(struct sideband);
};

/** One process as /proc showed it. Each part was true at some moment of the reading. */
struct snapshot {
	uint32_t pid, parent_pid;
	uint32_t uid;		   /* SAMPLE_NO_ID unless it was asked for */
	uint64_t start_ns, end_ns; /* it was read between these */
	uint64_t born_ns;	   /* on the same clock, to a hundredth of a second */
	bool kernel_thread;
	bool leader_exited;		/* its other threads may run on */
	bool omits_maps;		/* it has some, which were not asked for */
	bool unanswered;		/* it stands in for a reading that has not come */
	bool used;			/* the model has taken from it all that it can */
	struct proc_thread_vec threads; /* the leader is first; none if the process had gone */
	struct sideband_vec
		maps; /* by address, without times; none if it had exited or hides them */
	bool *fixed;  /* by maps: it is of a file that cannot be unloaded; NULL if that is not known
		       */
	struct arena paths;
	struct buf encoded; /* see snapshot_encode() */
};

static inline bool snapshot_shows_program(const struct snapshot *snapshot)
{
	return snapshot->maps.count || snapshot->omits_maps;
}

void snapshot_destroy(struct snapshot *snapshot);
PC_DEFINE_SCOPED(snapshot)

/** Fills encoded with records that describe all of it from time 0. That is how most snapshots are
 * used, and it is work that the threads which take them can do side by side. */
PC_CHECKED struct pc_error *snapshot_encode(
	struct snapshot *snapshot, const struct synth_source *source);

/** The position of the first mapping that ends above address, or their count. */
size_t snapshot_find_mapping(const struct snapshot *snapshot, uint64_t address);

/** A fork that describes a thread afresh. A leader then has no mappings, and the name of parent_pid
 * if there is one. Any other thread has its leader's name. */
struct sideband made_up_fork(uint32_t pid, uint32_t tid, uint32_t parent_pid, uint64_t time);

/** The same, but the thread takes no name from anyone. */
struct sideband made_up_nameless_fork(uint32_t pid, uint32_t tid, uint64_t time);

/** Borrows name. */
struct sideband made_up_comm(uint32_t pid, uint32_t tid, const char *name, uint64_t time);
