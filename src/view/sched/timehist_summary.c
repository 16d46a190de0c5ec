/* The summary of sched timehist: each thread's runs, and the time that each CPU was idle. */
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "view/sched/timehist_state.h"

#define RULE_COLUMNS 140

void timehist_add_idle(const struct timehist *hist, struct timehist_cpu *cpu, uint64_t until_ns)
{
	/* A CPU whose first switch is from the idle task has had it since the watching began. */
	if (cpu->switched_ns < hist->sight_ns)
		return;
	uint64_t from_ns = PC_MAX(cpu->switched_ns, cpu->counted_until_ns);
	from_ns = PC_MAX(from_ns, span_joiner_period(hist->report.source->joiner)->from_ns);
	if (hist->report.options.times->times.count)
		from_ns = PC_MAX(from_ns, hist->first_kept_ns);
	cpu->idle_ns += until_ns - PC_MIN(from_ns, until_ns);
	cpu->counted_until_ns = until_ns;
}

void timehist_add_open_idle(struct timehist *hist, uint64_t until_ns)
{
	vec_for_each (cpu, &hist->cpus)
		if (cpu->is_idle && !cpu->is_leaving && !hist->report.options.times->times.count)
			timehist_add_idle(hist, cpu, until_ns);
}

static uint64_t window_ns(const struct timehist *hist, const struct span_period *period)
{
	return hist->report.options.times->times.count ? hist->last_kept_ns - hist->first_kept_ns :
							 period->to_ns - period->from_ns;
}

/* perf's figure: the standard error of the mean, as a percentage of it. */
static double spread_percent(const struct sched_row *row)
{
	if (!row->total_ns)
		return 0;
	return 100 * span_row_deviation(row->spans) * sqrt((double)row->count) /
		(double)row->total_ns;
}

static void put_row(const struct timehist *hist, const struct sched_row *row, struct buf *out)
{
	const struct sched_account *account = row->account;
	const struct sched_times *times = &account->times;
	PC_DEINIT(buf) struct buf name = { 0 };
	if (hist->report.options.grouping == SCHED_BY_THREAD && !row->is_overflow)
		timehist_put_label(&name, &account->thread);
	else
		sched_put_row_name(&name, hist->report.options.grouping, row);
	size_t width = text_width(buf_string(&name));
	buf_repeat(out, ' ', TIMEHIST_NAME_COLUMNS - PC_MIN(width, TIMEHIST_NAME_COLUMNS));
	bool has_parent = hist->report.options.grouping == SCHED_BY_THREAD && !row->is_overflow;
	buf_printf(out, "%s   %5d  %9" PRIu64 " ", buf_string(&name),
		has_parent && account->parent_pid ? (int)account->parent_pid : -1, row->count);
	timehist_put_ms(out, row->total_ns, 8);
	if (hist->shown.state && !hist->shown.idle) {
		timehist_put_ms(out, times->sleep_ns - times->uninterruptible_ns, 6);
		timehist_put_ms(out, times->uninterruptible_ns, 7);
		timehist_put_ms(out, times->preempted_ns, 7);
		timehist_put_ms(out, times->wait_ns, 7);
	} else {
		timehist_put_ms(out, row->spans ? row->spans->min_ns : 0, 6);
		timehist_put_ms(out, row->spans ? span_row_mean(row->spans) : 0, 7);
		timehist_put_ms(out, row->max_ns, 7);
		buf_printf(out, "  %5.2f   %5" PRIu64 "     ", spread_percent(row),
			hist->shown.idle ? 0 : times->migrations);
	}
	timehist_put_ms(out, row->p50_ns, 7);
	timehist_put_ms(out, row->p99_ns, 7);
	buf_putc(out, '\n');
}

static void put_titles(const struct timehist *hist, struct buf *out)
{
	const char *title = "Runtime", *moment = " sched-in",
		   *names = "   run-time    min-run     avg-run     max-run  stddev  migrations"
			    "     p50-run     p99-run",
		   *units = "%                  (msec)      (msec)";
	if (hist->shown.idle) {
		title = "Idle-time";
		moment = "sched-out";
		names = "  idle-time   min-idle    avg-idle    max-idle  stddev  migrations"
			"    p50-idle    p99-idle";
	} else if (hist->shown.state) {
		title = "Wait-time";
		names = "   run-time      sleep      iowait     preempt       delay     p50-run"
			"     p99-run";
		units = "(msec)     (msec)      (msec)";
	}
	buf_printf(out, "\n%s summary\n%*s  parent  %s  %s\n", title, TIMEHIST_NAME_COLUMNS, "comm",
		moment, names);
	buf_printf(out,
		"%*s            (count)       (msec)     (msec)      (msec)      (msec)       %s\n",
		TIMEHIST_NAME_COLUMNS, "", units);
	buf_repeat(out, '-', RULE_COLUMNS);
	buf_putc(out, '\n');
}

static bool is_shown(const struct timehist *hist, size_t cpu)
{
	const struct cpuset *chosen = hist->report.options.cpus;
	const struct timehist_cpu *state = &hist->cpus.items[cpu];
	return (state->switches || state->switched_ns) &&
		(cpuset_has(chosen, (int)cpu) || cpuset_is_empty(chosen));
}

