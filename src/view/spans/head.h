/* What a report of spans covers, and what it cannot vouch for. Threads: any.
 *
 * The doubts are worded as left out of the figures. A view that counts some of them after all, as
 * unfinished sleeps, clears those in its own copy of the period.
 */
#pragma once

#include "base/jsonw.h"
#include "spans/consumer.h"

struct stack_names;

/** What there is to say beside the rows. Only the period is required. */
struct span_head {
	const struct span_period *period;
	const struct span_source *source;
	const struct span_table *table;	 /* for whether it ran out of room */
	const struct stack_names *names; /* for why frames lack names; name the stacks first */
	const char *notes;		 /* the command's own lines, each with its newline */
};

/** "in 2.01 s", or "in interval 3, from 2.00 s to 3.00 s". */
void span_put_period(struct buf *out, const struct span_period *period);

/** A line for each kind of doubt, then the notes, each after the prefix. There may be none. */
void span_put_doubts(struct buf *out, const struct span_head *head, const char *prefix);

/** The keys from_ns, to_ns, duration_ns, elapsed_ns, interval (only in one), lost, gap_ns,
 * unpaired, unpaired_by_cause, dropped_stacks and notes. */
void span_json_head(struct jsonw *json, const struct span_head *head);
