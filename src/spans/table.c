/* An index by hash over rows that are cut, with their histograms' cells, from one block.
 *
 * The block is used from its start on. New keys are taken only while a third of it is left, which
 * is then for the histograms of the rows that there are, and for the overflow row. Cells that a
 * histogram has outgrown wait in a list for their size, and go to the next one that grows so far.
 */
#include "spans/table.h"

#include <math.h>

#include "base/hash.h"
#include "base/vec.h"
#include "spans/slowest.h"

#define LEAST_BYTES ((size_t)64 << 10)
#define MOST_BYTES ((size_t)16 << 30)

enum { FIRST_SLOTS = 64 };

struct entry {
	struct length_histogram histogram;
	struct span_row row;
};

/** Rows are referred to by their distance from the block's start in these units, plus 1. */
#define UNIT _Alignof(struct entry)
#define LEAST_ENTRY_BYTES (sizeof(struct entry) + (sizeof(uint64_t) << LENGTH_LEAST_ORDER))

struct spare_cells {
	struct spare_cells *next;
};

struct span_table {
	uint32_t *slots; /* 0 marks a free one; the overflow row has none */
	size_t slot_mask;
	char *block;
	struct slowest slowest;

	size_t used_bytes, block_bytes;
	uint32_t *rows; /* in the order of their coming */
	size_t row_count;
	struct entry *overflow;
	struct spare_cells *spares[LENGTH_MOST_ORDER + 1];
};

struct pc_error *span_table_create(size_t max_bytes, unsigned slowest, struct span_table **ret)
{
	PC_SCOPED(span_table) struct span_table *table = calloc(1, sizeof(*table));
	PC_TRY_ALLOC(table);
	max_bytes = PC_MIN(PC_MAX(max_bytes, LEAST_BYTES), MOST_BYTES);
	size_t most_rows = max_bytes / 3 * 2 / LEAST_ENTRY_BYTES + 2;
	size_t most_slots = pc_ceil_pow2(2 * most_rows);
	table->block_bytes = max_bytes - (most_rows + most_slots) * sizeof(uint32_t);
	PC_TRY_ALLOC(table->slots = reallocarray(NULL, most_slots, sizeof(*table->slots)));
	PC_TRY_ALLOC(table->rows = reallocarray(NULL, most_rows, sizeof(*table->rows)));
	PC_TRY_ALLOC(table->block = malloc(table->block_bytes));
	PC_TRY_ALLOC(slowest_init(&table->slowest, PC_MIN(slowest, SPAN_SLOWEST_LIMIT)));
	span_table_clear(table);
	*ret = PC_MOVE(table);
	return NULL;
}

void span_table_destroy(struct span_table *table)
{
	if (!table)
		return;
	slowest_deinit(&table->slowest);
	free(table->block);
	free(table->rows);
	free(table->slots);
	free(table);
}

void span_table_clear(struct span_table *table)
{
	memset(table->slots, 0, FIRST_SLOTS * sizeof(*table->slots));
	memset(table->spares, 0, sizeof(table->spares));
	table->slot_mask = FIRST_SLOTS - 1;
	table->used_bytes = table->row_count = 0;
	table->overflow = NULL;
	slowest_clear(&table->slowest);
}

static inline struct entry *entry_at(const struct span_table *table, uint32_t place)
{
	return (struct entry *)(table->block + (place - 1) * UNIT);
}

static const struct length_histogram *histogram_of(const struct span_row *row)
{
	return &PC_CONTAINER_OF(row, struct entry, row)->histogram;
}

static PC_ALWAYS_INLINE bool is_same_key(const struct span_key *a, const struct span_key *b)
{
	return a->words[0] == b->words[0] && a->words[1] == b->words[1] &&
		a->words[2] == b->words[2] && a->words[3] == b->words[3];
}

/** The slot of a key, or else the free one that it would get. */
static PC_ALWAYS_INLINE uint32_t *find_slot(
	const struct span_table *table, const struct span_key *key)
{
	/* The products do not wait for each other, as those of hash_combine() would. */
	size_t at = hash_u64(key->words[0] + key->words[1] * 0xff51afd7ed558ccdULL +
		key->words[2] * 0xc4ceb9fe1a85ec53ULL + key->words[3] * 0xd6e8feb86659fd93ULL);
	for (;; at++) {
		uint32_t *slot = &table->slots[at & table->slot_mask];
		if (!*slot || PC_LIKELY(is_same_key(&entry_at(table, *slot)->row.key, key)))
			return slot;
	}
}

