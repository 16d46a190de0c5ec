#include "view/trace/trace.h"

#include "base/amount.h"
#include "base/file.h"
#include "perfdata/recording.h"
#include "profile/input.h"
#include "spans/calls_under_way.h"
#include "spans/stack_names.h"
#include "sys/syscall_choice.h"
#include "view/trace/lines.h"
#include "view/trace/summary.h"

/** A call that has lasted so long gets a line at once. Threads are searched for those in steps. */
#define BLOCKED_NS NS_PER_S
#define BLOCKED_SEARCH_NS (100 * NS_PER_MS)

/** What judge needs of a call's number. */
struct call_facts {
	int16_t number; /* these two as in a key */
	bool is_32_bit;
	bool is_chosen;
	bool exits;	  /* it never returns */
	bool starts_task; /* a thread or a program begins by returning from it */
};

struct trace_view {
	struct span_consumer consumer;
	const struct trace_options *options;
	struct call_facts facts[2][SYSCALL_NUMBER_LIMIT]; /* [is_32_bit][number] */
	bool keeps_other_numbers;
	unsigned verdict; /* for a call that is chosen */
	bool only_counts; /* every chosen call, in total: judge has a short way for that */

	struct call_forms *forms;	 /* NULL until the arch is known */
	struct descriptors *descriptors; /* only for live lines */
	struct stack_names *names;
	const struct span_source *source;
	struct trace_lines lines;
	uint64_t calls_written;
	uint64_t searched_ns;
	bool has_told_of_lack[2];
};

/** The consumer's own part of a thread. */
struct traced_thread {
	uint64_t blocked_from_ns; /* of the call whose LINE_BLOCKED was written */
};

static struct trace_view *view_of(const struct span_consumer *consumer)
{
	return PC_CONTAINER_OF(consumer, struct trace_view, consumer);
}

/* A call of unknown length passes no limit, and one that is going on has lasted at least so long.
 */
static PC_ALWAYS_INLINE bool is_wanted(const struct trace_view *view, const struct span *span)
{
	const struct trace_options *options = view->options;
	bool is_chosen = (uint64_t)span->number < SYSCALL_NUMBER_LIMIT ?
		view->facts[!!(span->flags & SPAN_32_BIT)][span->number].is_chosen :
		view->keeps_other_numbers;
	return is_chosen && span_length(span) >= options->least_ns &&
		(!options->only_failures || call_error(span)) &&
		!u32_vec_has(&options->ignored_pids, span->thread.pid);
}

/* What is not whole by its nature raises no doubt. What may have been wanted does. */
static unsigned judge_part(
	const struct trace_view *view, const struct span *span, struct call_facts facts)
{
	bool is_natural =
		span->outcome == SPAN_NO_START ? facts.starts_task && !span->result : facts.exits;
	bool raises_doubt = facts.is_chosen && !is_natural &&
		!u32_vec_has(&view->options->ignored_pids, span->thread.pid);
	return (is_wanted(view, span) ? view->verdict & SPAN_TAKE : 0) |
		(raises_doubt ? 0 : SPAN_IGNORED);
}

/* Gives SPAN_FAILED for an error. */
static PC_ALWAYS_INLINE unsigned fill_key(
	const struct span *span, int64_t number, struct span_key *key)
{
	const int error = syscall_error(span->result, span->flags & SPAN_32_BIT);
	key->words[KEY_NUMBER] = (uint64_t)number;
	key->words[KEY_ERROR] = (uint64_t)error;
	return error ? SPAN_FAILED : 0;
}

static __attribute__((noinline)) unsigned judge_any(
	const struct trace_view *view, const struct span *span, struct span_key *key)
{
	const bool is_listed = (uint64_t)span->number < SYSCALL_NUMBER_LIMIT;
	const struct call_facts facts = is_listed ?
		view->facts[!!(span->flags & SPAN_32_BIT)][span->number] :
		(struct call_facts){ .is_chosen = view->keeps_other_numbers };
	const unsigned needed =
		view->descriptors && descriptors_need(view->descriptors, span) ? SPAN_TAKE : 0;
	if (span->outcome != SPAN_WHOLE)
		return needed | judge_part(view, span, facts);
	if (!is_wanted(view, span))
		return needed;
	if (view->options->split != TRACE_IN_TOTAL)
		key->words[KEY_OWNER] = (uint64_t)span->thread.pid << 32 |
			(view->options->split == TRACE_BY_THREAD ? span->thread.tid : 0);
	key->words[KEY_IS_32_BIT] = facts.is_32_bit;
	return needed | view->verdict |
		fill_key(span, is_listed ? facts.number : span->number, key);
}

