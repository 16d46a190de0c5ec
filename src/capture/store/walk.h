/* All that a recording reads of each record: its header, and a sample's pid.
 *
 * A walk counts samples, tells the tracker who was sampled and what sideband there is, and sorts
 * records by the file that they go to. Threads: its lane's.
 */
#pragma once

#include <sys/uio.h>

#include "capture/sink.h"
#include "perfdata/sample.h"

#define WALK_RUN_LIMIT 256
#define WALK_SIDEBAND_BYTES (56 << 10) /* one more record may follow these */

struct walk {
	struct lane *lane;
	struct sample_layout layout; /* every event starts its samples as the first does */
	bool several_events;

	/* What walk_batch() found. The caller empties them. */
	struct iovec runs[WALK_RUN_LIMIT]; /* for the file of samples; they borrow from the batch */
	size_t run_count;
	struct buf sideband;
};

/** Allocates all that the walk will need. Call walk_deinit() even if it fails. */
PC_CHECKED struct pc_error *walk_init(struct walk *walk, struct lane *lane);
void walk_deinit(struct walk *walk);

static inline bool walk_is_full(const struct walk *walk)
{
	return walk->run_count == WALK_RUN_LIMIT || walk->sideband.size >= WALK_SIDEBAND_BYTES;
}

/** Walks until the batch ends or the walk is full, and gives the bytes that it passed. */
size_t walk_batch(struct walk *walk, struct batch batch);

/** Counts the samples of a batch as filtered, instead. */
void walk_drop(struct walk *walk, struct batch batch);

/** The bytes at the start of a batch, which is in time order, up to its first sample from time_ns
 * on. */
size_t walk_size_before(const struct walk *walk, struct batch batch, uint64_t time_ns);
