/* Keeps the longest few of any number of spans, whatever the order in which they come.
 *
 * It allocates nothing once it is made. Threads: one at a time.
 */
#pragma once

#include "spans/table.h"

struct slowest {
	struct slow_span *items; /* a heap whose root goes first, unless is_sorted */
	size_t count, capacity;
	uint64_t least_ns; /* a shorter span need not be offered */
	bool is_sorted;
};

/** Negative if a is longer than b, or is as long and began earlier. */
int span_compare_slowness(const struct span *a, const struct span *b);

/** False without memory. */
PC_CHECKED bool slowest_init(struct slowest *slowest, size_t capacity);
void slowest_deinit(struct slowest *slowest);

void slowest_offer(struct slowest *slowest, const struct span_key *key, const struct span *span);

/** Puts the longest first. */
void slowest_sort(struct slowest *slowest);
void slowest_clear(struct slowest *slowest);