static unsigned judge(
	const struct span_consumer *consumer, const struct span *span, struct span_key *key)
{
	const struct trace_view *view = view_of(consumer);
	if (!view->only_counts || span->outcome != SPAN_WHOLE || span->flags & SPAN_32_BIT ||
		(uint64_t)span->number >= SYSCALL_NUMBER_LIMIT)
		return judge_any(view, span, key);
	return view->facts[false][span->number].is_chosen ?
		SPAN_COUNT | fill_key(span, span->number, key) :
		0;
}

static bool is_one_of(const char *name, const char *const *names)
{
	for (; name && *names; names++)
		if (strcmp(name, *names) == 0)
			return true;
	return false;
}

static struct pc_error *learn_arch(
	struct trace_view *view, const char *arch, struct syscall_choice *choice)
{
	static const char *const exits[] = { "exit", "exit_group", NULL };
	static const char *const starts[] = { "clone", "clone3", "fork", "vfork", "execve", NULL };
	PC_TRY(syscall_choice_parse(&view->options->lists, arch, choice));
	PC_TRY(call_forms_create(arch, &view->forms));
	view->keeps_other_numbers = choice->others;
	for (int is_32_bit = 0; is_32_bit < 2; is_32_bit++)
		for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
			const char *name = syscall_name(syscall_table_of(arch, is_32_bit), number);
			int native = name && is_32_bit ?
				syscall_number(syscall_table_of(arch, false), name) :
				-1;
			view->facts[is_32_bit][number] = (struct call_facts){
				.number = (int16_t)(native < 0 ? number : native),
				.is_32_bit = is_32_bit && native < 0,
				.is_chosen = choice->numbers[is_32_bit][number],
				.exits = is_one_of(name, exits),
				.starts_task = is_one_of(name, starts),
			};
		}
	return NULL;
}

struct pc_error *trace_view_prepare(struct trace_view *view, const char *arch, struct buf *filter)
{
	struct syscall_choice choice;
	PC_TRY(learn_arch(view, arch, &choice));
	bool shows_descriptors = false;
	for (int is_32_bit = 0; is_32_bit < 2; is_32_bit++)
		for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
			shows_descriptors |= view->options->with_lines &&
				choice.numbers[is_32_bit][number] &&
				call_has_descriptors(view->forms, is_32_bit, number);
	if (shows_descriptors) {
		struct descriptors_options options = view->options->descriptors;
		options.arch = arch;
		PC_TRY(descriptors_create(&options, &view->descriptors));
		view->consumer.tick_ns = DESCRIPTORS_TICK_NS;
		for (int is_32_bit = 0; is_32_bit < 2; is_32_bit++)
			for (int number = 0; number < SYSCALL_NUMBER_LIMIT; number++)
				choice.numbers[is_32_bit][number] |= descriptors_need_number(
					view->descriptors, is_32_bit, number);
	}
	syscall_choice_put_filter(&choice, arch, filter);
	return buf_check(filter);
}

static void tell_of_lack(struct trace_view *view, bool is_32_bit)
{
	const struct syscall_table *table = call_forms_table(view->forms, is_32_bit);
	if (table->count || view->has_told_of_lack[is_32_bit])
		return;
	PC_DEINIT(buf) struct buf text = { 0 };
	syscall_table_lack(table, &text);
	notes_add(view->source->notes, NOTE_WARNING, "%s", buf_string(&text));
	view->has_told_of_lack[is_32_bit] = true;
}

