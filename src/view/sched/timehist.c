/* Gathers each thread's spans into stays, and follows the idle task, which has no spans. */
#include "profile/input.h"
#include "sys/proc.h"
#include "tasks/tasks.h"
#include "view/sched/timehist_state.h"

static struct timehist *hist_of(struct span_consumer *consumer)
{
	return PC_CONTAINER_OF(consumer, struct timehist, report.consumer);
}

static void end(struct span_consumer *consumer)
{
	struct timehist *hist = hist_of(consumer);
	vec_deinit(&hist->cpus);
	map_deinit(&hist->chain_by_stack);
	intern_deinit(&hist->chains);
	map_deinit(&hist->idle_chain_by_key);
	vec_deinit(&hist->idle_chains);
	sched_report_end(consumer);
}

static struct pc_error *check_source(const struct timehist *hist, const struct span_source *source)
{
	const struct timehist_options *shown = &hist->shown;
	const char *option = NULL, *lack = NULL;
	if (!(source->sight & SIGHT_SCHEDULER) && (shown->idle || shown->next || shown->priority)) {
		option = shown->idle ? "--idle-hist" : shown->next ? "--next" : "--show-prio";
		lack = "sched:sched_switch";
	} else if (!(source->sight & SIGHT_WAKERS) && shown->wakeups) {
		option = "--wakeups";
		lack = "sched:sched_waking";
	} else if (!(source->sight & SIGHT_MIGRATIONS) &&
		(shown->migrations || shown->pre_migration)) {
		option = shown->migrations ? "--migrations" : "--pre-migrations";
		lack = "sched:sched_migrate_task";
	}
	if (!option)
		return NULL;
	return pc_error_new(PC_ERROR_NOT_FOUND,
		source->is_live ? "leave it out, or run this as root" :
				  "leave it out, or record with percore sched record, as root",
		"%s needs the tracepoint %s", option, lack);
}

static struct pc_error *begin(struct span_consumer *consumer, const struct span_source *source)
{
	struct timehist *hist = hist_of(consumer);
	struct pc_error *error =
		sched_report_begin(&hist->report, source) ?: check_source(hist, source);
	hist->has_stacks = source->sight & SIGHT_STACKS && !hist->shown.no_stacks;
	if (error)
		end(consumer);
	return error;
}

static struct length length_of(const struct timehist *hist, const struct span *span)
{
	if (PC_LIKELY(span->outcome == SPAN_WHOLE))
		return (struct length){ span_length(span), LENGTH_KNOWN };
	bool is_unknown = span->outcome == SPAN_UNKNOWN || hist->was_blind;
	return (struct length){ .sureness = is_unknown ? LENGTH_UNKNOWN : LENGTH_UNSEEN };
}

static void add_to_stay(
	const struct timehist *hist, struct timehist_thread *own, const struct span *span)
{
	const struct length length = length_of(hist, span),
			    unknown = { .sureness = LENGTH_UNKNOWN };
	struct stay *stay = &own->stay;
	if (span->kind == SPAN_SLEEP) {
		stay->off_cpu = length;
		stay->delay = unknown; /* until a wait for a CPU follows */
	} else if (span->kind == SPAN_CPU_WAIT) {
		stay->delay = length;
		if (span->flags & SPAN_PREEMPTED || length.sureness != LENGTH_KNOWN)
			stay->off_cpu = length;
		else if (stay->off_cpu.sureness == LENGTH_KNOWN)
			stay->off_cpu.ns += length.ns;
		bool was_moved = own->moved_ns > span->from_ns && own->moved_ns <= span->to_ns;
		stay->pre_migration_ns = was_moved && length.ns ? own->moved_ns - span->from_ns : 0;
	} else {
		stay->run = length;
		stay->stack = span->thread.stack;
		stay->is_of_target = span->flags & SPAN_OF_TARGET;
		if (length.sureness != LENGTH_KNOWN)
			stay->off_cpu = stay->delay = length;
	}
}

