/* Counts spans by a key: exact counts and totals, a histogram for each row, and the slowest few.
 *
 * A table has a cap, allocates nothing once it is made, and touches its memory only as it fills.
 * Spans of keys that find no room go to one row of their own, so the sums stay exact.
 * Threads: one at a time for each table.
 */
#pragma once

#include "base/error.h"
#include "spans/span.h"

/** The most slowest spans that a table keeps. */
#define SPAN_SLOWEST_LIMIT 1000

/** What the words mean is up to the view. */
struct span_key {
	uint64_t words[4];
};

struct span_row {
	struct span_key key;
	bool is_overflow;	/* it has the spans whose keys found no room */
	uint64_t count, errors; /* errors are among the count */
	uint64_t total_ns, min_ns, max_ns;
	double sum_of_squares; /* of the lengths in ns */
	struct span longest;   /* the earliest of them, if several are as long */
};

struct slow_span {
	struct span_key key;
	struct span span;
};

struct span_table;

PC_CHECKED struct pc_error *span_table_create(
	size_t max_bytes, unsigned slowest, struct span_table **ret);
void span_table_destroy(struct span_table *table);
PC_DEFINE_SCOPED(span_table)

void span_table_add(struct span_table *table, const struct span_key *key, const struct span *span,
	bool is_error);

/** Adds all of other. The result does not depend on how spans were dealt to tables. */
void span_table_absorb(struct span_table *table, const struct span_table *other);

/** Empties it, in time that is in step with what it held. */
void span_table_clear(struct span_table *table);

/** Rows are in no fixed order, and are valid until the table changes. */
size_t span_table_count(const struct span_table *table);
const struct span_row *span_table_row(const struct span_table *table, size_t index);

/** NULL if there is none. */
const struct span_row *span_table_find(const struct span_table *table, const struct span_key *key);

/** The length that this share of a row's spans does not exceed, within 2%: 0.99 for p99. */
uint64_t span_table_percentile(
	const struct span_table *table, const struct span_row *row, double share);

/** The slowest spans, longest first. Valid until the table changes. */
const struct slow_span *span_table_slowest(struct span_table *table, size_t *ret_count);
