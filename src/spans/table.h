/* Counts spans by a key: exact counts and totals, a histogram for each row, and the slowest few.
 *
 * A table has a cap, allocates nothing once it is made, and touches its memory only as it fills.
 * Spans of keys that find no room go to one row of their own, so the sums stay exact.
 * Threads: one at a time for each table.
 */
#pragma once

#include "base/error.h"
#include "spans/length_histogram.h"
#include "spans/span.h"

/** The most slowest spans that a table keeps. */
#define SPAN_SLOWEST_LIMIT 1000

/** What the words mean is up to the view. */
struct span_key {
	uint64_t words[4];
};

static inline int span_key_compare(const struct span_key *a, const struct span_key *b)
{
	for (size_t at = 0; at < PC_COUNT(a->words); at++)
		if (a->words[at] != b->words[at])
			return PC_COMPARE(a->words[at], b->words[at]);
	return 0;
}

struct span_row {
	struct span_key key;
	bool is_overflow; /* it has the spans whose keys found no room */
	bool is_coarse;	  /* its histogram ran out of room, so percentiles may be further off */
	uint64_t count, errors; /* errors are among the count */
	uint64_t total_ns, min_ns, max_ns;
	__uint128_t sum_of_squares; /* of the lengths; void once the total stops at UINT64_MAX */
	struct span longest;	    /* the earliest of them, if several are as long */
};

static inline uint64_t span_row_mean(const struct span_row *row)
{
	return row->count ? row->total_ns / row->count : 0;
}

/** The standard deviation of its lengths, as estimated from a sample; 0 for a single span. */
double span_row_deviation(const struct span_row *row);

struct slow_span {
	struct span_key key;
	struct span span;
};

struct span_table;

/** max_bytes is raised to 64 KiB. A row takes some 350 bytes and 16 more for each bucket in use,
 * and new keys are taken until two thirds are full. The slowest spans come on top. */
PC_CHECKED struct pc_error *span_table_create(
	size_t max_bytes, unsigned slowest, struct span_table **ret);
void span_table_destroy(struct span_table *table);
PC_DEFINE_SCOPED(span_table)

void span_table_add(struct span_table *table, const struct span_key *key, const struct span *span,
	bool is_error);

/** Adds all of other. While there is room, the result does not depend on how spans were dealt to
 * tables. */
void span_table_absorb(struct span_table *table, const struct span_table *other);

/** Adds one row of another table under any key, without its slowest spans: for merging rows, or for
 * a sum of all. An overflow row stays one. */
void span_table_absorb_row(struct span_table *table, const struct span_key *key,
	const struct span_table *other, const struct span_row *row);

/** Whether it has used half of the room that it has for new keys: the time to hand it on. */
bool span_table_is_filling(const struct span_table *table);

/** A max_bytes that holds all its rows, however they are merged. */
size_t span_table_bytes_to_merge(const struct span_table *table);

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

/** Gives the buckets of a row that are in use, shortest first, and their number. */
size_t span_table_buckets(const struct span_table *table, const struct span_row *row,
	struct length_bucket ret[LENGTH_BUCKETS]);

/** The slowest spans, longest first. Valid until the table changes. */
const struct slow_span *span_table_slowest(struct span_table *table, size_t *ret_count);
