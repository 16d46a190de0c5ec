/* The common beginning and end of the scheduler's views. */
#include "view/sched/report.h"

#include <inttypes.h>

#include "base/text.h"
#include "perfdata/recording.h"
#include "perfdata/timeline.h"
#include "profile/input.h"

#define JSON_CAUSES 10

#define WITHOUT_WAKEUPS \
	"No wake-ups are seen, so the wait for a CPU that follows one counts as sleep\n"

static unsigned count_cpus(const struct span_source *source)
{
	const struct input *input = source->input;
	struct cpuset online;
	if (source->is_live && !pc_failed(topology_read_online(&SYS_ROOTS_HOST, &online)))
		return (unsigned)cpuset_last(&online) + 1;
	const struct topology *topology = input->timeline ? input->timeline->ever : input->topology;
	return topology ? (unsigned)PC_MAX(cpuset_last(&topology->online) + 1, 1) : 1;
}

struct pc_error *sched_report_begin(struct sched_report *report, const struct span_source *source)
{
	const struct sched_options *options = &report->options;
	if (!(source->sight & (SIGHT_SCHEDULER | SIGHT_SWITCH_RECORDS)))
		return pc_error_new(PC_ERROR_NOT_FOUND,
			PC_REMEDY("record with percore sched record"),
			"the recording has neither sched:sched_switch nor switch records");
	if (options->grouping == SCHED_BY_CGROUP && !(source->sight & SIGHT_CGROUPS))
		return pc_error_new(PC_ERROR_NOT_FOUND,
			PC_REMEDY(
				"use percore sched record or watch live, as root, on Linux 5.7 or "
				"later; perf sched record needs --all-cgroups"),
			"these events do not tell their cgroups");
	report->source = source;
	report->json.out = &report->out;
	report->cpu_count = count_cpus(source);
	report->has_cpus = !cpuset_is_empty(options->cpus);
	report->keeps_all = !report->has_cpus && !options->times->times.count;
	const struct sched_accounts_options accounts = { options->grouping, report->counted,
		options->max_bytes, source->cgroups };
	PC_TRY(sched_accounts_create(&accounts, &report->accounts));
	return stack_names_create(&report->names);
}

static struct sched_report *report_of(struct span_consumer *consumer)
{
	return PC_CONTAINER_OF(consumer, struct sched_report, consumer);
}

static struct pc_error *flush(struct sched_report *report)
{
	return buf_flush(&report->out, report->options.fd, "the output");
}

struct pc_error *sched_report_catch_up(struct span_consumer *consumer, uint64_t time_ns)
{
	struct sched_report *report = report_of(consumer);
	return report->source->is_live ? flush(report) : NULL;
}

static struct pc_error *end_period(struct sched_report *report)
{
	sched_accounts_clear(report->accounts);
	report->unwoken_sleeps = 0;
	return flush(report);
}

struct pc_error *sched_report_end_thread(struct span_consumer *consumer, struct span_thread *thread)
{
	sched_accounts_end_thread(report_of(consumer)->accounts, thread);
	return NULL;
}

void sched_report_end(struct span_consumer *consumer)
{
	struct sched_report *report = report_of(consumer);
	sched_accounts_destroy(PC_MOVE(report->accounts));
	stack_names_destroy(PC_MOVE(report->names));
	buf_deinit(&report->out);
}

bool sched_report_filters_keep(const struct sched_report *report, const struct step *step)
{
	const struct sched_options *options = &report->options;
	const struct recording *recording = report->source->input->recording;
	if (report->has_cpus && !cpuset_has(options->cpus, step->cpu))
		return false;
	return !recording ||
		filter_keeps_time(options->times, step->time_ns, recording->totals.first_time,
			recording->totals.last_time);
}

static void open_json(struct sched_report *report)
{
	jsonw_object(&report->json, NULL);
	jsonw_string(&report->json, "command", report->options.command);
}

static void open_event(struct sched_report *report, const char *type, const struct step *step)
{
	struct jsonw *json = &report->json;
	if (!report->json_is_open) {
		open_json(report);
		jsonw_array(json, "events");
		report->json_is_open = true;
	}
	jsonw_object(json, NULL);
	jsonw_string(json, "type", type);
	jsonw_u64(json, "time_ns", step->time_ns);
}

