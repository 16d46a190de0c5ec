/* One process as /proc showed it, in the form of records that have no time yet. Threads: any. */
#pragma once

#include "perfdata/sideband.h"
#include "sys/proc.h"

struct sideband_vec {
	VEC_FIELDS(struct sideband);
};

struct snapshot {
	uint32_t pid, parent_pid;
	uint64_t start_ns, end_ns; /* it was read between these */
	uint64_t born_ns;	   /* on the same clock, to a hundredth of a second */
	bool kernel_thread;
	struct proc_thread_vec threads; /* the leader is first; none if the process had gone */
	struct sideband_vec maps;	/* none if it had exited, or hides them from us */
	struct arena paths;
};

struct snapshot_vec {
	VEC_FIELDS(struct snapshot *);
};

/** Fails only without memory or descriptors. data: mappings that are not executable too. */
PC_CHECKED struct pc_error *snapshot_take(
	const struct sys_roots *roots, uint32_t pid, bool data, struct snapshot **ret);

void snapshot_destroy(struct snapshot *snapshot);
PC_DEFINE_SCOPED(snapshot)

/** A fork that describes a thread afresh: it has no name and, if it is a leader, no mappings. */
struct sideband made_up_fork(uint32_t pid, uint32_t tid, uint32_t parent_pid, uint64_t time);

/** Borrows name. */
struct sideband made_up_comm(uint32_t pid, uint32_t tid, const char *name, uint64_t time);
