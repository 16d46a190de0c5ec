/* The sink that writes a capture to files: a directory, one file, a stream, or a series of pieces.
 *
 *   store_create() -> store_prepare() -> capture_run(), with store_sink() last -> store_finish()
 *
 * Threads: the main one; the sink's hooks run where capture/sink.h says.
 */
#pragma once

#include "capture/sink.h"
#include "capture/store/shelf.h"
#include "perfdata/timeline.h"

/** If enabled, a recording goes on in a new piece at SIGUSR2, and at each limit that is not 0. */
struct rotation_options {
	bool enabled;
	uint64_t interval_ns, bytes;
};

struct store_options {
	const char *path; /* "-" is standard output */
	char *const *command_line;
	struct shelf_options finished;
	bool aggregated; /* a stage puts the number of samples in each one's weight */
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

/** Adds what the store needs to a request, which then borrows from the store. */
void store_prepare(const struct store *store, struct capture_request *request);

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