void sched_report_open_event(struct sched_report *report, const char *type, const struct step *step)
{
	open_event(report, type, step);
	jsonw_u64(&report->json, "cpu", step->cpu);
}

struct pc_error *sched_report_put_outage(struct sched_report *report, const struct step *step)
{
	bool is_gap = step->kind == STEP_BLIND;
	if (report->options.json) {
		open_event(report, is_gap ? "gap" : "offline", step);
		jsonw_u64(&report->json, is_gap ? "until_ns" : "cpu",
			is_gap ? step->blind.until_ns : step->cpu);
		jsonw_end_object(&report->json);
		return sched_report_spill(report);
	}
	struct buf *out = &report->out;
	buf_puts(out, "# ");
	span_put_time(out, step->time_ns, 13);
	if (is_gap) {
		buf_puts(out, " events may be missing until ");
		span_put_time(out, step->blind.until_ns, 0);
	} else {
		buf_printf(out, " CPU %u goes offline", step->cpu);
	}
	buf_putc(out, '\n');
	return sched_report_spill(report);
}

void sched_json_thread(struct jsonw *json, const struct span_thread *thread)
{
	struct span_party party = { .name = { "swapper" } };
	if (thread)
		party = span_party_of(thread);
	span_json_thread(json, &party);
}

void sched_report_add_up(
	struct sched_report *report, const struct sched_rows *rows, struct sched_total *ret)
{
	const struct span_key key = { { 1 } };
	struct span_table *table = report->source->table;
	*ret = (struct sched_total){ .row = { .name = "TOTAL", .account = &ret->account } };
	bool is_first = !span_table_find(table, &key);
	vec_for_each (row, rows) {
		sched_times_add(&ret->account.times, &row->account->times);
		if (row->spans && is_first)
			span_table_absorb_row(table, &key, rows->table, row->spans);
	}
	sched_row_set_spans(&ret->row, table, span_table_find(table, &key));
}

size_t sched_report_shown(const struct sched_report *report, const struct sched_rows *rows)
{
	return report->options.row_limit ? PC_MIN(rows->count, report->options.row_limit) :
					   rows->count;
}

void sched_pad(struct buf *out, size_t start, size_t columns)
{
	size_t used = out->failed ? 0 : text_width(buf_string(out) + start);
	buf_repeat(out, ' ', columns - PC_MIN(used, columns));
}

void sched_put_row_name(struct buf *out, enum sched_grouping grouping, const struct sched_row *row)
{
	const struct sched_account *account = row->account;
	text_put_printable(out, row->name);
	if (row->is_overflow || grouping >= SCHED_BY_CPU)
		return;
	if (grouping == SCHED_BY_COMM && account->threads > 1)
		buf_printf(out, ":(%" PRIu32 ")", account->threads);
	else if (grouping == SCHED_BY_PROCESS && account->thread.pid != STEP_NO_ID)
		buf_printf(out, ":%" PRIu32, account->thread.pid);
	else
		buf_printf(out, ":%" PRIu32, account->thread.tid);
}

void sched_report_put_interval(struct sched_report *report, const struct span_period *period)
{
	if (!period->number)
		return;
	buf_puts(&report->out, "\n# The scheduler ");
	span_put_period(&report->out, period);
	buf_putc(&report->out, '\n');
}

static struct pc_error *name_slow(
	void *context, const struct span_key *key, const struct span *span, struct buf *out)
{
	const struct sched_report *report = context;
	if (span->kind == SPAN_CPU_WAIT)
		buf_puts(out,
			span->flags & SPAN_PREEMPTED ? "wait after preemption" :
						       "wait after wake-up");
	else
		buf_puts(out, report->noun);
	return NULL;
}

static struct span_view view_of(struct sched_report *report)
{
	static const struct span_view_ops ops = { .name = name_slow };
	return (struct span_view){ .ops = &ops,
		.context = report,
		.names = report->names,
		.command = report->options.command,
		.noun = report->noun,
		.plural = report->plural,
		.json = report->options.json,
		.fd = report->options.fd };
}