/* The descriptors among the arguments are those before the call, and the result is after it. */
static struct pc_error *add_line(
	struct trace_view *view, const struct span *span, enum line_kind kind)
{
	struct trace_line line = { .call.span = *span, .kind = kind };
	if (view->descriptors) {
		bool has_files = call_find_arguments(view->forms, view->descriptors, &line.call);
		if (kind == LINE_CALL || kind == LINE_CONTINUED)
			descriptors_take_span(view->descriptors, span);
		has_files |= call_find_result(view->forms, view->descriptors, &line.call);
		line.ready_ns = has_files ? descriptors_ready_ns(view->descriptors) : 0;
	}
	tell_of_lack(view, span->flags & SPAN_32_BIT);
	return trace_lines_add(&view->lines, &line);
}

static struct pc_error *show_under_way(void *context, const struct span *span)
{
	struct trace_view *view = context;
	return is_wanted(view, span) ? add_line(view, span, LINE_UNDER_WAY) : NULL;
}

static void end(struct span_consumer *consumer)
{
	struct trace_view *view = view_of(consumer);
	trace_lines_deinit(&view->lines);
	stack_names_destroy(PC_MOVE(view->names));
}

static struct pc_error *begin(struct span_consumer *consumer, const struct span_source *source)
{
	struct trace_view *view = view_of(consumer);
	if (!(source->sight & SIGHT_SYSCALLS))
		return pc_error_new(PC_ERROR_NOT_FOUND,
			PC_REMEDY("make one with percore trace record"),
			"the recording lacks the entries into system calls, or their returns");
	struct syscall_choice choice;
	if (!view->forms)
		PC_TRY(learn_arch(view, source->arch, &choice));
	PC_TRY(stack_names_create(&view->names));
	view->source = source;
	view->lines = (struct trace_lines){ view->options, view->forms, view->names,
		source->is_live ? UINT64_MAX : source->input->recording->totals.first_time };
	if (!view->options->with_lines || view->options->json)
		return NULL;
	notes_add(source->notes, NOTE_INFO,
		"paths, buffers and structures show as addresses, since they are in the "
		"process's memory%s",
		source->is_live ? "" : "; a recording has no names for descriptors either");
	struct pc_error *error = calls_under_way_visit(
		&view->options->pids, &view->options->tids, show_under_way, view);
	if (error)
		end(consumer);
	return error;
}

static struct pc_error *take_span(
	struct span_consumer *consumer, const struct span *span, struct span_thread *thread)
{
	struct trace_view *view = view_of(consumer);
	const struct traced_thread *own = thread->own;
	bool was_shown = own->blocked_from_ns && own->blocked_from_ns == span->from_ns;
	bool is_news = was_shown ? span->outcome != SPAN_UNFINISHED : is_wanted(view, span);
	if (is_news && !consumer->is_done) {
		if (++view->calls_written == view->options->line_limit)
			consumer->is_done = true;
		return add_line(view, span, was_shown ? LINE_CONTINUED : LINE_CALL);
	}
	if (view->descriptors)
		descriptors_take_span(view->descriptors, span);
	return NULL;
}

static struct pc_error *take_step(struct span_consumer *consumer, const struct step *step,
	struct span_thread *thread, struct span_thread *other)
{
	struct trace_view *view = view_of(consumer);
	if (view->descriptors)
		descriptors_take_step(view->descriptors, step);
	if (step->kind != STEP_BLIND || consumer->is_done)
		return NULL;
	struct trace_line line = { .kind = LINE_GAP,
		.call.span = { step->time_ns, PC_MAX(step->blind.until_ns, step->time_ns),
			.cpu = step->cpu } };
	return trace_lines_add(&view->lines, &line);
}

static struct pc_error *preview(struct span_consumer *consumer, const struct step *step)
{
	struct trace_view *view = view_of(consumer);
	view->lines.start_ns = PC_MIN(view->lines.start_ns, step->time_ns);
	if (view->descriptors)
		descriptors_preview(view->descriptors, step);
	return NULL;
}

