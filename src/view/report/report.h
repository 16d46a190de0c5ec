/* What `percore report` prints: a head that accounts for the time, then a table for each event.
 *
 * Threads: the caller's; the work is spread over options->pool.
 */
#pragma once

#include "base/jsonw.h"
#include "base/parallel.h"
#include "profile/call_tree.h"

enum chain_style { CHAINS_GRAPH, CHAINS_FRACTAL, CHAINS_FLAT, CHAINS_FOLDED, CHAINS_NONE };
enum chain_order { CHAINS_BY_DEFAULT, CHAINS_CALLER_FIRST, CHAINS_CALLEE_FIRST };
enum chain_value { CHAINS_PERCENT, CHAINS_PERIOD, CHAINS_COUNT };

struct chain_options {
	enum chain_style style;
	enum chain_order order;
	enum chain_value value;
	double min_percent;
	unsigned limit; /* the most branches or chains under a row; 0: all */
};

enum report_grouping { GROUP_AS_RECORDED, GROUP_NEVER, GROUP_ALWAYS };

struct report_options {
	struct sort_order order;
	struct chain_options chains;
	enum report_grouping grouping;
	const struct sample_filter *row_filter; /* NULL, or its dsos and symbols choose the rows */
	const char *separator;			/* between unpadded columns, or NULL */
	struct zoom zoom;
	double percent_limit;
	unsigned row_limit;  /* the most rows of a table; 0: all */
	unsigned line_limit; /* if not 0, so many shared cache lines stand in for the tables */
	struct thread_pool *pool;
	bool children;	    /* where the event has call chains */
	bool summary;	    /* the head lists the hottest functions */
	bool relative;	    /* shares are of what the filters keep */
	bool show_outcomes; /* of branches or accesses: mispredictions, cycles, contention... */
	bool by_latency;    /* where there is one, it orders the rows and weighs the call trees */
	bool show_samples, show_period, hierarchy, quiet, color;
};

/* Each writes to fd as it goes. */
PC_CHECKED struct pc_error *report_write_text(
	const struct profile *profile, const struct report_options *options, int fd);
PC_CHECKED struct pc_error *report_write_json(
	const struct profile *profile, const struct report_options *options, int fd);

/* The tables alone, after what out holds: as text, and as the member "events" of an open object.
 * What they leave in out is still to be written. */
PC_CHECKED struct pc_error *report_put_tables(const struct profile *profile,
	const struct report_options *options, struct buf *out, int fd);
PC_CHECKED struct pc_error *report_put_json_tables(const struct profile *profile,
	const struct report_options *options, struct jsonw *json, int fd);

/** Appends the counts of records by type, and of samples by event. */
PC_CHECKED struct pc_error *report_put_stats(
	const struct input *input, struct thread_pool *pool, struct buf *out);