static void grow_index(struct span_table *table)
{
	table->slot_mask = table->slot_mask * 2 + 1;
	memset(table->slots, 0, (table->slot_mask + 1) * sizeof(*table->slots));
	for (size_t at = 0; at < table->row_count; at++) {
		const struct span_row *row = span_table_row(table, at);
		if (!row->is_overflow)
			*find_slot(table, &row->key) = table->rows[at];
	}
}

static void grow_histogram(
	struct span_table *table, struct length_histogram *histogram, unsigned order)
{
	size_t bytes = sizeof(uint64_t) << order;
	void *cells = table->spares[order];
	if (cells) {
		table->spares[order] = table->spares[order]->next;
	} else if (table->used_bytes + bytes + LEAST_ENTRY_BYTES <= table->block_bytes) {
		/* That has left room for the overflow row. */
		cells = table->block + table->used_bytes;
		table->used_bytes += bytes;
	} else {
		return;
	}
	const struct length_histogram old = *histogram;
	length_histogram_move(histogram, cells, order);
	/* The smallest cells come with their rows. */
	if (old.order > LENGTH_LEAST_ORDER)
		table->spares[old.order] =
			memcpy(old.cells, &(struct spare_cells){ table->spares[old.order] },
				sizeof(struct spare_cells));
}

static struct entry *add_entry(struct span_table *table)
{
	uint32_t place = (uint32_t)(table->used_bytes / UNIT + 1);
	struct entry *entry = entry_at(table, place);
	table->rows[table->row_count++] = place;
	table->used_bytes += LEAST_ENTRY_BYTES;
	*entry = (struct entry){ .row.min_ns = UINT64_MAX };
	length_histogram_move(&entry->histogram, (uint64_t *)(entry + 1), LENGTH_LEAST_ORDER);
	return entry;
}

static struct entry *overflow_entry(struct span_table *table)
{
	if (!table->overflow) {
		table->overflow = add_entry(table);
		table->overflow->row.is_overflow = true;
	}
	return table->overflow;
}

static struct entry *add_key(struct span_table *table, const struct span_key *key)
{
	if (table->used_bytes >= table->block_bytes / 3 * 2)
		return overflow_entry(table);
	if (2 * table->row_count > table->slot_mask)
		grow_index(table);
	struct entry *entry = add_entry(table);
	entry->row.key = *key;
	*find_slot(table, key) = table->rows[table->row_count - 1];
	return entry;
}

static struct entry *entry_for(struct span_table *table, const struct span_key *key)
{
	uint32_t place = *find_slot(table, key);
	return PC_LIKELY(place) ? entry_at(table, place) : add_key(table, key);
}

static __attribute__((noinline)) void add_bucket(
	struct span_table *table, struct entry *entry, unsigned number, uint64_t count)
{
	if (length_histogram_is_crowded(&entry->histogram))
		grow_histogram(table, &entry->histogram, entry->histogram.order + 1U);
	entry->row.is_coarse |= !length_histogram_add(&entry->histogram, number, count);
}

static PC_ALWAYS_INLINE void count_in_bucket(
	struct span_table *table, struct entry *entry, unsigned number, uint64_t count)
{
	uint64_t *cell = length_histogram_cell(&entry->histogram, number);
	if (PC_LIKELY(*cell))
		*cell += count;
	else
		add_bucket(table, entry, number, count);
}

/** Call it before the span is counted. */
static void offer_longest(struct span_row *row, const struct span *span)
{
	if (row->count && span_compare_slowness(span, &row->longest) >= 0)
		return;
	row->longest = *span;
	row->max_ns = span_length(span);
}

/* Only the times of a damaged recording can reach the largest total. */
static PC_ALWAYS_INLINE void add_sums(struct span_row *row, uint64_t ns, __uint128_t squares)
{
	/* The squares add up to no more than the square of the total. */
	row->sum_of_squares += squares;
	if (PC_UNLIKELY(__builtin_add_overflow(row->total_ns, ns, &row->total_ns)))
		row->total_ns = UINT64_MAX;
}

static PC_ALWAYS_INLINE void count_span(
	struct span_table *table, struct entry *entry, uint64_t ns, bool is_error)
{
	entry->row.count++;
	entry->row.errors += is_error;
	add_sums(&entry->row, ns, (__uint128_t)ns * ns);
	count_in_bucket(table, entry, length_bucket_number(ns), 1);
}

static __attribute__((noinline)) void add_any_span(struct span_table *table,
	const struct span_key *key, const struct span *span, bool is_error)
{
	struct entry *entry = entry_for(table, key);
	uint64_t ns = span_length(span);
	offer_longest(&entry->row, span);
	entry->row.min_ns = PC_MIN(entry->row.min_ns, ns);
	if (ns >= table->slowest.least_ns)
		slowest_offer(&table->slowest, key, span);
	count_span(table, entry, ns, is_error);
}