/* Every run and every sleep that the start or the end cuts is in the times, as far as it was seen.
 */
static struct span_period without_cut_spans(const struct span_period *period)
{
	struct span_period copy = *period;
	static const enum span_kind kinds[] = { SPAN_RUN, SPAN_SLEEP };
	for (size_t i = 0; i < PC_COUNT(kinds); i++) {
		uint64_t *counts = copy.doubts.spans[kinds[i]];
		counts[SPAN_NO_START] = counts[SPAN_UNFINISHED] = 0;
	}
	return copy;
}

static struct span_head head_of(const struct sched_report *report, const struct span_period *period,
	const struct sched_rows *rows, struct buf *notes)
{
	if (!(report->source->sight & SIGHT_WAKERS) &&
		report->consumer.kinds & SPAN_BIT(SPAN_CPU_WAIT))
		buf_puts(notes, WITHOUT_WAKEUPS);
	else if (report->unwoken_sleeps)
		buf_printf(notes,
			"Sleeps with no wake-up on record, which include their waits for a CPU: %" PRIu64
			"\n",
			report->unwoken_sleeps);
	if (rows->count && rows->items[rows->count - 1].is_overflow)
		buf_puts(notes,
			"Out of room: " SPAN_OVERFLOW_NAME
			" has the rows that did not fit (raise --max-memory)\n");
	if (rows->lacks_causes)
		buf_puts(notes, "Out of room: some wakers are left out (raise --max-memory)\n");
	return (struct span_head){ period, report->source, rows->table, report->names,
		buf_string(notes) };
}

static struct pc_error *put_histograms(struct sched_report *report, const struct sched_rows *rows)
{
	struct buf *out = &report->out;
	struct sched_total total;
	sched_report_add_up(report, rows, &total);
	if (!total.row.spans)
		return NULL;
	buf_printf(out, "\nAll %s:\n", report->plural);
	span_put_histogram(out, report->source->table, total.row.spans, 2);
	for (size_t i = 0; rows->count > 1 && i < sched_report_shown(report, rows); i++) {
		const struct sched_row *row = &rows->items[i];
		if (!row->spans)
			continue;
		buf_putc(out, '\n');
		sched_put_row_name(out, report->options.grouping, row);
		buf_puts(out, ":\n");
		span_put_histogram(out, rows->table, row->spans, 2);
		PC_TRY(sched_report_spill(report));
	}
	return NULL;
}

struct pc_error *sched_report_finish_text(struct sched_report *report,
	const struct span_period *period, const struct sched_rows *rows)
{
	if (report->options.histogram)
		PC_TRY(put_histograms(report, rows));
	const struct span_view view = view_of(report);
	PC_TRY(span_view_put_slowest(&view, report->source->table, &report->out));
	PC_DEINIT(buf) struct buf notes = { 0 };
	const struct span_period counted = without_cut_spans(period);
	const struct span_head head = head_of(report, &counted, rows, &notes);
	span_put_doubts(&report->out, &head, "# ");
	return end_period(report);
}