/* Live, a process may be gone before it is looked up, but then its start was seen. */
static uint32_t find_parent(
	const struct timehist *hist, const struct span_thread *thread, uint64_t time_ns)
{
	const struct span_source *source = hist->report.source;
	const struct span_thread *leader = span_joiner_find(source->joiner, thread->pid) ?: thread;
	uint32_t creator = ((const struct timehist_thread *)leader->own)->creator_pid;
	if (creator && creator != thread->pid)
		return creator;
	if (!creator && leader->tid == thread->pid && hist->report.options.follows_command &&
		sched_report_has_tracepoints(&hist->report) && !hist->was_blind)
		return (uint32_t)getpid();
	if (source->is_live) {
		struct proc_status status;
		return pc_failed(proc_read_status(&SYS_ROOTS_HOST, thread->pid, &status)) ?
			STEP_NO_ID :
			status.parent_pid ?:
					    STEP_NO_ID;
	}
	struct task task;
	tasks_find_without_kernel(source->input->tasks, thread->pid, thread->pid, time_ns, &task);
	return task.parent_pid ?: STEP_NO_ID;
}

static struct pc_error *count(
	struct timehist *hist, const struct span *span, struct span_thread *thread)
{
	struct sched_account *account;
	PC_TRY(sched_report_count(&hist->report, span, thread, &account));
	if (PC_UNLIKELY(account && !account->parent_pid) && thread->pid != STEP_NO_ID &&
		(hist->shown.only_summary || hist->shown.with_summary))
		account->parent_pid = find_parent(hist, thread, span->to_ns);
	return NULL;
}

/* Without the tracepoint, a thread's last run ends with no step that we are shown. */
static struct pc_error *put_run(
	struct timehist *hist, const struct span *span, struct span_thread *thread)
{
	struct timehist_thread *own = thread->own;
	const struct step step = { span->to_ns, .cpu = span->cpu, .sched.state = span->state };
	if (own->stay.is_of_target && hist->has_lines && span->outcome != SPAN_UNFINISHED)
		PC_TRY(timehist_put_stay(hist, &step, thread, NULL, &own->stay));
	own->stay = (struct stay){ 0 };
	return NULL;
}

static struct pc_error *take_span(
	struct span_consumer *consumer, const struct span *span, struct span_thread *thread)
{
	struct timehist *hist = hist_of(consumer);
	if (hist->shown.idle)
		return NULL;
	add_to_stay(hist, thread->own, span);
	if (hist->has_rows && span->flags & SPAN_OF_TARGET)
		PC_TRY(count(hist, span, thread));
	if (PC_UNLIKELY(!sched_report_has_tracepoints(&hist->report)) && span->kind == SPAN_RUN)
		return put_run(hist, span, thread);
	return NULL;
}

static struct pc_error *add_idle_chain(struct timehist *hist, const struct span *span)
{
	uint32_t number;
	bool added;
	PC_TRY(timehist_chain(hist, span->thread.stack, &number));
	struct map_entry *entry =
		map_insert(&hist->idle_chain_by_key, (uint64_t)span->cpu << 32 | number, &added);
	PC_TRY_ALLOC(entry);
	if (added) {
		entry->value = hist->idle_chains.count;
		PC_TRY_ALLOC(vec_push(&hist->idle_chains,
			((struct idle_chain){ intern_at(&hist->chains, number), span->cpu })));
	}
	hist->idle_chains.items[entry->value].idle_ns += span_length(span);
	hist->idle_chains.items[entry->value].count++;
	return NULL;
}

/* The idle task's run counts as one of the thread that left the CPU to it. That may have ended by
 * then, so a span without a length opens its account now. */
static struct pc_error *note_last_thread(struct timehist *hist, struct timehist_cpu *cpu,
	const struct step *step, struct span_thread *thread)
{
	cpu->last_thread = (struct span_party){ step->stack, thread->id, thread->pid, thread->tid,
		thread->name };
	const struct span empty = { step->time_ns, step->time_ns, cpu->last_thread,
		.cpu = step->cpu, .kind = SPAN_RUN, .outcome = SPAN_NO_START };
	PC_TRY(count(hist, &empty, thread));
	cpu->last_link = ((const struct timehist_thread *)thread->own)->link;
	return NULL;
}

