/* The processes that wait to be read from /proc, shared out one at a time. Threads: any. */
#pragma once

#include "capture/track/snapshot.h"

struct sweep_options {
	struct sys_roots roots;
	bool data_maps;
	unsigned width;	  /* the most threads that read at once */
	unsigned helpers; /* threads of the sweep's own */
	void (*emptied)(void *context);
	void *context;
};

struct sweep;

PC_CHECKED struct pc_error *sweep_create(const struct sweep_options *options, struct sweep **ret);
void sweep_destroy(struct sweep *sweep);

/** Queues processes. The last goes first. One thread at a time. */
PC_CHECKED struct pc_error *sweep_add(struct sweep *sweep, const uint32_t *pids, size_t count);

/** Drops all that waits. */
void sweep_cancel(struct sweep *sweep);

/** Reads one process. False if there is none, or if enough threads are at it. */
bool sweep_step(struct sweep *sweep);

/** Whether any process waits, or is being read. Takes no lock. */
bool sweep_is_busy(const struct sweep *sweep);

/** Appends the snapshots taken since the last call, which the caller then owns. *ret_done tells
 * that no more will come. Errors: the first that any reader met. */
PC_CHECKED struct pc_error *sweep_collect(
	struct sweep *sweep, struct snapshot_vec *out, bool *ret_done);