static void json_causes(struct jsonw *json, const char *key, struct sched_causes causes,
	enum sched_grouping grouping)
{
	jsonw_array(json, key);
	for (size_t i = 0; i < PC_MIN(causes.count, JSON_CAUSES); i++) {
		const struct sched_cause *cause = &causes.items[i];
		jsonw_object(json, NULL);
		jsonw_string(json, "name", sched_cause_name(cause));
		if (grouping == SCHED_BY_THREAD && cause->thread.id)
			span_json_thread(json, &cause->thread);
		jsonw_u64(json, "count", cause->count);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
}

static void json_figures(
	struct sched_report *report, const struct span_table *table, const struct sched_row *row)
{
	static const char *const keys[] = { "count", "total_ns", "mean_ns", "min_ns", "p50_ns",
		"p90_ns", "p99_ns", "max_ns" };
	struct jsonw *json = &report->json;
	const struct sched_times *times = &row->account->times;
	for (size_t i = 0; !row->spans && i < PC_COUNT(keys); i++)
		jsonw_u64(json, keys[i], 0);
	if (row->spans) {
		span_json_figures(json, table, row->spans);
		jsonw_u64(json, "max_from_ns", row->spans->longest.from_ns);
		jsonw_u64(json, "max_to_ns", row->spans->longest.to_ns);
	}
	if (row->spans && report->options.histogram)
		span_json_histogram(json, table, row->spans);
	if (!(report->consumer.kinds & SPAN_BIT(SPAN_CPU_WAIT)))
		return;
	jsonw_u64(json, "run_ns", times->run_ns);
	jsonw_u64(json, "runs", times->runs);
	jsonw_u64(json, "sleep_ns", times->sleep_ns);
	jsonw_u64(json, "sleeps", times->sleeps);
	jsonw_u64(json, "uninterruptible_ns", times->uninterruptible_ns);
	jsonw_u64(json, "cpu_wait_ns", times->wait_ns);
	jsonw_u64(json, "cpu_waits", times->waits);
	jsonw_u64(json, "preempted_ns", times->preempted_ns);
	jsonw_u64(json, "preemptions", times->preemptions);
	jsonw_u64(json, "migrations", times->migrations);
}

static void json_identity(
	struct jsonw *json, enum sched_grouping grouping, const struct sched_account *account)
{
	if (grouping == SCHED_BY_CPU)
		jsonw_u64(json, "cpu", account->key);
	else if (grouping == SCHED_BY_CGROUP)
		jsonw_u64(json, "cgroup_id", account->key);
	else if (grouping == SCHED_BY_THREAD)
		span_json_thread(json, &account->thread);
	else
		jsonw_u64(json, "threads", account->threads);
	if (grouping == SCHED_BY_PROCESS)
		jsonw_u64(json, "pid",
			account->thread.pid == STEP_NO_ID ? account->thread.tid :
							    account->thread.pid);
}

static struct pc_error *json_rows(struct sched_report *report, const struct sched_rows *rows)
{
	struct jsonw *json = &report->json;
	enum sched_grouping grouping = report->options.grouping;
	jsonw_array(json, "rows");
	for (size_t i = 0; i < sched_report_shown(report, rows); i++) {
		const struct sched_row *row = &rows->items[i];
		jsonw_object(json, NULL);
		jsonw_string(json, "name", row->name);
		if (row->is_overflow)
			jsonw_bool(json, "overflow", true);
		else
			json_identity(json, grouping, row->account);
		json_figures(report, rows->table, row);
		if (report->consumer.kinds & SPAN_BIT(SPAN_CPU_WAIT)) {
			json_causes(json, "wakers", row->wakers, grouping);
			json_causes(json, "preempted_by", row->preempters, grouping);
		}
		jsonw_end_object(json);
		PC_TRY(sched_report_spill(report));
	}
	jsonw_end_array(json);
	struct sched_total total;
	sched_report_add_up(report, rows, &total);
	json_figures(report, report->source->table, &total.row);
	return NULL;
}

struct pc_error *sched_report_finish_json(struct sched_report *report,
	const struct span_period *period, const struct sched_rows *rows, sched_json_fn *more)
{
	static const char *const groupings[] = { "thread", "comm", "process", "cpu", "cgroup" };
	struct jsonw *json = &report->json;
	if (report->json_is_open)
		jsonw_end_array(json);
	else
		open_json(report);
	report->json_is_open = false;
	jsonw_string(json, "by", groupings[report->options.grouping]);
	jsonw_bool(json, "has_wakeups", report->source->sight & SIGHT_WAKERS);
	PC_TRY(json_rows(report, rows));
	if (more)
		PC_TRY(more(report));
	const struct span_view view = view_of(report);
	PC_TRY(span_view_json_slowest(&view, report->source->table, json));
	PC_DEINIT(buf) struct buf notes = { 0 };
	const struct span_period counted = without_cut_spans(period);
	const struct span_head head = head_of(report, &counted, rows, &notes);
	span_json_head(json, &head);
	jsonw_end_object(json);
	jsonw_end_line(json);
	return end_period(report);
}
