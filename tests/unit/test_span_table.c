/* Tables of spans and their histograms, against sorted arrays. */
#include "support/check.h"

#include <math.h>

#include "base/vec.h"
#include "spans/table.h"

#define MIB ((size_t)1 << 20)

static struct span_table *create(size_t max_bytes, unsigned slowest)
{
	struct span_table *table;
	assert_ok(span_table_create(max_bytes, slowest, &table));
	return table;
}

static void add(struct span_table *table, uint64_t key, uint64_t from_ns, uint64_t ns)
{
	const struct span span = { from_ns, from_ns + ns };
	struct span_key words = { 0 };
	words.words[key % 4] = key / 4 + 1;
	span_table_add(table, &words, &span, ns % 3 == 0);
}

/** Below 2^bits, with each power of two as likely as any other. */
static uint64_t random_length(uint64_t *seed, unsigned bits)
{
	uint64_t shift = 64 - bits + random_next(seed) % bits;
	return random_next(seed) >> shift;
}

static void buckets_cover_every_length_once(void **state)
{
	uint64_t cells[1 << LENGTH_MOST_ORDER];
	struct length_histogram histogram = { 0 };
	struct length_bucket buckets[LENGTH_BUCKETS];
	length_histogram_move(&histogram, cells, LENGTH_MOST_ORDER);
	for (unsigned number = 0; number < LENGTH_BUCKETS; number++)
		assert_true(length_histogram_add(&histogram, number, (1ULL << 52) + number));
	assert_int_equal(length_histogram_read(&histogram, buckets), LENGTH_BUCKETS);
	for (unsigned number = 0; number < LENGTH_BUCKETS; number++) {
		const struct length_bucket *bucket = &buckets[number];
		assert_int_equal(bucket->first_ns, number ? bucket[-1].last_ns + 1 : 0);
		assert_int_equal(length_bucket_number(bucket->first_ns), number);
		assert_int_equal(length_bucket_number(bucket->last_ns), number);
		assert_int_equal(bucket->count, (1ULL << 52) + number);
	}
	assert_int_equal(buckets[LENGTH_BUCKETS - 1].last_ns, UINT64_MAX);
}

static void assert_figures(const struct span_table *table, struct u64_vec *lengths)
{
	const struct span_row *row = span_table_row(table, 0);
	uint64_t total = 0, errors = 0;
	double squares = 0;
	vec_sort(lengths, compare_u64);
	vec_for_each (ns, lengths) {
		total += *ns;
		errors += *ns % 3 == 0;
	}
	vec_for_each (ns, lengths)
		squares += pow((double)*ns - (double)total / (double)lengths->count, 2);
	assert_int_equal(row->count, lengths->count);
	assert_int_equal(row->total_ns, total);
	assert_int_equal(row->errors, errors);
	assert_int_equal(row->min_ns, lengths->items[0]);
	assert_int_equal(row->max_ns, lengths->items[lengths->count - 1]);
	double deviation = sqrt(squares / (double)PC_MAX(lengths->count - 1, 1));
	assert_true(fabs(span_row_deviation(row) - deviation) <= deviation * 1e-9);
	for (size_t percent = 1; percent <= 100; percent++) {
		uint64_t truth = lengths->items[(lengths->count * percent + 99) / 100 - 1];
		uint64_t answer = span_table_percentile(table, row, (double)percent / 100);
		assert_in_range(answer, truth - truth / 64, truth + truth / 64);
		assert_in_range(answer, row->min_ns, row->max_ns);
	}
}

static void figures_agree_with_a_sorted_array(void **state)
{
	PC_SCOPED(span_table) struct span_table *table = create(0, 0);
	for (uint64_t round = 1, seed = 1; round <= 120; round++) {
		PC_DEINIT(vec) struct u64_vec lengths = { 0 };
		size_t count = round % 4 ? round : 25 * round;
		span_table_clear(table);
		while (lengths.count < count) {
			uint64_t ns = random_length(&seed, 1 + round % 23);
			assert_true(vec_push(&lengths, ns << round % 29));
			add(table, 1, 0, ns << round % 29);
		}
		assert_figures(table, &lengths);
	}
}

