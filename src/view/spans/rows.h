/* A table's rows with their names, in an order that depends on nothing but the spans.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/buf.h"
#include "base/intern.h"
#include "spans/table.h"

/** The name of the row whose keys found no room. */
#define SPAN_OVERFLOW_NAME "[other]"

/** All but the last put the largest first. Ties go by total, name and key. */
enum span_order {
	SPAN_BY_TOTAL,
	SPAN_BY_COUNT,
	SPAN_BY_MEAN,
	SPAN_BY_P50,
	SPAN_BY_P99,
	SPAN_BY_MAX,
	SPAN_BY_ERRORS,
	SPAN_BY_NAME,
};

/** Appends the name of what is counted under a key, as raw bytes. span is one of those. */
typedef struct pc_error *span_name_fn(
	void *context, const struct span_key *key, const struct span *span, struct buf *out);

struct span_rows_options {
	span_name_fn *name; /* it is not asked about the overflow row */
	void *context;
	enum span_order order;
	bool merge_names;    /* rows of one name become one, with the least of their keys */
	unsigned kept_words; /* but only if so many of their keys' first words are equal */
};

struct named_row {
	const char *name; /* untrusted bytes */
	const struct span_row *row;
	uint64_t rank; /* the figure that it is sorted by */
};

struct span_rows {
	VEC_FIELDS(struct named_row);	/* the overflow row is the last */
	const struct span_table *table; /* whose rows they are: ask it for percentiles */

	struct span_table *merged;
	struct intern names;
};

/** Fills in zeroed rows, which are valid until the table changes. */
PC_CHECKED struct pc_error *span_rows_make(const struct span_table *table,
	const struct span_rows_options *options, struct span_rows *rows);
void span_rows_deinit(struct span_rows *rows);
