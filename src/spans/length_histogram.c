/* The slow paths of a histogram of lengths: new buckets, growth and reading. */
#include "spans/length_histogram.h"

#include "base/vec.h"

static unsigned cell_count(const struct length_histogram *histogram)
{
	return histogram->cells ? 1U << histogram->order : 0;
}

bool length_histogram_is_crowded(const struct length_histogram *histogram)
{
	return histogram->order < LENGTH_MOST_ORDER &&
		histogram->used >= cell_count(histogram) / 4 * 3;
}

void length_histogram_move(struct length_histogram *histogram, uint64_t *cells, unsigned order)
{
	const struct length_histogram old = *histogram;
	histogram->cells = memset(cells, 0, sizeof(*cells) << order);
	histogram->order = (uint8_t)order;
	for (unsigned at = 0; at < cell_count(&old); at++)
		if (old.cells[at])
			*length_histogram_cell(histogram, length_cell_number(old.cells[at])) =
				old.cells[at];
}

static uint64_t *nearest_cell(const struct length_histogram *histogram, unsigned number)
{
	uint64_t *nearest = histogram->cells;
	int least = LENGTH_BUCKETS;
	for (unsigned at = 0; at < cell_count(histogram); at++) {
		uint64_t *cell = &histogram->cells[at];
		int distance = abs((int)length_cell_number(*cell) - (int)number);
		if (*cell && distance < least) {
			least = distance;
			nearest = cell;
		}
	}
	return nearest;
}

bool length_histogram_add(struct length_histogram *histogram, unsigned number, uint64_t count)
{
	uint64_t *cell = length_histogram_cell(histogram, number);
	if (!*cell && histogram->used + 1U == cell_count(histogram)) {
		*nearest_cell(histogram, number) += count;
		return false;
	}
	if (!*cell) {
		*cell = (uint64_t)(number + 1) << LENGTH_COUNT_BITS;
		histogram->used++;
	}
	*cell += count;
	return true;
}

static struct length_bucket bucket_of(uint64_t cell)
{
	unsigned number = length_cell_number(cell);
	unsigned shift = PC_MAX(number >> LENGTH_SPLIT_BITS, 1) - 1;
	uint64_t first_ns = (uint64_t)(number - (shift << LENGTH_SPLIT_BITS)) << shift;
	return (struct length_bucket){ first_ns, first_ns + ((1ULL << shift) - 1),
		length_cell_count(cell) };
}

static size_t sort_cells(const struct length_histogram *histogram, uint64_t ret[LENGTH_BUCKETS])
{
	size_t count = 0;
	for (unsigned at = 0; at < cell_count(histogram); at++)
		if (histogram->cells[at])
			ret[count++] = histogram->cells[at];
	qsort(ret, count, sizeof(*ret), compare_u64);
	return count;
}

size_t length_histogram_read(
	const struct length_histogram *histogram, struct length_bucket ret[LENGTH_BUCKETS])
{
	uint64_t cells[LENGTH_BUCKETS];
	size_t count = sort_cells(histogram, cells);
	for (size_t at = 0; at < count; at++)
		ret[at] = bucket_of(cells[at]);
	return count;
}

uint64_t length_histogram_at_rank(const struct length_histogram *histogram, uint64_t rank)
{
	uint64_t cells[LENGTH_BUCKETS];
	size_t count = sort_cells(histogram, cells), at = 0;
	if (!count)
		return 0;
	for (; at + 1 < count && rank > length_cell_count(cells[at]); at++)
		rank -= length_cell_count(cells[at]);
	struct length_bucket bucket = bucket_of(cells[at]);
	return bucket.first_ns + (bucket.last_ns - bucket.first_ns + 1) / 2;
}