static void assert_same_slowest(struct span_table *a, struct span_table *b)
{
	size_t count, other_count;
	const struct slow_span *ours = span_table_slowest(a, &count);
	const struct slow_span *theirs = span_table_slowest(b, &other_count);
	assert_int_equal(count, other_count);
	for (size_t at = 0; at < count; at++) {
		assert_int_equal(ours[at].span.from_ns, theirs[at].span.from_ns);
		assert_int_equal(span_key_compare(&ours[at].key, &theirs[at].key), 0);
	}
}

static void assert_same_rows(const struct span_table *a, const struct span_table *b)
{
	assert_int_equal(span_table_count(a), span_table_count(b));
	for (size_t at = 0; at < span_table_count(a); at++) {
		const struct span_row *ours = span_table_row(a, at);
		const struct span_row *theirs = span_table_find(b, &ours->key);
		struct length_bucket buckets[2][LENGTH_BUCKETS];
		assert_non_null(theirs);
		assert_int_equal(ours->count, theirs->count);
		assert_int_equal(ours->errors, theirs->errors);
		assert_int_equal(ours->total_ns, theirs->total_ns);
		assert_int_equal(ours->min_ns, theirs->min_ns);
		assert_int_equal(ours->max_ns, theirs->max_ns);
		assert_int_equal(ours->longest.from_ns, theirs->longest.from_ns);
		assert_true(ours->sum_of_squares == theirs->sum_of_squares);
		size_t count = span_table_buckets(a, ours, buckets[0]);
		assert_int_equal(span_table_buckets(b, theirs, buckets[1]), count);
		assert_memory_equal(buckets[0], buckets[1], count * sizeof(struct length_bucket));
	}
}

static void the_sum_does_not_depend_on_the_dealing(void **state)
{
	for (uint64_t round = 1, seed = 1; round <= 12; round++) {
		PC_SCOPED(span_table) struct span_table *whole = create(8 * MIB, 20);
		PC_SCOPED(span_table) struct span_table *sum = create(8 * MIB, 20);
		struct span_table *lanes[3];
		for (size_t lane = 0; lane < PC_COUNT(lanes); lane++)
			lanes[lane] = create(MIB / 8, 20);
		for (uint64_t time = 0; time < 10000; time++) {
			/* The first rounds have few lengths, and so many ties. */
			uint64_t ns = random_length(&seed, 3 * (unsigned)round);
			uint64_t key = random_length(&seed, (unsigned)round);
			struct span_table *lane = lanes[random_next(&seed) % PC_COUNT(lanes)];
			add(whole, key, time, ns);
			add(lane, key, time, ns);
			if (span_table_is_filling(lane)) {
				span_table_absorb(sum, lane);
				span_table_clear(lane);
			}
		}
		for (size_t lane = 0; lane < PC_COUNT(lanes); lane++) {
			span_table_absorb(sum, lanes[lane]);
			span_table_destroy(lanes[lane]);
		}
		assert_same_rows(whole, sum);
		assert_same_slowest(whole, sum);
	}
}

static void the_slowest_are_right_whenever_they_are_read(void **state)
{
	const unsigned sizes[] = { 0, 1, 2, 7, 100 };
	uint64_t seed = 1;
	for (size_t size = 0; size < PC_COUNT(sizes); size++) {
		PC_SCOPED(span_table) struct span_table *table = create(0, sizes[size]);
		PC_DEINIT(vec) struct u64_vec lengths = { 0 };
		for (uint64_t time = 0; time < 500; time++) {
			uint64_t ns = time / 8 + random_next(&seed) % 50;
			assert_true(vec_push(&lengths, ns));
			add(table, time % 5, time, ns);
			if (random_next(&seed) % 10)
				continue;
			size_t count;
			const struct slow_span *slowest = span_table_slowest(table, &count);
			vec_sort(&lengths, compare_u64);
			assert_int_equal(count, PC_MIN(sizes[size], lengths.count));
			for (size_t at = 0; at < count; at++)
				assert_int_equal(span_length(&slowest[at].span),
					lengths.items[lengths.count - 1 - at]);
		}
	}
}

