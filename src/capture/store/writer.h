/* A lane's end of the file sink: walks each batch, and writes it straight from the ring.
 *
 * Threads: its lane's, unless a function says otherwise.
 */
#pragma once

#include "capture/sink.h"
#include "capture/store/piece.h"

/** What all lanes have in common. They write to it only if a size was limited, once a batch. */
struct writer_rules {
	struct capture *capture;
	int compression;
	uint64_t max_bytes;    /* the capture stops there; 0: never */
	uint64_t switch_bytes; /* the conductor is woken when a piece has as many; 0: never */

	/* Gauges. */
	uint64_t total_bytes, piece_bytes;
	bool full;	     /* max_bytes has cost a record */
	uint64_t horizon_ns; /* older samples are dropped, as they could not be named */
};

/** Counts bytes against the limits. Threads: any. */
void writer_rules_count_bytes(struct writer_rules *rules, uint64_t bytes);

struct writer;

/** Borrows all three. */
PC_CHECKED struct pc_error *writer_create(
	struct writer_rules *rules, struct lane *lane, struct piece *piece, struct writer **ret);
void writer_destroy(struct writer *writer);
PC_DEFINE_SCOPED(writer)

/** The records are in their files when it returns, unless the lane lets their writing be deferred.
 */
PC_CHECKED struct pc_error *writer_take(struct writer *writer, struct batch batch);
PC_CHECKED struct pc_error *writer_flush(struct writer *writer);

/** Lets the tracker forget what lies beyond the horizon, though a quiet ring still has it. */
void writer_age(struct writer *writer);

/** In a stream: says how far the lane has come, and has it ticked again soon. */
PC_CHECKED struct pc_error *writer_mark(struct writer *writer, uint64_t now_ns);

/** Goes on in another piece. */
PC_CHECKED struct pc_error *writer_move(struct writer *writer, struct piece *piece);
