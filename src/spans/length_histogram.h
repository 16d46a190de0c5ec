/* Counts lengths of time in log-linear buckets, and stores only the buckets that are in use.
 *
 * Lengths below 64 ns have a bucket each. From there on each power of two is split into 32, so the
 * middle of a bucket is within 1/64 of all that it holds.
 *
 * A histogram is a small hash table of cells. A cell is one word: the bucket's number plus 1 above
 * a count of 53 bits, which a hundred million spans a second would take years to fill. The owner
 * supplies the cells, so nothing here allocates. Threads: one at a time for each histogram.
 */
#pragma once

#include "base/macros.h"

enum {
	LENGTH_SPLIT_BITS = 5,
	LENGTH_BUCKETS = (64 - LENGTH_SPLIT_BITS + 1) << LENGTH_SPLIT_BITS,
	LENGTH_COUNT_BITS = 53,
	/* A histogram has 1 << order cells. The largest has room for every bucket. */
	LENGTH_LEAST_ORDER = 2,
	LENGTH_MOST_ORDER = 11,
};

struct length_histogram {
	uint64_t *cells; /* 0 is a free one, and one is always free */
	uint16_t used;
	uint8_t order;
};

struct length_bucket {
	uint64_t first_ns, last_ns; /* both are part of it */
	uint64_t count;
};

static inline unsigned length_bucket_number(uint64_t ns)
{
	unsigned shift =
		63U - LENGTH_SPLIT_BITS - (unsigned)__builtin_clzll(ns | 1U << LENGTH_SPLIT_BITS);
	return (shift << LENGTH_SPLIT_BITS) + (unsigned)(ns >> shift);
}

static inline unsigned length_cell_number(uint64_t cell)
{
	return (unsigned)(cell >> LENGTH_COUNT_BITS) - 1;
}

static inline uint64_t length_cell_count(uint64_t cell)
{
	return cell & ((1ULL << LENGTH_COUNT_BITS) - 1);
}

/** The cell of a bucket, or else the free one that it would get. To count, add to a used cell. */
static inline uint64_t *length_histogram_cell(
	const struct length_histogram *histogram, unsigned number)
{
	/* Steps of the golden ratio keep neighbouring buckets far apart. */
	uint32_t at = number * 0x9e3779b9U >> (32 - histogram->order);
	uint64_t *cells = histogram->cells;
	while (PC_UNLIKELY(length_cell_number(cells[at]) != number) && cells[at])
		at = (at + 1) & ((1U << histogram->order) - 1);
	return &cells[at];
}

/** Whether it should move to more cells before it gets another bucket. */
bool length_histogram_is_crowded(const struct length_histogram *histogram);

/** Moves a histogram, which may be a zeroed one, to 1 << order cells of any content. */
void length_histogram_move(struct length_histogram *histogram, uint64_t *cells, unsigned order);

/** False if there was no cell for the bucket. The count has then gone to the nearest other. */
bool length_histogram_add(struct length_histogram *histogram, unsigned number, uint64_t count);

/** Gives the buckets that are in use, shortest first, and their number. */
size_t length_histogram_read(
	const struct length_histogram *histogram, struct length_bucket ret[LENGTH_BUCKETS]);

/** The middle of the bucket that holds the length of this rank, where 1 is the shortest. */
uint64_t length_histogram_at_rank(const struct length_histogram *histogram, uint64_t rank);