static struct pc_error *show_blocked(
	void *context, const struct span *span, struct span_thread *thread)
{
	struct trace_view *view = context;
	struct traced_thread *own = thread->own;
	if (span_length(span) < BLOCKED_NS || own->blocked_from_ns == span->from_ns ||
		!is_wanted(view, span))
		return NULL;
	own->blocked_from_ns = span->from_ns;
	return add_line(view, span, LINE_BLOCKED);
}

static struct pc_error *caught_up(struct span_consumer *consumer, uint64_t time_ns)
{
	struct trace_view *view = view_of(consumer);
	if (view->descriptors)
		descriptors_caught_up(view->descriptors, time_ns);
	/* JSON has one object for each call, so that they can be counted. */
	if (view->source->is_live && !view->options->json && !consumer->is_done &&
		time_ns >= view->searched_ns + BLOCKED_SEARCH_NS) {
		view->searched_ns = time_ns;
		PC_TRY(span_joiner_visit_syscalls(
			view->source->joiner, time_ns, show_blocked, view));
	}
	return trace_lines_write(&view->lines, time_ns);
}

static struct pc_error *thread_ended(struct span_consumer *consumer, struct span_thread *thread)
{
	struct trace_view *view = view_of(consumer);
	if (view->descriptors)
		descriptors_thread_ended(view->descriptors, thread);
	return NULL;
}

static struct pc_error *write_summary(struct trace_view *view, const struct span_period *period)
{
	struct span_table *table = view->source->table;
	for (size_t at = 0; at < span_table_count(table); at++)
		tell_of_lack(view, span_table_row(table, at)->longest.flags & SPAN_32_BIT);
	if (view->options->with_lines && !view->options->json)
		PC_TRY(file_write_all(view->options->fd, "\n", 1, "the trace"));
	const struct trace_summary summary = { view->options, view->forms, view->names };
	return trace_summary_write(&summary, view->source, period);
}

static struct pc_error *report(struct span_consumer *consumer, const struct span_period *period)
{
	struct trace_view *view = view_of(consumer);
	if (view->descriptors && period->is_last)
		descriptors_caught_up(view->descriptors, period->to_ns);
	PC_TRY(trace_lines_write(&view->lines, period->is_last ? UINT64_MAX : period->to_ns));
	if (view->options->with_summary)
		return write_summary(view, period);
	if (period->doubts.lost_events && !consumer->is_done) {
		PC_DEINIT(buf) struct buf count = { 0 };
		amount_put_count(&count, period->doubts.lost_events, "event");
		notes_add(view->source->notes, NOTE_WARNING, "lost %s, so calls are missing: %s",
			buf_string(&count),
			view->source->is_live ? "raise -m, choose calls with -e, or use -s" :
						"record with a larger -m");
	}
	return NULL;
}

struct pc_error *trace_view_create(const struct trace_options *options, struct trace_view **ret)
{
	static const struct span_consumer_ops for_lines = { .begin = begin,
		.judge = judge,
		.take_span = take_span,
		.take_step = take_step,
		.preview = preview,
		.caught_up = caught_up,
		.thread_ended = thread_ended,
		.report = report,
		.end = end };
	static const struct span_consumer_ops for_summary = {
		.begin = begin, .judge = judge, .report = report, .end = end
	};
	struct trace_view *view = *ret = calloc(1, sizeof(*view));
	PC_TRY_ALLOC(view);
	view->options = options;
	view->verdict =
		(options->with_lines ? SPAN_TAKE : 0) | (options->with_summary ? SPAN_COUNT : 0);
	view->only_counts = !options->with_lines && !options->least_ns && !options->only_failures &&
		!options->ignored_pids.count && options->split == TRACE_IN_TOTAL;
	view->consumer = (struct span_consumer){ options->with_lines ? &for_lines : &for_summary,
		SPAN_BIT(SPAN_SYSCALL), .thread_bytes = sizeof(struct traced_thread) };
	return NULL;
}

void trace_view_destroy(struct trace_view *view)
{
	if (!view)
		return;
	descriptors_destroy(view->descriptors);
	call_forms_destroy(view->forms);
	free(view);
}

struct span_consumer *trace_view_consumer(struct trace_view *view)
{
	return &view->consumer;
}
