/* The report that the latency commands share, from tables that are made by hand. */
#include "support/check.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "view/spans/view.h"

static void lengths_have_three_digits_and_a_unit(void **state)
{
	const struct {
		uint64_t ns;
		const char *text;
	} cases[] = { { 0, "   0 ns" }, { 999, " 999 ns" }, { 1000, "1.00 us" },
		{ 1005, "1.01 us" }, { 9995, "10.0 us" }, { 45640, "45.6 us" },
		{ 999499, " 999 us" }, { 999500, "1.00 ms" }, { 999500000, " 1.00 s" },
		{ 125 * NS_PER_S, "  125 s" }, { 86400 * NS_PER_S, "86400 s" },
		{ UINT64_MAX, "18446744074 s" } };
	for (size_t at = 0; at < PC_COUNT(cases); at++) {
		PC_DEINIT(buf) struct buf out = { 0 };
		span_put_length(&out, cases[at].ns, 7);
		assert_string_equal(buf_string(&out), cases[at].text);
	}
}

static struct pc_error *put_name(
	void *context, const struct span_key *key, const struct span *span, struct buf *out)
{
	buf_puts(out, key->words[0] % 2 ? "odd\n" : "even");
	return NULL;
}

static void put_key(void *context, const struct span_row *row, struct buf *out)
{
	buf_decimal(out, row->key.words[0], 0, ' ');
}

static const struct span_view_ops ops = { .name = put_name };

static void add(struct span_table *table, uint64_t key, uint64_t ns)
{
	const struct span span = { 5 * NS_PER_S, 5 * NS_PER_S + ns,
		.thread = { .pid = 7, .tid = 8, .name = { "worker" } },
		.waker = { .pid = 9, .tid = 9, .name = { "boss" } }, .cpu = 1,
		.flags = SPAN_HAS_WAKER };
	span_table_add(table, &(struct span_key){ { key } }, &span, key == 1);
}

static void assert_report(struct span_view view, struct span_period period, const char *expected)
{
	PC_SCOPED(span_table) struct span_table *table = NULL;
	assert_ok(span_table_create(0, 1, &table));
	add(table, 3, 8000);
	add(table, 2, 9000);
	add(table, 1, 1500);
	add(table, 1, 1500);

	PC_AUTO_CLOSE int fd = memfd_create("report", MFD_CLOEXEC);
	view.ops = &ops;
	view.command = "test";
	view.noun = "call";
	view.fd = fd;
	period.start_ns = 4 * NS_PER_S;
	period.from_ns = 5 * NS_PER_S;
	period.to_ns = 7 * NS_PER_S;
	assert_ok(span_view_write(&view, &(struct span_source){ .table = table }, &period));
	char text[2000] = "";
	size_t size;
	assert_ok(file_read_at(fd, text, sizeof(text) - 1, 0, "the report", &size));
	assert_string_equal(text, expected);
}

#define SLOWEST                                                 \
	"\n# The slowest call\n"                                \
	"  9.00 us  even  at 5.000000 in worker 7/8 on CPU 1\n" \
	"      woken by boss 9\n"

static void text_says_what_it_leaves_out(void **state)
{
	const struct span_column column = { "key", true, put_key };
	const struct span_view view = { .columns = &column,
		.column_count = 1,
		.with_errors = true,
		.order = SPAN_BY_COUNT,
		.row_limit = 2,
		.notes = "One.\nTwo.\n" };
	struct span_period period = { .doubts.lost_events = 1200 };
	period.doubts.spans[SPAN_SLEEP][SPAN_NO_START] = 1;
	period.doubts.spans[SPAN_CPU_WAIT][SPAN_NO_START] = 2;
	period.doubts.spans[SPAN_CALL][SPAN_NO_RETURN] = 3;
	assert_report(view, period,
		"# percore test: 4 calls in 2.00 s; together they took 20.0 us\n"
		"# Lost: 1,200 events, so counts and totals are too low"
		" (record with a larger -m, or watch less)\n"
		"# Not counted: 1 sleep and 2 waits for a CPU whose start was not seen;"
		" 3 calls that never returned\n"
		"# One.\n"
		"# Two.\n"
		"  count  errors    total     mean      p50      p99      max  key  name\n"
		"      2       2  3.00 us  1.50 us  1.50 us  1.50 us  1.50 us  1    odd\\x0a\n"
		"      1       0  9.00 us  9.00 us  9.00 us  9.00 us  9.00 us  2    even\n"
		"# Not shown: 1 more row, with 1 call and 8.00 us (raise -E)\n" SLOWEST);
}

