/* The pieces of one capture: opens each, moves the lanes on to it, and makes it stand alone.
 *
 * Most captures have one piece. Threads: the conductor's, unless a function says otherwise.
 */
#pragma once

#include "capture/store/store.h"
#include "capture/store/writer.h"

/** The store sets the first group; the rest starts as zero. */
struct series {
	const struct store_options *options;
	const struct output *output;
	struct piece_finisher *finisher;
	const struct sink *sink;

	const struct capture_setup *setup;
	struct writer_rules rules;
	struct piece *piece;
	struct piece *next;	  /* during a switch, and after one that failed */
	struct piece *side_piece; /* where the tracker's records go, if anywhere; the tracker's */
	struct tracker_lane *history; /* with overwrite: keeps the past alive in the tracker */
	bool published;		      /* piece has the output's name */
	uint64_t finished_pieces, finished_bytes;

	/* What each piece starts with. */
	struct perf_header header;
	struct timeline_start start;
	struct topology *topology, *ever;
	bool paused;
	struct arena arena;
};

/** Opens the first piece. It takes the output's name at once, if that displaces nothing. */
PC_CHECKED struct pc_error *series_begin(struct series *series, const struct capture_setup *setup);

/** Gives the current piece the output's name, if it is to have it. */
PC_CHECKED struct pc_error *series_publish(struct series *series);

/** Appends an entry to the timeline, and keeps the header true. */
PC_CHECKED struct pc_error *series_note(struct series *series, const struct timeline_entry *entry);

/** Stores records from the tracker. Threads: as the tracker calls. */
PC_CHECKED struct pc_error *series_write_side(struct series *series, int cpu, struct batch batch);

/** With overwrite: lets the tracker forget what is older than the history. */
void series_age(struct series *series, uint64_t now_ns);

/** Finishes the piece under a dated name, and goes on in a new one. */
PC_CHECKED struct pc_error *series_switch(struct series *series);

/** With overwrite: writes what the rings hold into the last piece, with its names. */
PC_CHECKED struct pc_error *series_dump_last(struct series *series);

/** Lets go of the tracker, at the end of the capture. */
PC_CHECKED struct pc_error *series_end(struct series *series);

/** Hands the current piece to the finisher. */
PC_CHECKED struct pc_error *series_finish_piece(struct series *series, bool dated);

/** Removes the current piece. */
void series_discard(struct series *series);
void series_deinit(struct series *series);