static void put_idle_times(const struct timehist *hist, uint64_t window, struct buf *out)
{
	buf_puts(out, "\nIdle stats:\n");
	for (size_t cpu = 0; cpu < hist->cpus.count; cpu++) {
		if (!is_shown(hist, cpu))
			continue;
		uint64_t idle_ns = hist->cpus.items[cpu].idle_ns;
		buf_printf(out, "    CPU %2zu idle for ", cpu);
		timehist_put_ms(out, idle_ns, 6);
		buf_printf(out, " msec  (%6.2f%%)\n",
			window ? 100 * (double)idle_ns / (double)window : 0);
	}
}

static int compare_idle_chains(const void *first, const void *second)
{
	const struct idle_chain *a = first, *b = second;
	return PC_COMPARE(a->cpu, b->cpu)	   ?:
		PC_COMPARE(b->idle_ns, a->idle_ns) ?:
						     strcmp(a->text, b->text);
}

static void put_idle_chains(const struct timehist *hist, struct buf *out)
{
	buf_puts(out, "\nIdle stats by callchain:");
	vec_for_each (chain, &hist->idle_chains) {
		if (chain == hist->idle_chains.items || chain[-1].cpu != chain->cpu) {
			buf_printf(out, "\n  CPU %2" PRIu32 ":", chain->cpu);
			timehist_put_ms(out, hist->cpus.items[chain->cpu].idle_ns, 6);
			buf_puts(out,
				" msec\n  Idle time (msec)     Count  Callchains\n"
				"  ----------------  --------  ");
			buf_repeat(out, '-', 50);
			buf_putc(out, '\n');
		}
		timehist_put_ms(out, chain->idle_ns, 14);
		buf_printf(out, " %8" PRIu64 "  %s\n", chain->count, chain->text);
	}
}

static struct pc_error *put_summary(
	struct timehist *hist, const struct span_period *period, const struct sched_rows *rows)
{
	struct sched_report *report = &hist->report;
	struct buf *out = &report->out;
	sched_report_put_interval(report, period);
	put_titles(hist, out);
	uint64_t threads = 0, switches = 0, run_ns = 0;
	for (size_t i = 0; i < rows->count; i++) {
		const struct sched_row *row = &rows->items[i];
		threads += row->account->threads;
		switches += row->count;
		run_ns += row->total_ns;
		if (i < sched_report_shown(report, rows))
			put_row(hist, row, out);
		PC_TRY(sched_report_spill(report));
	}
	if (timehist_counts_idle(hist)) {
		put_idle_times(hist, window_ns(hist, period), out);
		switches = 0;
		vec_for_each (cpu, &hist->cpus)
			switches += cpu->switches;
	}
	if (hist->idle_chains.count)
		put_idle_chains(hist, out);
	buf_putc(out, '\n');
	if (report->options.grouping < SCHED_BY_CPU)
		buf_printf(out, "    Total number of unique tasks: %" PRIu64 "\n", threads);
	buf_printf(out, "Total number of context switches: %" PRIu64 "\n", switches);
	buf_puts(out, "           Total run time (msec): ");
	timehist_put_ms(out, run_ns, 2);
	buf_puts(out, "\n    Total scheduling time (msec): ");
	timehist_put_ms(out, window_ns(hist, period), 2);
	buf_printf(out, " (x %zu)\n", PC_MAX(report->cpu_count, hist->cpus.count));
	hist->has_titles = false;
	return NULL;
}

static struct pc_error *json_cpus(struct sched_report *report)
{
	const struct timehist *hist = PC_CONTAINER_OF(report, struct timehist, report);
	struct jsonw *json = &report->json;
	if (!timehist_counts_idle(hist))
		return NULL;
	jsonw_array(json, "cpus");
	for (size_t cpu = 0; cpu < hist->cpus.count; cpu++) {
		if (!is_shown(hist, cpu))
			continue;
		jsonw_object(json, NULL);
		jsonw_u64(json, "cpu", cpu);
		jsonw_u64(json, "idle_ns", hist->cpus.items[cpu].idle_ns);
		jsonw_u64(json, "switches", hist->cpus.items[cpu].switches);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
	return NULL;
}

static struct pc_error *write_period(struct timehist *hist, const struct span_period *period)
{
	struct sched_report *report = &hist->report;
	PC_DEINIT(sched_rows) struct sched_rows rows = { 0 };
	PC_TRY(sched_accounts_list(report->accounts, &rows));
	vec_for_each (row, &rows)
		row->rank[0] = row->total_ns;
	sched_rows_sort(&rows);
	if (report->options.json)
		return sched_report_finish_json(report, period, &rows, json_cpus);
	timehist_put_titles(hist);
	if (hist->shown.only_summary || hist->shown.with_summary)
		PC_TRY(put_summary(hist, period, &rows));
	return sched_report_finish_text(report, period, &rows);
}

struct pc_error *timehist_report(struct timehist *hist, const struct span_period *period)
{
	timehist_add_open_idle(hist, period->to_ns);
	vec_sort(&hist->idle_chains, compare_idle_chains);
	PC_TRY(write_period(hist, period));
	vec_for_each (cpu, &hist->cpus)
		cpu->idle_ns = cpu->switches = 0;
	hist->idle_chains.count = 0;
	map_clear(&hist->idle_chain_by_key);
	hist->first_kept_ns = hist->last_kept_ns = 0;
	return NULL;
}
