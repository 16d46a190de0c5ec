/* The joiner's threads and periods, and the way from a span to the consumer.
 *
 * The scheduler names a thread that it wakes or runs by its id alone. Its process and its cgroup,
 * and so whether it is a target, show only in a step that it takes itself. The spans that end
 * before its first such step are therefore held until then. Where some CPUs are not watched, every
 * sleep and wait is held in the same way, since a STEP_MOVED just after the thread's return shows
 * that it may have run elsewhere in the meantime.
 */
#include "base/clock.h"
#include "profile/input.h"
#include "spans/joined.h"
#include "tasks/tasks.h"

/** Past this, a thread's spans go on as they are. It takes missed steps to get there. */
#define HELD_SPANS_LIMIT 4

/** More are refused. Linux has no more ids than this. */
#define THREAD_LIMIT (1U << 22)

/** A thread that has exited is gone within this time. */
#define DYING_NS (10 * NS_PER_S)

static void thread_destroy(struct joined_thread *thread)
{
	vec_deinit(&thread->held);
	vec_deinit(&thread->calls);
	free(thread);
}

struct pc_error *span_joiner_create(
	const struct span_joiner_options *options, struct span_joiner **ret)
{
	PC_SCOPED(span_joiner) struct span_joiner *joiner = calloc(1, sizeof(*joiner));
	PC_TRY_ALLOC(joiner);
	const struct span_request *request = &options->request;
	struct span_consumer *consumer = joiner->consumer = request->consumer;
	struct span_source *source = &joiner->source;
	joiner->options = *options;
	*source = (struct span_source){ .input = options->input,
		.is_live = options->is_live,
		.sight = options->events->sight,
		.arch = perf_header_string(options->input->header, FEATURE_ARCH) ?: "",
		.functions = options->events->functions,
		.notes = request->notes,
		.cgroups = request->cgroups,
		.joiner = joiner };
	PC_TRY(span_table_create(request->max_bytes / 2, request->slowest, &source->table));
	if (consumer->ops->begin)
		PC_TRY(consumer->ops->begin(consumer, source));
	joiner->has_begun = true;
	*ret = PC_MOVE(joiner);
	return NULL;
}

void span_joiner_destroy(struct span_joiner *joiner)
{
	if (!joiner)
		return;
	if (joiner->has_begun && joiner->consumer->ops->end)
		joiner->consumer->ops->end(joiner->consumer);
	map_for_each (entry, &joiner->threads)
		thread_destroy(entry->pointer);
	map_deinit(&joiner->threads);
	map_deinit(&joiner->exited);
	span_table_destroy(joiner->source.table);
	free(joiner);
}

struct span_thread *span_joiner_find(const struct span_joiner *joiner, uint32_t id)
{
	struct joined_thread *thread = map_pointer(&joiner->threads, id);
	return thread ? &thread->shown : NULL;
}

const struct span_period *span_joiner_period(const struct span_joiner *joiner)
{
	return &joiner->period;
}

static void judge_thread(const struct span_joiner *joiner, struct joined_thread *thread)
{
	const struct span_selection *selection = &joiner->options.request.selection;
	struct span_thread *shown = &thread->shown;
	shown->is_target = thread->is_followed &&
		span_selection_keeps_thread(selection, shown->pid, shown->tid, &shown->name) &&
		(!selection->keeps_cgroup ||
			(shown->cgroup &&
				selection->keeps_cgroup(selection->context, shown->cgroup)));
}

static struct joined_thread *add_thread(struct span_joiner *joiner, uint32_t id)
{
	size_t own_at = pc_align_up(sizeof(struct joined_thread), 16);
	size_t own_bytes = joiner->consumer->thread_bytes;
	struct joined_thread *thread =
		joiner->threads.count < THREAD_LIMIT ? calloc(1, own_at + own_bytes) : NULL;
	struct map_entry *entry = thread ? map_insert(&joiner->threads, id, NULL) : NULL;
	if (!entry) {
		free(thread);
		return NULL;
	}
	thread->shown = (struct span_thread){ .id = id,
		.pid = STEP_NO_ID,
		.tid = id,
		.own = own_bytes ? (char *)thread + own_at : NULL };
	thread->is_followed = !joiner->options.follows;
	judge_thread(joiner, thread);
	return entry->pointer = thread;
}

static inline struct joined_thread *joiner_thread(struct span_joiner *joiner, uint32_t id)
{
	return map_pointer(&joiner->threads, id) ?: add_thread(joiner, id);
}

