/* The sink that writes a capture to files: a directory, one file, a stream, or a series of pieces.
 *
 *   store_create() -> plan_create(), with store_sink() last -> capture_run() -> store_finish()
 *
 * Threads: the main one; the sink's hooks run where capture/sink.h says.
 */
#pragma once

#include "capture/sink.h"
#include "capture/store/piece_finisher.h"
#include "perfdata/timeline.h"

/** If enabled, a recording goes on in a new piece at SIGUSR2, and at each limit that is not 0. */
struct rotation_options {
	bool enabled;
	uint64_t interval_ns, bytes;
};

struct store_options {
	const char *path; /* "-" is standard output */
	char *const *command_line;
	struct piece_finisher_options finished;
	bool keep_binaries; /* in the cache */
	uint64_t max_bytes;
	struct rotation_options rotation;
	bool overwrite;	     /* as in the request */
	uint64_t history_ns; /* with overwrite: how far back samples can be named */
};

struct store;

/** Refuses an output that cannot be written as asked, and changes nothing on disk. Copies options,
 * and borrows what they point to. */
PC_CHECKED struct pc_error *store_create(const struct store_options *options, struct store **ret);

/** A recording whose workload never started is removed. */
void store_destroy(struct store *store);
PC_DEFINE_SCOPED(store)

struct sink *store_sink(struct store *store);

struct store_summary {
	struct output_name name; /* of the last piece */
	uint64_t pieces;	 /* 0 if the workload never started */
	uint64_t bytes;		 /* of records, in all pieces */
	struct timeline_counts counts;
	bool full; /* max_bytes stopped the capture */
};

/** Gives the last piece its final form, also after a capture that failed. */
PC_CHECKED struct pc_error *store_finish(struct store *store, struct store_summary *ret);
