/* The table of sched latency. Its first seven columns are perf's, and ours follow them. */
#include "view/sched/latency.h"

#include <inttypes.h>

#include "base/text.h"

#define NAME_COLUMNS 22
#define NAME_COLUMNS_MOST 80 /* for the paths of cgroups */
#define FIGURE_COLUMNS 187
#define WAKERS_SHOWN 2

struct sched_latency {
	struct sched_report report;
	struct latency_order order;
};

static struct sched_latency *latency_of(struct span_consumer *consumer)
{
	return PC_CONTAINER_OF(consumer, struct sched_latency, report.consumer);
}

static struct pc_error *begin(struct span_consumer *consumer, const struct span_source *source)
{
	struct pc_error *error = sched_report_begin(&latency_of(consumer)->report, source);
	if (error)
		sched_report_end(consumer);
	return error;
}

static struct pc_error *take_span(
	struct span_consumer *consumer, const struct span *span, struct span_thread *thread)
{
	struct sched_account *account;
	return sched_report_count(&latency_of(consumer)->report, span, thread, &account);
}

static uint64_t mean_ns(const struct sched_row *row)
{
	return row->spans ? span_row_mean(row->spans) : 0;
}

/* Rows of equal rank go by name, so that key only has to end the ranking. */
static void rank_row(struct sched_row *row, const struct latency_order *order)
{
	const struct sched_account *account = row->account;
	const uint64_t figures[] = { [LATENCY_BY_MEAN] = mean_ns(row),
		[LATENCY_BY_MAX] = row->max_ns,
		[LATENCY_BY_SWITCHES] = row->count,
		[LATENCY_BY_RUN_TIME] = account->times.run_ns,
		[LATENCY_BY_ID] = account->thread.tid ?: account->key,
		[LATENCY_BY_COUNT] = row->count,
		[LATENCY_BY_TOTAL] = row->total_ns,
		[LATENCY_BY_P50] = row->p50_ns,
		[LATENCY_BY_P99] = row->p99_ns,
		[LATENCY_BY_SLEEP] = account->times.sleep_ns };
	for (size_t at = 0; at < order->count && order->keys[at] != LATENCY_BY_NAME; at++)
		row->rank[at] = figures[order->keys[at]];
}

static double in_ms(uint64_t ns)
{
	return (double)ns / NS_PER_MS;
}

static void put_wakers(struct buf *out, const struct sched_row *row)
{
	const struct sched_times *times = &row->account->times;
	for (size_t i = 0; i < PC_MIN(row->wakers.count, WAKERS_SHOWN); i++) {
		const struct sched_cause *waker = &row->wakers.items[i];
		buf_puts(out, i ? ", " : " ");
		text_put_printable(out, sched_cause_name(waker));
		if (waker->thread.id)
			buf_printf(out, ":%" PRIu32, waker->thread.tid);
		buf_printf(out, " (%" PRIu64 ")", waker->count);
	}
	if (row->wakers.count > WAKERS_SHOWN)
		buf_printf(out, ", %zu more", row->wakers.count - WAKERS_SHOWN);
	if (times->preemptions)
		buf_printf(out, "%s preempted (%" PRIu64 ")", row->wakers.count ? ";" : "",
			times->preemptions);
}

static void put_own_figures(struct buf *out, const struct sched_row *row)
{
	buf_printf(out, " | p50:%8.3f ms | p99:%8.3f ms |%11.3f ms |%11.3f ms |",
		in_ms(row->p50_ns), in_ms(row->p99_ns), in_ms(row->total_ns),
		in_ms(row->account->times.sleep_ns));
}

static void put_row(
	struct buf *out, enum sched_grouping grouping, const struct sched_row *row, size_t columns)
{
	buf_puts(out, "  ");
	size_t start = out->size;
	sched_put_row_name(out, grouping, row);
	buf_putc(out, ' ');
	sched_pad(out, start, columns);
	buf_printf(out, "|%11.3f ms |%9" PRIu64 " | avg:%8.3f ms | max:%8.3f ms | max start: ",
		in_ms(row->account->times.run_ns), row->count, in_ms(mean_ns(row)),
		in_ms(row->max_ns));
	span_put_time(out, row->spans ? row->spans->longest.from_ns : 0, 12);
	buf_puts(out, " s | max end: ");
	span_put_time(out, row->spans ? row->spans->longest.to_ns : 0, 12);
	buf_puts(out, " s");
	put_own_figures(out, row);
	put_wakers(out, row);
	buf_putc(out, '\n');
}

