/* A period's groups, judged and merged into the rows that a report shows. Threads: one at a time.
 */
#pragma once

#include "spans/blocked/ledger.h"

/** The threads of one name that waited in one place, or that ended waits from one place. */
struct party {
	struct party_key key; /* with the ids of the lowest thread; its group is the row's number */
	struct party_sums sums;
	uint32_t thread_count; /* 0 if it is no thread, or if there was no room to tell */
};

struct parties {
	const struct party *items; /* the largest total first */
	size_t count;
};

struct blocked_row {
	struct cause cause;
	struct thread_name program; /* as in struct group_key */
	enum idleness idleness;	    /* of its largest group */
	uint64_t largest_ns;
	uint64_t partial, partial_ns;
	struct parties waiters, wakers;
};

struct ranking {
	/** The first word of a key is the number of a row. */
	struct span_table *shown, *idle;
	VEC(struct blocked_row) rows;
	struct slowest_chains slowest; /* of the waits that are shown */
	uint64_t coarse_waits;	       /* as in the ledger */

	VEC(struct party) parties;
};

/** Fills in a zeroed ranking. With shows_idle, nothing is set apart. */
PC_CHECKED struct pc_error *ranking_make(
	struct ledger *ledger, bool shows_idle, struct ranking *ranking);
void ranking_deinit(struct ranking *ranking);

/** Appends raw bytes: the name of its cause, and where that is unknown, of its threads. */
void blocked_row_put_name(struct buf *out, const struct blocked_row *row);

/** The frames of a party that are worth showing: the first so many of key.clues->stack. */
uint32_t party_depth(const struct party_key *key);
