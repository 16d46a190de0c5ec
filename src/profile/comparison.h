/* One event of two profiles, row by row: what changed, and whether sampling can explain it.
 *
 * Threads: immutable once made. It borrows the pairing.
 */
#pragma once

#include "base/parallel.h"
#include "profile/histogram.h"
#include "profile/pairing.h"

/** A change counts as real beyond this many standard deviations: 1 in 370 is chance even so. */
#define CHANGE_SIGMAS 3

struct change {
	struct weight weights[SIDE_COUNT];
	double noise; /* in periods: the largest difference that is put down to sampling */
};

static inline double change_delta(const struct change *change)
{
	return (double)change->weights[AFTER].period - (double)change->weights[BEFORE].period;
}

static inline bool change_is_real(const struct change *change)
{
	return __builtin_fabs(change_delta(change)) > change->noise;
}

/** Weighs two counts of an event. totals gives each side's usual period, for a count of 0. */
struct change change_between(
	struct weight before, struct weight after, const struct change *totals);

struct comparison_options {
	struct sort_order order;
	uint32_t events[SIDE_COUNT];
	bool children;
	const struct sample_filter *filter; /* NULL, or its dsos and symbols choose the rows */
	struct thread_pool *pool;
};

struct comparison_row {
	struct change change;
	const char *cells; /* for each sort key in turn, a terminated text */
};

struct comparison {
	const struct pairing *pairing;
	struct sort_order order; /* fitted to AFTER */
	uint32_t events[SIDE_COUNT];
	const struct profile_event *event; /* that of AFTER */
	struct change total;
	bool is_narrowed; /* a filter chose the rows; the total is still that of all */
	VEC(struct comparison_row) rows; /* real changes first; the largest first */
	struct intern keys;
};

/** What stands above the cells of the key at this position. */
static inline const char *comparison_title(const struct comparison *comparison, unsigned position)
{
	return sort_key_title(
		comparison->pairing->profiles[AFTER], comparison->order.keys[position]);
}

/** Finds in AFTER the event that measures what this one of BEFORE does, or gives PROFILE_NONE. */
uint32_t pairing_find_event(const struct pairing *pairing, uint32_t before);

/** Fills in a zeroed comparison. */
PC_CHECKED struct pc_error *comparison_make(const struct pairing *pairing,
	const struct comparison_options *options, struct comparison *comparison);
void comparison_deinit(struct comparison *comparison);
