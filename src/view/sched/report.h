/* What the three views of the scheduler share: their options, their accounts, their JSON, and all
 * that follows their own text. Threads: one at a time, as the hooks of a consumer.
 */
#pragma once

#include "base/clock.h"
#include "base/digits.h"
#include "profile/filter.h"
#include "view/sched/accounts.h"
#include "view/spans/view.h"

struct sched_options {
	const char *command; /* "sched latency" */
	enum sched_grouping grouping;
	bool json, histogram;
	unsigned slowest, row_limit;
	uint64_t max_bytes;
	/* For steps, which the pairing does not filter. Both are borrowed. */
	const struct cpuset *cpus; /* empty: all */
	const struct sample_filter *times;
	const struct u32_vec *pids; /* the processes that were asked for; borrowed */
	bool follows_command; /* the targets are a command that we start, and all that it starts */
	bool chooses_threads; /* some are no targets */
	int fd;
};

/** Whether anything that follows a view's own text needs spans to be counted. */
static inline bool sched_options_need_rows(const struct sched_options *options)
{
	return options->json || options->histogram || options->slowest;
}

/** The first member of each view. */
struct sched_report {
	struct span_consumer consumer;
	struct sched_options options;
	enum span_kind counted;	   /* what rows count */
	const char *noun, *plural; /* the words for that */

	/* From sched_report_begin() on. */
	const struct span_source *source;
	struct sched_accounts *accounts;
	struct stack_names *names;
	unsigned
		cpu_count; /* one more than the highest CPU that the machine is known to have had */
	bool has_cpus;	   /* some were chosen */
	bool keeps_all;	   /* of any CPU and time */
	uint64_t unwoken_sleeps; /* of the period: their wake-ups are missing */
	struct buf out;
	struct jsonw json;
	bool json_is_open;
};

/** Refuses a source without switches. Call sched_report_end() whether it fails or not. */
PC_CHECKED struct pc_error *sched_report_begin(
	struct sched_report *report, const struct span_source *source);

/** Hooks for a consumer that is a report. */
PC_CHECKED struct pc_error *sched_report_catch_up(struct span_consumer *consumer, uint64_t time_ns);
PC_CHECKED struct pc_error *sched_report_end_thread(
	struct span_consumer *consumer, struct span_thread *thread);
void sched_report_end(struct span_consumer *consumer);

/** As sched_accounts_take(), and for the slowest spans. */
static inline struct pc_error *sched_report_count(struct sched_report *report,
	const struct span *span, struct span_thread *thread, struct sched_account **ret)
{
	if (report->options.slowest && span->kind == report->counted && span->outcome == SPAN_WHOLE)
		span_table_add(report->source->table, &(struct span_key){ 0 }, span, false);
	report->unwoken_sleeps += span->flags & SPAN_WITH_CPU_WAIT && span->outcome == SPAN_WHOLE;
	return sched_accounts_take(report->accounts, span, thread, ret);
}

/** Whether switches come from the tracepoint, and not from switch records. */
static inline bool sched_report_has_tracepoints(const struct sched_report *report)
{
	return report->source->sight & SIGHT_SCHEDULER;
}

/** The slow half of sched_report_keeps(). */
bool sched_report_filters_keep(const struct sched_report *report, const struct step *step);

/** Whether a step is on one of the CPUs, and at one of the times, that were asked for. */
static inline bool sched_report_keeps(const struct sched_report *report, const struct step *step)
{
	return report->keeps_all || sched_report_filters_keep(report, step);
}

static inline struct pc_error *sched_report_spill(struct sched_report *report)
{
	return buf_spill(&report->out, report->options.fd, "the output");
}

/** Opens the object of the next step in the period's array events, with its type, time and CPU. */
void sched_report_open_event(
	struct sched_report *report, const char *type, const struct step *step);

/** A line, or an event of the JSON, for a STEP_BLIND or a STEP_OFFLINE. */
PC_CHECKED struct pc_error *sched_report_put_outage(
	struct sched_report *report, const struct step *step);

/** The keys comm, pid and tid, of the idle task if thread is NULL. */
void sched_json_thread(struct jsonw *json, const struct span_thread *thread);

/** The sum of all rows. Its spans are in the source's table. */
struct sched_total {
	struct sched_row row;
	struct sched_account account;
};

void sched_report_add_up(
	struct sched_report *report, const struct sched_rows *rows, struct sched_total *ret);

/** How many of the rows -E leaves. */
size_t sched_report_shown(const struct sched_report *report, const struct sched_rows *rows);

/** Appends keys of the view's own to a period's object. */
typedef struct pc_error *sched_json_fn(struct sched_report *report);

/** Each ends a period, and writes it out. Text gets the histograms, the slowest spans and the
 * doubts, after what the view has put. JSON gets those and the rows; more may be NULL. */
PC_CHECKED struct pc_error *sched_report_finish_text(struct sched_report *report,
	const struct span_period *period, const struct sched_rows *rows);
PC_CHECKED struct pc_error *sched_report_finish_json(struct sched_report *report,
	const struct span_period *period, const struct sched_rows *rows, sched_json_fn *more);

/** A line that names the period, if it is an interval. */
void sched_report_put_interval(struct sched_report *report, const struct span_period *period);

/** "worker:4711", "worker:(8)" for several threads, "CPU 3" or a cgroup's path. */
void sched_put_row_name(struct buf *out, enum sched_grouping grouping, const struct sched_row *row);

/** Pads what was appended since start, which is safe to show, to so many columns. */
void sched_pad(struct buf *out, size_t start, size_t columns);

/** Seconds with six decimals, padded on the left. The caller has room for width + DIGITS_ROOM + 8.
 */
static PC_ALWAYS_INLINE char *sched_write_time(char *at, uint64_t time_ns, size_t width)
{
	at = digits_decimal(at, time_ns / NS_PER_S, width - 7, ' ');
	char last = at[-1];
	digits_put_all(at - 1, digits_spread_decimal((uint32_t)(time_ns % NS_PER_S / NS_PER_US)));
	at[-1] = last;
	at[0] = '.';
	return at + 7;
}