static void put_rule(struct buf *out, size_t columns)
{
	buf_putc(out, ' ');
	buf_repeat(out, '-', columns + FIGURE_COLUMNS);
	buf_putc(out, '\n');
}

static struct pc_error *put_table(struct sched_report *report, const struct sched_rows *rows)
{
	struct buf *out = &report->out;
	enum sched_grouping grouping = report->options.grouping;
	size_t columns = NAME_COLUMNS, shown = sched_report_shown(report, rows);
	for (size_t i = 0; grouping == SCHED_BY_CGROUP && i < shown; i++)
		columns = PC_MAX(columns, text_width(rows->items[i].name) + 1);
	columns = PC_MIN(columns, NAME_COLUMNS_MOST);
	buf_putc(out, '\n');
	put_rule(out, columns);
	buf_printf(out,
		"  %-*s|   Runtime ms  | Switches | Avg delay ms    | Max delay ms    "
		"| Max delay start           | Max delay end           | p50 delay ms    "
		"| p99 delay ms    | All delays ms |    Sleep ms   | Woken by\n",
		(int)columns,
		grouping == SCHED_BY_CGROUP	 ? "Cgroup" :
			grouping == SCHED_BY_CPU ? "CPU" :
						   "Task");
	put_rule(out, columns);
	for (size_t i = 0; i < shown; i++) {
		put_row(out, grouping, &rows->items[i], columns);
		PC_TRY(sched_report_spill(report));
	}
	if (shown < rows->count)
		buf_printf(out, "  (%zu more, which the total includes)\n", rows->count - shown);
	put_rule(out, columns);
	struct sched_total total;
	sched_report_add_up(report, rows, &total);
	buf_printf(out, "  %-*s|%11.3f ms |%9" PRIu64 " | avg:%8.3f ms | max:%8.3f ms |%26s |%24s",
		(int)columns, "TOTAL:", in_ms(total.account.times.run_ns), total.row.count,
		in_ms(mean_ns(&total.row)), in_ms(total.row.max_ns), "", "");
	put_own_figures(out, &total.row);
	buf_putc(out, '\n');
	put_rule(out, columns);
	return NULL;
}

static struct pc_error *write_report(
	struct span_consumer *consumer, const struct span_period *period)
{
	struct sched_latency *latency = latency_of(consumer);
	struct sched_report *report = &latency->report;
	PC_DEINIT(sched_rows) struct sched_rows rows = { 0 };
	PC_TRY(sched_accounts_list(report->accounts, &rows));
	vec_for_each (row, &rows)
		rank_row(row, &latency->order);
	sched_rows_sort(&rows);
	if (report->options.json)
		return sched_report_finish_json(report, period, &rows, NULL);
	sched_report_put_interval(report, period);
	PC_TRY(put_table(report, &rows));
	return sched_report_finish_text(report, period, &rows);
}

struct span_consumer *sched_latency_create(
	const struct sched_options *options, const struct latency_order *order)
{
	static const struct span_consumer_ops ops = { .begin = begin,
		.take_span = take_span,
		.thread_ended = sched_report_end_thread,
		.report = write_report,
		.end = sched_report_end };
	struct sched_latency *latency = malloc(sizeof(*latency));
	if (!latency)
		return NULL;
	*latency = (struct sched_latency){ .order = *order,
		.report = { .consumer = { .ops = &ops,
				    .kinds = SPANS_OF_SCHEDULER,
				    .thread_bytes = sizeof(struct sched_thread_link) },
			.options = *options,
			.counted = SPAN_CPU_WAIT,
			.noun = "wait for a CPU",
			.plural = "waits for a CPU" } };
	return &latency->report.consumer;
}