static void rows_of_one_name_merge_with_their_histograms(void **state)
{
	assert_report((struct span_view){ .merge_names = true, .histogram = true },
		(struct span_period){ .number = 2, .is_last = true },
		"# percore test: 4 calls in interval 2, from 1.000 s to 3.000 s;"
		" together they took 20.0 us\n"
		"  count    total     mean      p50      p99      max  name\n"
		"      3  11.0 us  3.67 us  1.50 us  8.00 us  8.00 us  odd\\x0a\n"
		"         1.02 us to 2.05 us  2  ########################################\n"
		"         2.05 us to 4.10 us  0\n"
		"         4.10 us to 8.19 us  1  ####################\n"
		"\n"
		"      1  9.00 us  9.00 us  9.00 us  9.00 us  9.00 us  even\n"
		"         8.19 us to 16.4 us  1  ########################################\n" SLOWEST);
}

static void json_has_its_keys_on_one_line(void **state)
{
	struct span_period period = { .number = 2 };
	period.doubts.spans[SPAN_CALL][SPAN_UNFINISHED] = 1;
	assert_report((struct span_view){ .json = true, .histogram = true, .row_limit = 1 }, period,
		"{\"interval\":2,\"from_ns\":5000000000,\"to_ns\":7000000000,"
		"\"duration_ns\":2000000000,\"elapsed_ns\":3000000000,\"lost\":0,\"gap_ns\":0,"
		"\"unpaired_by_cause\":{\"no_start\":0,\"unfinished\":1,\"no_return\":0,"
		"\"unknown\":0},\"unpaired\":1,\"dropped_stacks\":0,"
		"\"notes\":[\"Not counted: 1 call still going on at the end\"],"
		"\"count\":4,\"total_ns\":20000,"
		"\"rows\":[{\"name\":\"even\",\"count\":1,\"total_ns\":9000,\"mean_ns\":9000,"
		"\"min_ns\":9000,\"p50_ns\":9000,\"p90_ns\":9000,\"p99_ns\":9000,\"max_ns\":9000,"
		"\"histogram\":[{\"from_ns\":8960,\"to_ns\":9216,\"count\":1}]}],"
		"\"slowest\":[{\"name\":\"even\",\"duration_ns\":9000,\"from_ns\":5000000000,"
		"\"to_ns\":5000009000,\"comm\":\"worker\",\"pid\":7,\"tid\":8,\"cpu\":1,"
		"\"waker\":{\"comm\":\"boss\",\"pid\":9,\"tid\":9}}]}\n");
}

static void the_overflow_row_comes_last_and_is_explained(void **state)
{
	PC_SCOPED(span_table) struct span_table *table = NULL;
	assert_ok(span_table_create(0, 0, &table));
	for (uint64_t key = 0; key < 1000; key++)
		add(table, key, 100 + key);
	PC_DEINIT(span_rows) struct span_rows rows = { 0 };
	assert_ok(span_rows_make(
		table, &(struct span_rows_options){ put_name, .merge_names = true }, &rows));
	assert_int_equal(rows.count, 3);
	assert_string_equal(rows.items[2].name, "[other]");
	assert_int_equal(
		rows.items[0].row->count + rows.items[1].row->count + rows.items[2].row->count,
		1000);

	PC_DEINIT(buf) struct buf out = { 0 };
	span_put_doubts(
		&out, &(struct span_head){ &(struct span_period){ 0 }, .table = rows.table }, "");
	assert_non_null(strstr(buf_string(&out), "[other] has "));
	assert_non_null(strstr(buf_string(&out), "--max-memory"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lengths_have_three_digits_and_a_unit),
		cmocka_unit_test(text_says_what_it_leaves_out),
		cmocka_unit_test(rows_of_one_name_merge_with_their_histograms),
		cmocka_unit_test(json_has_its_keys_on_one_line),
		cmocka_unit_test(the_overflow_row_comes_last_and_is_explained),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