static struct pc_error *count_idle_run(
	struct timehist *hist, const struct timehist_cpu *cpu, const struct step *step)
{
	const struct span_party *last = &cpu->last_thread;
	const struct span span = { cpu->switched_ns, step->time_ns, *last, .cpu = step->cpu,
		.kind = SPAN_RUN };
	struct timehist_thread own = { cpu->last_link };
	struct span_thread ended = { last->id, last->pid, last->tid, last->name, .own = &own };
	struct span_thread *thread = span_joiner_find(hist->report.source->joiner, last->id);
	PC_TRY(count(hist, &span, thread ?: &ended));
	return hist->has_stacks && last->stack ? add_idle_chain(hist, &span) : NULL;
}

static struct length length_between(const struct timehist *hist, uint64_t from_ns, uint64_t to_ns)
{
	if (from_ns && from_ns >= hist->sight_ns && to_ns >= from_ns)
		return (struct length){ to_ns - from_ns, LENGTH_KNOWN };
	return (struct length){ .sureness = hist->was_blind ? LENGTH_UNKNOWN : LENGTH_UNSEEN };
}

static struct pc_error *end_idle_run(struct timehist *hist, struct timehist_cpu *cpu,
	const struct step *step, const struct span_thread *next)
{
	if (!timehist_counts_idle(hist) || !sched_report_keeps(&hist->report, step))
		return NULL;
	struct stay stay = { .off_cpu.sureness = LENGTH_UNKNOWN, .run.sureness = LENGTH_UNKNOWN };
	if (cpu->is_idle || !cpu->switched_ns) {
		stay.run = length_between(hist, cpu->switched_ns, step->time_ns);
		stay.off_cpu = length_between(hist, cpu->busy_from_ns, cpu->switched_ns);
		timehist_add_idle(hist, cpu, step->time_ns);
	}
	if (hist->shown.idle && stay.run.sureness == LENGTH_KNOWN && cpu->last_thread.id)
		PC_TRY(count_idle_run(hist, cpu, step));
	return hist->has_lines ? timehist_put_stay(hist, step, NULL, next, &stay) : NULL;
}

static struct timehist_cpu *find_cpu(struct timehist *hist, unsigned number)
{
	while (PC_UNLIKELY(number >= hist->cpus.count))
		if (!vec_add(&hist->cpus))
			return NULL;
	return &hist->cpus.items[number];
}

static struct pc_error *take_switch(struct timehist *hist, const struct step *step,
	struct span_thread *thread, struct span_thread *next)
{
	struct timehist_cpu *cpu = find_cpu(hist, step->cpu);
	PC_TRY_ALLOC(cpu);
	if (sched_report_keeps(&hist->report, step)) {
		hist->first_kept_ns = hist->first_kept_ns ?: step->time_ns;
		hist->last_kept_ns = step->time_ns;
		cpu->switches++;
	}
	if (thread) {
		struct timehist_thread *own = thread->own;
		/* Only a CPU's first switch ends a run that began before the watching. */
		if (PC_UNLIKELY(own->stay.run.sureness == LENGTH_UNSEEN) && cpu->switched_ns)
			own->stay.off_cpu.sureness = own->stay.delay.sureness =
				own->stay.run.sureness = LENGTH_UNKNOWN;
		if (own->stay.is_of_target && hist->has_lines)
			PC_TRY(timehist_put_stay(hist, step, thread, next, &own->stay));
		own->stay = (struct stay){ 0 };
		if (hist->shown.idle && !next)
			PC_TRY(note_last_thread(hist, cpu, step, thread));
	} else {
		PC_TRY(end_idle_run(hist, cpu, step, next));
		cpu->busy_from_ns = step->time_ns;
	}
	if (next) {
		struct timehist_thread *own = next->own;
		own->stay.first_priority = step->sched.other_priority;
		own->stay.has_first_priority = true;
	}
	cpu->is_idle = !next;
	cpu->switched_ns = step->time_ns;
	return NULL;
}