struct census {
	uint64_t count, total_ns, overflow_rows, coarse_rows;
};

static struct census census_of(const struct span_table *table)
{
	struct census census = { 0 };
	for (size_t at = 0; at < span_table_count(table); at++) {
		const struct span_row *row = span_table_row(table, at);
		struct length_bucket buckets[LENGTH_BUCKETS];
		uint64_t in_buckets = 0;
		for (size_t left = span_table_buckets(table, row, buckets); left--;)
			in_buckets += buckets[left].count;
		assert_int_equal(in_buckets, row->count);
		census.count += row->count;
		census.total_ns += row->total_ns;
		census.overflow_rows += row->is_overflow;
		census.coarse_rows += row->is_coarse;
	}
	return census;
}

static void sums_stay_exact_in_a_full_table(void **state)
{
	for (uint64_t round = 0, seed = 1; round < 8; round++) {
		PC_SCOPED(span_table) struct span_table *table = create(60000 + 9999 * round, 3);
		PC_SCOPED(span_table) struct span_table *sum = create(0, 3);
		uint64_t total_ns = 0;
		for (uint64_t time = 0; time < 20000; time++) {
			uint64_t ns = random_length(&seed, 40);
			/* In odd rounds, histograms fill the table before the keys do. */
			add(table, random_next(&seed) % (round % 2 && time < 15000 ? 60 : 999),
				time, ns);
			total_ns += ns;
		}
		span_table_absorb(sum, table);
		const struct census both[] = { census_of(table), census_of(sum) };
		for (size_t at = 0; at < PC_COUNT(both); at++) {
			assert_int_equal(both[at].count, 20000);
			assert_int_equal(both[at].total_ns, total_ns);
			assert_int_equal(both[at].overflow_rows, 1);
			assert_int_not_equal(both[at].coarse_rows, 0);
		}
		assert_null(span_table_find(table, &(struct span_key){ 0 }));
		assert_same_slowest(table, sum);
	}
}

static void ten_thousand_rows_fit_in_eight_mebibytes(void **state)
{
	PC_SCOPED(span_table) struct span_table *table = create(8 * MIB, 0);
	for (uint64_t time = 0, seed = 1; time < 100000; time++)
		add(table, time % 10000, time, random_length(&seed, 30));
	struct census census = census_of(table);
	assert_int_equal(span_table_count(table), 10000);
	assert_int_equal(census.overflow_rows + census.coarse_rows, 0);
}

static void a_total_stops_at_its_largest_value(void **state)
{
	PC_SCOPED(span_table) struct span_table *table = create(0, 0);
	for (int round = 0; round < 3; round++)
		add(table, 1, 0, UINT64_MAX);
	const struct span_row *row = span_table_row(table, 0);
	assert_int_equal(row->total_ns, UINT64_MAX);
	assert_int_equal(span_table_percentile(table, row, 0.5), UINT64_MAX);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buckets_cover_every_length_once),
		cmocka_unit_test(figures_agree_with_a_sorted_array),
		cmocka_unit_test(the_sum_does_not_depend_on_the_dealing),
		cmocka_unit_test(the_slowest_are_right_whenever_they_are_read),
		cmocka_unit_test(sums_stay_exact_in_a_full_table),
		cmocka_unit_test(ten_thousand_rows_fit_in_eight_mebibytes),
		cmocka_unit_test(a_total_stops_at_its_largest_value),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