/* Most spans have a known key and set no record. That path makes no call that returns to it. */
void span_table_add(struct span_table *table, const struct span_key *key, const struct span *span,
	bool is_error)
{
	uint32_t place = *find_slot(table, key);
	if (PC_LIKELY(place)) {
		struct entry *entry = entry_at(table, place);
		uint64_t ns = span_length(span);
		if (PC_LIKELY(ns >= entry->row.min_ns && ns < entry->row.max_ns &&
			    ns < table->slowest.least_ns)) {
			count_span(table, entry, ns, is_error);
			return;
		}
	}
	add_any_span(table, key, span, is_error);
}

void span_table_absorb_row(struct span_table *table, const struct span_key *key,
	const struct span_table *other, const struct span_row *row)
{
	struct entry *entry = row->is_overflow ? overflow_entry(table) : entry_for(table, key);
	struct span_row *sum = &entry->row;
	offer_longest(sum, &row->longest);
	sum->min_ns = PC_MIN(sum->min_ns, row->min_ns);
	sum->count += row->count;
	sum->errors += row->errors;
	sum->is_coarse |= row->is_coarse;
	add_sums(sum, row->total_ns, row->sum_of_squares);

	const struct length_histogram *histogram = histogram_of(row);
	if (entry->histogram.order < histogram->order)
		grow_histogram(table, &entry->histogram, histogram->order);
	for (size_t at = 0; at < 1U << histogram->order; at++) {
		uint64_t cell = histogram->cells[at];
		if (cell)
			count_in_bucket(
				table, entry, length_cell_number(cell), length_cell_count(cell));
	}
}

void span_table_absorb(struct span_table *table, const struct span_table *other)
{
	for (size_t at = 0; at < other->row_count; at++) {
		const struct span_row *row = span_table_row(other, at);
		span_table_absorb_row(table, &row->key, other, row);
	}
	vec_for_each (slow, &other->slowest)
		if (span_length(&slow->span) >= table->slowest.least_ns)
			slowest_offer(&table->slowest, &slow->key, &slow->span);
}

bool span_table_is_filling(const struct span_table *table)
{
	return table->used_bytes >= table->block_bytes / 3;
}

size_t span_table_bytes_to_merge(const struct span_table *table)
{
	/* A merged histogram has under 3 cells for each that was used, and leaves as many spare
	 * ones behind. All that must fit in two thirds of the block. */
	return 10 * table->used_bytes;
}

size_t span_table_count(const struct span_table *table)
{
	return table->row_count;
}

const struct span_row *span_table_row(const struct span_table *table, size_t index)
{
	return &entry_at(table, table->rows[index])->row;
}

const struct span_row *span_table_find(const struct span_table *table, const struct span_key *key)
{
	uint32_t place = *find_slot(table, key);
	return place ? &entry_at(table, place)->row : NULL;
}

uint64_t span_table_percentile(
	const struct span_table *table, const struct span_row *row, double share)
{
	/* A share such as 0.07 is a little more in binary, which must not cost a whole rank. */
	double rank = ceil(share * (double)row->count * (1 - 0x1p-50));
	if (rank >= (double)row->count)
		return row->max_ns;
	if (rank <= 1)
		return row->min_ns;
	uint64_t ns = length_histogram_at_rank(histogram_of(row), (uint64_t)rank);
	return PC_MIN(PC_MAX(ns, row->min_ns), row->max_ns);
}

size_t span_table_buckets(const struct span_table *table, const struct span_row *row,
	struct length_bucket ret[LENGTH_BUCKETS])
{
	return length_histogram_read(histogram_of(row), ret);
}

double span_row_deviation(const struct span_row *row)
{
	if (row->count < 2)
		return 0;
	/* The whole part of the mean is taken out in integers, where nothing cancels. */
	uint64_t mean = span_row_mean(row), rest = row->total_ns % row->count;
	__uint128_t squares =
		row->sum_of_squares - (__uint128_t)mean * row->total_ns - (__uint128_t)mean * rest;
	double spread = (double)squares - (double)rest * (double)rest / (double)row->count;
	return sqrt(fmax(spread, 0) / (double)(row->count - 1));
}

const struct slow_span *span_table_slowest(struct span_table *table, size_t *ret_count)
{
	slowest_sort(&table->slowest);
	*ret_count = table->slowest.count;
	return table->slowest.items;
}
