/* Formats lengths, times, threads and histograms. */
#include "view/spans/figures.h"

#include "base/clock.h"
#include "base/text.h"

enum { BAR_WIDTH = 40, BOUND_WIDTH = 8 };

static void pad_since(struct buf *out, size_t start, size_t width)
{
	size_t length = out->size - start;
	if (length >= width || !buf_room(out, width - length))
		return;
	memmove(out->bytes + start + width - length, out->bytes + start, length);
	memset(out->bytes + start, ' ', width - length);
	out->size = start + width;
}

static uint64_t divide_rounding(uint64_t value, uint64_t divisor)
{
	return value / divisor + (value % divisor >= (divisor + 1) / 2);
}

void span_put_length(struct buf *out, uint64_t ns, size_t width)
{
	static const char *const units[] = { " ns", " us", " ms", " s" };
	size_t start = out->size, unit = 0, decimals = 0;
	uint64_t step = 1; /* what the last digit is worth */
	while (divide_rounding(ns, step) >= 1000 && step < NS_PER_S) {
		step *= 10;
		unit += !decimals;
		decimals = (decimals + 2) % 3;
	}
	uint64_t digits = divide_rounding(ns, step), one = decimals == 2 ? 100 : decimals ? 10 : 1;
	buf_decimal(out, digits / one, 0, ' ');
	if (decimals) {
		buf_putc(out, '.');
		buf_decimal(out, digits % one, decimals, '0');
	}
	buf_puts(out, units[unit]);
	pad_since(out, start, width);
}

void span_put_time(struct buf *out, uint64_t ns, size_t width)
{
	buf_decimal(out, ns / NS_PER_S, width > 7 ? width - 7 : 0, ' ');
	buf_putc(out, '.');
	buf_decimal(out, ns % NS_PER_S / NS_PER_US, 6, '0');
}

void span_put_thread(struct buf *out, const struct span_party *party)
{
	text_put_printable(out, *party->name.text ? party->name.text : "[unknown]");
	buf_putc(out, ' ');
	if (party->pid != party->tid && party->pid != STEP_NO_ID)
		buf_printf(out, "%d/", (int32_t)party->pid);
	buf_printf(out, "%d", (int32_t)party->tid);
}

static void json_id(struct jsonw *json, const char *key, uint32_t id)
{
	if (id == STEP_NO_ID)
		jsonw_string(json, key, NULL);
	else
		jsonw_u64(json, key, id);
}

void span_json_thread(struct jsonw *json, const struct span_party *party)
{
	jsonw_string(json, "comm", *party->name.text ? party->name.text : NULL);
	json_id(json, "pid", party->pid);
	json_id(json, "tid", party->tid);
}

void span_json_figures(
	struct jsonw *json, const struct span_table *table, const struct span_row *row)
{
	jsonw_u64(json, "count", row->count);
	jsonw_u64(json, "total_ns", row->total_ns);
	jsonw_u64(json, "mean_ns", span_row_mean(row));
	jsonw_u64(json, "min_ns", row->min_ns);
	jsonw_u64(json, "p50_ns", span_table_percentile(table, row, 0.5));
	jsonw_u64(json, "p90_ns", span_table_percentile(table, row, 0.9));
	jsonw_u64(json, "p99_ns", span_table_percentile(table, row, 0.99));
	jsonw_u64(json, "max_ns", row->max_ns);
}

/** 0 for 0 ns; else n for lengths from 2^(n - 1) until 2^n. */
static unsigned octave_of(uint64_t ns)
{
	return ns ? 64 - (unsigned)__builtin_clzll(ns) : 0;
}

static uint64_t octave_start(unsigned octave)
{
	return octave > 64 ? UINT64_MAX : octave ? 1ULL << (octave - 1) : 0;
}

static void put_bar(struct buf *out, uint64_t count, uint64_t most)
{
	/* A few slow spans among millions are the very ones that must show. */
	size_t length = (size_t)((double)count / (double)most * BAR_WIDTH + 0.5);
	if (count) {
		buf_puts(out, length ? "  " : "  .");
		buf_repeat(out, '#', length);
	}
}

void span_put_histogram(
	struct buf *out, const struct span_table *table, const struct span_row *row, size_t indent)
{
	struct length_bucket buckets[LENGTH_BUCKETS];
	size_t bucket_count = span_table_buckets(table, row, buckets);
	uint64_t counts[65] = { 0 }, most = 0;
	for (size_t at = 0; at < bucket_count; at++) {
		uint64_t *count = &counts[octave_of(buckets[at].first_ns)];
		*count += buckets[at].count;
		most = PC_MAX(most, *count);
	}
	size_t start = out->size;
	buf_grouped(out, most);
	size_t count_width = out->size - start;
	out->size = start;

	for (unsigned octave = octave_of(row->min_ns); octave <= octave_of(row->max_ns); octave++) {
		buf_repeat(out, ' ', indent);
		span_put_length(out, octave_start(octave), BOUND_WIDTH);
		buf_puts(out, " to");
		span_put_length(out, octave_start(octave + 1), BOUND_WIDTH);
		buf_puts(out, "  ");
		start = out->size;
		buf_grouped(out, counts[octave]);
		pad_since(out, start, count_width);
		put_bar(out, counts[octave], most);
		buf_putc(out, '\n');
	}
}

void span_json_histogram(
	struct jsonw *json, const struct span_table *table, const struct span_row *row)
{
	struct length_bucket buckets[LENGTH_BUCKETS];
	size_t count = span_table_buckets(table, row, buckets);
	jsonw_array(json, "histogram");
	for (const struct length_bucket *bucket = buckets; bucket < buckets + count; bucket++) {
		jsonw_object(json, NULL);
		jsonw_u64(json, "from_ns", bucket->first_ns);
		jsonw_u64(json, "to_ns", bucket->last_ns + (bucket->last_ns < UINT64_MAX));
		jsonw_u64(json, "count", bucket->count);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
}