static PC_ALWAYS_INLINE struct pc_error *deliver(
	struct span_joiner *joiner, struct joined_thread *thread, struct span *span)
{
	struct span_consumer *consumer = joiner->consumer;
	bool is_of_scheduler = SPAN_BIT(span->kind) & SPANS_OF_SCHEDULER;
	bool is_of_target = thread->shown.is_target &&
		span_selection_keeps_place(&joiner->options.request.selection, span);
	if (!is_of_target && !(consumer->wants_others && is_of_scheduler))
		return NULL;
	/* Until its exec, the command waits for us. */
	if (PC_UNLIKELY(span->outcome == SPAN_NO_START) && joiner->options.targets_are_new &&
		is_of_target && is_of_scheduler && span->kind != SPAN_RUN)
		return NULL;
	span->flags |= is_of_target ? SPAN_OF_TARGET : 0;

	struct span_key key = { 0 };
	unsigned verdict =
		consumer->ops->judge ? consumer->ops->judge(consumer, span, &key) : SPAN_TAKE;
	if (PC_UNLIKELY(span->outcome != SPAN_WHOLE))
		joiner->period.doubts.spans[span->kind][span->outcome] +=
			is_of_target && !(verdict & SPAN_IGNORED);
	else if (verdict & SPAN_COUNT)
		span_table_add(joiner->source.table, &key, span, verdict & SPAN_FAILED);
	return verdict & SPAN_TAKE && consumer->ops->take_span ?
		consumer->ops->take_span(consumer, span, &thread->shown) :
		NULL;
}

static struct pc_error *release_held(struct span_joiner *joiner, struct joined_thread *thread)
{
	const struct span_thread *shown = &thread->shown;
	vec_for_each (span, &thread->held) {
		span->thread.pid = shown->pid;
		span->thread.tid = shown->tid;
		span->cgroup = shown->cgroup;
		PC_TRY(deliver(joiner, thread, span));
	}
	vec_deinit(&thread->held);
	return NULL;
}

struct pc_error *joiner_emit(
	struct span_joiner *joiner, struct joined_thread *thread, struct span *span)
{
	bool may_prove_false = joiner->options.misses_cpus &&
		joiner->options.events->has_migrations &&
		(span->kind == SPAN_SLEEP || span->kind == SPAN_CPU_WAIT);
	if (PC_LIKELY(thread->is_identified && !may_prove_false))
		return deliver(joiner, thread, span);
	if (thread->held.count == HELD_SPANS_LIMIT)
		PC_TRY(release_held(joiner, thread));
	PC_TRY_ALLOC(vec_push(&thread->held, *span));
	return NULL;
}

static struct pc_error *forget(struct span_joiner *joiner, struct joined_thread *thread)
{
	struct span_consumer *consumer = joiner->consumer;
	struct pc_error *error = release_held(joiner, thread);
	if (!error && consumer->ops->thread_ended)
		error = consumer->ops->thread_ended(consumer, &thread->shown);
	map_remove(&joiner->threads, thread->shown.id);
	thread_destroy(thread);
	return error;
}