static bool shows(const struct timehist *hist, const struct step *step,
	const struct span_thread *thread, const struct span_thread *other)
{
	return hist->has_lines && !hist->shown.idle && other &&
		(other->is_target || (thread && thread->is_target)) &&
		sched_report_keeps(&hist->report, step);
}

/* What was seen of the idle runs so far still counts. A CPU that comes back begins with a gap. */
static struct pc_error *take_blindness(struct timehist *hist, const struct step *step)
{
	timehist_add_open_idle(hist, step->time_ns);
	vec_for_each (cpu, &hist->cpus)
		cpu->is_leaving = false;
	hist->sight_ns = PC_MAX(hist->sight_ns, step->blind.until_ns);
	hist->was_blind = true;
	if (!hist->has_lines)
		return NULL;
	timehist_put_titles(hist);
	return sched_report_put_outage(&hist->report, step);
}

static struct pc_error *take_offline(struct timehist *hist, const struct step *step)
{
	struct timehist_cpu *cpu = find_cpu(hist, step->cpu);
	PC_TRY_ALLOC(cpu);
	cpu->is_leaving = true;
	if (!hist->has_lines)
		return NULL;
	timehist_put_titles(hist);
	return sched_report_put_outage(&hist->report, step);
}

static struct pc_error *take_step(struct span_consumer *consumer, const struct step *step,
	struct span_thread *thread, struct span_thread *other)
{
	struct timehist *hist = hist_of(consumer);
	switch (step->kind) {
	case STEP_SWITCH:
		return take_switch(hist, step, thread, other);
	case STEP_WAKE:
		if (step->flags & STEP_NEW_THREAD && thread && other)
			((struct timehist_thread *)other->own)->creator_pid = thread->pid;
		return hist->shown.wakeups && shows(hist, step, thread, other) ?
			timehist_put_wakeup(hist, step, thread, other) :
			NULL;
	case STEP_MIGRATE:
		if (other)
			((struct timehist_thread *)other->own)->moved_ns = step->time_ns;
		return hist->shown.migrations && shows(hist, step, thread, other) ?
			timehist_put_migration(hist, step, thread, other) :
			NULL;
	case STEP_BLIND:
		return take_blindness(hist, step);
	case STEP_OFFLINE:
		return take_offline(hist, step);
	default:
		return NULL;
	}
}

static struct pc_error *report(struct span_consumer *consumer, const struct span_period *period)
{
	return timehist_report(hist_of(consumer), period);
}

struct span_consumer *sched_timehist_create(
	const struct sched_options *options, const struct timehist_options *shown)
{
	static const struct span_consumer_ops ops = { .begin = begin,
		.take_span = take_span,
		.take_step = take_step,
		.caught_up = sched_report_catch_up,
		.thread_ended = sched_report_end_thread,
		.report = report,
		.end = end };
	struct timehist *hist = malloc(sizeof(*hist));
	if (!hist)
		return NULL;
	/* A stay that is shown may follow a wait on a CPU, or at a time, that is not. */
	*hist = (struct timehist){ .shown = *shown,
		.has_lines = !shown->only_summary,
		.has_rows = shown->only_summary || shown->with_summary ||
			sched_options_need_rows(options),
		.report = { .consumer = { .ops = &ops,
				    .kinds = shown->idle ? SPAN_BIT(SPAN_RUN) : SPANS_OF_SCHEDULER,
				    .wants_others = true,
				    .thread_bytes = sizeof(struct timehist_thread) },
			.options = *options,
			.counted = SPAN_RUN,
			.noun = shown->idle ? "idle time" : "run",
			.plural = shown->idle ? "idle times" : "runs" } };
	return &hist->report.consumer;
}