static bool is_same_name(const struct thread_name *a, const struct thread_name *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

static PC_ALWAYS_INLINE void identify(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *step)
{
	struct span_thread *shown = &thread->shown;
	bool is_followed = step->flags & STEP_OF_TARGET;
	if (PC_LIKELY(thread->is_identified && shown->pid == step->pid &&
		    thread->is_followed == is_followed && shown->cgroup == step->cgroup &&
		    is_same_name(&shown->name, &step->name)))
		return;
	/* The last switch of a thread that is reaped already no longer tells whose it is. */
	if (step->pid != STEP_NO_ID) {
		shown->pid = step->pid;
		shown->tid = step->tid;
		thread->is_followed = is_followed;
		joiner->ids_are_hosts |= step->tid != step->id;
	}
	shown->cgroup = step->cgroup ?: shown->cgroup;
	shown->name = step->name.text[0] ? step->name : shown->name;
	thread->is_identified = true;
	judge_thread(joiner, thread);
}

static bool follows_phases(const struct span_joiner *joiner)
{
	return joiner->consumer->kinds & SPANS_OF_SCHEDULER;
}

/** Finds the thread that took a step. *ret is NULL for the idle task. */
static PC_ALWAYS_INLINE struct pc_error *find_taker(
	struct span_joiner *joiner, const struct step *step, struct joined_thread **ret)
{
	if (!step->id)
		return NULL;
	struct joined_thread *thread = *ret = joiner_thread(joiner, step->id);
	PC_TRY_ALLOC(thread);
	/* An interrupt can come in the middle of a switch, and so can what the scheduler itself
	 * wakes: the thread has then left by the records, and is still the current one. */
	bool proves_running = step->kind != STEP_ARRIVE && step->kind != STEP_MOVED &&
		(step->kind != STEP_WAKE || thread->phase == PHASE_UNSEEN) &&
		step->kind != STEP_MIGRATE;
	if (PC_UNLIKELY(thread->phase != PHASE_RUNNING || thread->cpu != step->cpu) &&
		proves_running && follows_phases(joiner))
		PC_TRY(joiner_see_running(joiner, thread, step));
	identify(joiner, thread, step);
	if (PC_LIKELY(!thread->held.count) || step->kind == STEP_ARRIVE)
		return NULL;
	if (step->kind == STEP_MOVED && joiner->options.misses_cpus)
		vec_for_each (span, &thread->held)
			span->outcome = span->outcome == SPAN_WHOLE ? SPAN_UNKNOWN : span->outcome;
	return release_held(joiner, thread);
}

/* An id that is given to a new thread has an old one only if its death was missed. */
static struct pc_error *begin_life(struct span_joiner *joiner, const struct joined_thread *parent,
	const struct step *step, struct joined_thread **ret)
{
	map_remove(&joiner->exited, step->sched.other_id);
	struct joined_thread *old = map_pointer(&joiner->threads, step->sched.other_id);
	if (old && old->phase != PHASE_UNSEEN && old != parent) {
		PC_TRY(joiner_end_phase(joiner, old, SPAN_UNKNOWN));
		PC_TRY(joiner_end_calls(joiner, old, SPAN_NO_RETURN));
		PC_TRY(forget(joiner, old));
	}
	struct joined_thread *child = *ret = joiner_thread(joiner, step->sched.other_id);
	PC_TRY_ALLOC(child);
	if (parent && !child->is_identified) {
		child->is_followed = parent->is_followed;
		child->shown.cgroup = parent->shown.cgroup;
		judge_thread(joiner, child);
	}
	return NULL;
}

/** Finds the thread that a step of the scheduler is about. *ret is NULL for the idle task. */
static PC_ALWAYS_INLINE struct pc_error *find_other(struct span_joiner *joiner,
	const struct joined_thread *taker, const struct step *step, struct joined_thread **ret)
{
	const struct step_sched *sched = &step->sched;
	if (!sched->other_id)
		return NULL;
	if (PC_UNLIKELY(step->flags & STEP_NEW_THREAD))
		PC_TRY(begin_life(joiner, taker, step, ret));
	else
		PC_TRY_ALLOC(*ret = joiner_thread(joiner, sched->other_id));
	if (PC_UNLIKELY(!is_same_name(&(*ret)->shown.name, &sched->other_name)) &&
		sched->other_name.text[0]) {
		(*ret)->shown.name = sched->other_name;
		judge_thread(joiner, *ret);
	}
	return NULL;
}

static void take_blindness(struct span_joiner *joiner, const struct step *step)
{
	joiner->period.doubts.lost_events += step->blind.lost_events;
	joiner->blind_until_ns = PC_MAX(joiner->blind_until_ns, step->blind.until_ns);
	uint64_t from_ns = PC_MAX(step->time_ns, joiner->counted_blind_ns);
	uint64_t to_ns = PC_MIN(step->blind.until_ns, joiner->period.to_ns);
	if (from_ns < to_ns) {
		joiner->period.doubts.blind_ns += to_ns - from_ns;
		joiner->counted_blind_ns = to_ns;
	}
}

static PC_ALWAYS_INLINE struct pc_error *move(struct span_joiner *joiner, const struct step *step,
	struct joined_thread *thread, struct joined_thread *other)
{
	switch (step->kind) {
	case STEP_SWITCH:
		if (PC_UNLIKELY(joiner->running[step->cpu] != step->id))
			PC_TRY(joiner_lose_track(joiner,
				map_pointer(&joiner->threads, joiner->running[step->cpu]),
				step->cpu));
		joiner->running[step->cpu] = step->sched.other_id;
		if (thread)
			PC_TRY(joiner_leave(joiner, thread, step, step->sched.state, other));
		return other ? joiner_arrive(joiner, other, step->cpu) : NULL;
	case STEP_WAKE:
		return other ? joiner_wake(joiner, thread, other, step) : NULL;
	case STEP_MIGRATE:
		if (other)
			other->has_moved = true;
		if (other && other->phase == PHASE_WAITING && step->sched.to_cpu < CPUSET_LIMIT)
			other->cpu = (uint16_t)step->sched.to_cpu;
		return NULL;
	case STEP_LEAVE:
		thread->left_ns = joiner->now_ns;
		return follows_phases(joiner) ?
			joiner_leave(joiner, thread, step, step->sched.state, NULL) :
			NULL;
	case STEP_ARRIVE:
		return follows_phases(joiner) ? joiner_arrive(joiner, thread, step->cpu) : NULL;
	default:
		return NULL;
	}
}

static struct pc_error *note_exit(struct span_joiner *joiner, uint32_t id)
{
	if (joiner->exited.count >= joiner->exited_limit) {
		PC_DEINIT(vec) struct u64_vec gone = { 0 };
		map_for_each (entry, &joiner->exited)
			PC_TRY_ALLOC(joiner->now_ns - entry->value < DYING_NS ||
				vec_push(&gone, entry->key));
		vec_for_each (key, &gone)
			map_remove(&joiner->exited, *key);
		joiner->exited_limit = 2 * joiner->exited.count + 1024;
	}
	struct map_entry *entry = map_insert(&joiner->exited, id, NULL);
	PC_TRY_ALLOC(entry);
	entry->value = joiner->now_ns;
	return NULL;
}

static bool is_dying(const struct span_joiner *joiner, const struct step *step)
{
	const struct map_entry *entry = map_find(&joiner->exited, step->id);
	return entry && joiner->now_ns - entry->value < DYING_NS &&
		entry->value >= joiner->blind_until_ns;
}

static struct pc_error *take_exit(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *step)
{
	if (follows_phases(joiner)) {
		PC_TRY(joiner_leave(joiner, thread, step, LEAVE_DEAD, NULL));
		PC_TRY(note_exit(joiner, step->id));
	}
	PC_TRY(joiner_end_calls(joiner, thread, SPAN_NO_RETURN));
	return forget(joiner, thread);
}

static struct pc_error *take_syscall_return(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *step)
{
	struct joined_thread *caller = joiner_find_exec_caller(joiner, thread, step);
	if (PC_LIKELY(!caller))
		return joiner_take_call(joiner, thread, step);
	PC_TRY(joiner_take_call(joiner, caller, step));
	PC_TRY(joiner_end_phase(joiner, caller, SPAN_UNKNOWN));
	PC_TRY(joiner_end_calls(joiner, caller, SPAN_NO_RETURN));
	return forget(joiner, caller);
}

static struct pc_error *report(struct span_joiner *joiner)
{
	const struct span_joiner_options *options = &joiner->options;
	if (options->collect)
		options->collect(options->context, joiner->source.table, &joiner->period);
	PC_TRY(joiner->consumer->ops->report(joiner->consumer, &joiner->period));
	span_table_clear(joiner->source.table);
	return NULL;
}

/* A recording may have nothing for ages, or a time that is damaged, so it skips empty intervals. */
static struct pc_error *report_intervals_until(struct span_joiner *joiner, uint64_t time_ns)
{
	struct span_period *period = &joiner->period;
	uint64_t interval_ns = joiner->options.request.interval_ns;
	while (interval_ns && time_ns >= period->to_ns && period->to_ns != UINT64_MAX) {
		PC_TRY(report(joiner));
		uint64_t skipped =
			joiner->source.is_live ? 0 : (time_ns - period->to_ns) / interval_ns;
		period->number += skipped + 1;
		period->from_ns = period->to_ns + skipped * interval_ns;
		period->to_ns = period->from_ns + PC_MIN(interval_ns, UINT64_MAX - period->from_ns);
		period->doubts = (struct span_doubts){ 0 };
		take_blindness(joiner,
			&(struct step){
				period->from_ns, .blind.until_ns = joiner->blind_until_ns });
	}
	return NULL;
}

void span_joiner_start(struct span_joiner *joiner, uint64_t start_ns)
{
	uint64_t interval_ns = joiner->options.request.interval_ns;
	joiner->period = (struct span_period){ .start_ns = start_ns,
		.from_ns = start_ns,
		.to_ns = start_ns + PC_MIN(interval_ns ?: UINT64_MAX, UINT64_MAX - start_ns),
		.number = interval_ns != 0 };
	joiner->counted_blind_ns = start_ns;
}

struct pc_error *span_joiner_take(struct span_joiner *joiner, const struct step *step)
{
	struct span_consumer *consumer = joiner->consumer;
	struct joined_thread *thread = NULL, *other = NULL;
	joiner->now_ns = PC_MAX(joiner->now_ns, step->time_ns);
	if (PC_UNLIKELY(step->time_ns >= joiner->period.to_ns))
		PC_TRY(report_intervals_until(joiner, step->time_ns));
	if (PC_UNLIKELY(joiner->exited.count) && is_dying(joiner, step))
		return NULL;
	PC_TRY(find_taker(joiner, step, &thread));
	switch (step->kind) {
	case STEP_SWITCH:
	case STEP_WAKE:
	case STEP_MIGRATE:
		PC_TRY(find_other(joiner, thread, step, &other));
		break;
	case STEP_BLIND:
		take_blindness(joiner, step);
		break;
	case STEP_OFFLINE:
		break;
	default:
		if (!thread)
			return NULL;
		if (step->kind == STEP_MOVED) {
			thread->moved_ns = joiner->now_ns;
			return NULL;
		}
		if (step->kind == STEP_SYSCALL_RETURN)
			return take_syscall_return(joiner, thread, step);
		if (step->kind <= STEP_RETURN)
			return joiner_take_call(joiner, thread, step);
		if (step->kind == STEP_EXIT)
			return take_exit(joiner, thread, step);
		if (step->kind == STEP_STACK) {
			thread->stack = step->stack;
			return NULL;
		}
	}
	PC_TRY(move(joiner, step, thread, other));
	if (consumer->ops->take_step)
		PC_TRY(consumer->ops->take_step(consumer, step, thread ? &thread->shown : NULL,
			other ? &other->shown : NULL));
	if (PC_LIKELY(!thread || thread->phase != PHASE_ENDED))
		return NULL;
	PC_TRY(joiner_end_calls(joiner, thread, SPAN_NO_RETURN));
	return forget(joiner, thread);
}

struct pc_error *span_joiner_advance(struct span_joiner *joiner, uint64_t time_ns)
{
	struct span_consumer *consumer = joiner->consumer;
	PC_TRY(report_intervals_until(joiner, time_ns));
	return consumer->ops->caught_up ? consumer->ops->caught_up(consumer, time_ns) : NULL;
}

static struct pc_error *identify_by_task(
	void *context, uint32_t pid, uint32_t tid, const struct task *task)
{
	struct span_joiner *joiner = context;
	const struct span_joiner_options *options = &joiner->options;
	struct joined_thread *thread = map_pointer(&joiner->threads, tid);
	if (thread && !thread->is_identified) {
		thread->shown.pid = pid;
		thread->is_followed =
			!options->follows || options->follows(options->context, pid, tid, task);
		judge_thread(joiner, thread);
	}
	return NULL;
}

static struct pc_error *end_thread(
	struct span_joiner *joiner, struct joined_thread *thread, const struct cpuset *offline)
{
	/* A CPU's own threads run on for a while after its events have died. */
	bool is_unseen = thread->phase != PHASE_SLEEPING && cpuset_has(offline, thread->cpu);
	PC_TRY(release_held(joiner, thread));
	PC_TRY(joiner_end_phase(joiner, thread, is_unseen ? SPAN_UNKNOWN : SPAN_UNFINISHED));
	PC_TRY(joiner_end_calls(joiner, thread, SPAN_UNFINISHED));
	return release_held(joiner, thread);
}

struct pc_error *span_joiner_finish(struct span_joiner *joiner, uint64_t end_ns,
	const struct tasks *tasks, const struct cpuset *offline)
{
	end_ns = joiner->now_ns = PC_MAX(PC_MAX(joiner->now_ns, end_ns), joiner->period.from_ns);
	PC_TRY(report_intervals_until(joiner, end_ns - (end_ns != 0)));
	if (!joiner->ids_are_hosts && follows_phases(joiner))
		PC_TRY(tasks_visit(tasks, end_ns, identify_by_task, joiner));

	/* All spans come before any thread is forgotten, since a view may follow their wakers. */
	PC_DEINIT(vec) struct u32_vec ids = { 0 };
	map_for_each (entry, &joiner->threads)
		PC_TRY_ALLOC(vec_push(&ids, (uint32_t)entry->key));
	vec_sort(&ids, compare_u32);
	vec_for_each (id, &ids)
		PC_TRY(end_thread(joiner, map_pointer(&joiner->threads, *id), offline));
	vec_for_each (id, &ids)
		PC_TRY(forget(joiner, map_pointer(&joiner->threads, *id)));

	struct span_period *period = &joiner->period;
	if (joiner->counted_blind_ns > end_ns)
		period->doubts.blind_ns -=
			PC_MIN(period->doubts.blind_ns, joiner->counted_blind_ns - end_ns);
	period->to_ns = end_ns;
	period->is_last = true;
	return report(joiner);
}
