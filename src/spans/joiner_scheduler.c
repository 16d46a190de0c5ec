/* Follows each thread through running, sleeping and waiting for a CPU.
 *
 * A thread is always in one phase, and a step that moves it on ends that phase's span. A step that
 * cannot follow its phase shows that others were missed: the span is then unknown, and the thread
 * starts afresh from the step.
 *
 * A wake-up may come before the switch that it undoes. The thread has then said that it will sleep,
 * and is still on its way off the CPU. So a wake-up of a running thread is remembered. If the
 * thread leaves asleep and comes back with no further wake-up, that was the one, and it never
 * slept.
 */
#include "spans/joined.h"

static void begin_phase(
	const struct span_joiner *joiner, struct joined_thread *thread, enum thread_phase phase)
{
	thread->phase = (uint8_t)phase;
	thread->since_ns = joiner->now_ns;
	thread->lacks_start = false;
}

/* Nothing is known of it since the start, the last blind time, or when we lost track of it. */
static void assume_phase(
	const struct span_joiner *joiner, struct joined_thread *thread, enum thread_phase phase)
{
	uint64_t sight_ns = PC_MAX(joiner->period.start_ns, joiner->blind_until_ns);
	sight_ns = PC_MAX(sight_ns, thread->since_ns);
	bool has_length = phase != PHASE_WAITING && !joiner->options.misses_cpus;
	thread->phase = (uint8_t)phase;
	thread->since_ns = has_length ? PC_MIN(sight_ns, joiner->now_ns) : joiner->now_ns;
	thread->lacks_start = true;
}

/* Where some CPUs are not watched, a STEP_MOVED proves a span false afterwards. Without those, the
 * scheduler's own events show most moves, but not a trip that other CPUs both began and ended. */
static bool seems_to_have_stayed(
	const struct step_events *events, const struct joined_thread *thread)
{
	return events->has_migrations || (events->sight & SIGHT_MIGRATIONS && !thread->has_moved);
}

static enum span_outcome outcome_of(const struct span_joiner *joiner,
	const struct joined_thread *thread, enum span_outcome seen)
{
	const struct span_joiner_options *options = &joiner->options;
	bool may_have_run = thread->phase != PHASE_RUNNING && options->misses_cpus &&
		(!seems_to_have_stayed(options->events, thread) || seen == SPAN_UNFINISHED);
	if (thread->lacks_start && thread->since_ns == joiner->now_ns)
		return SPAN_NO_START;
	if (thread->since_ns < joiner->blind_until_ns || may_have_run)
		return SPAN_UNKNOWN;
	return thread->lacks_start && seen == SPAN_WHOLE ? SPAN_NO_START : seen;
}

/* It is filled in place, as a copy would wait for the narrower stores that made it. A thread of
 * NULL is the idle task. */
static PC_ALWAYS_INLINE void set_party(struct span_party *party, const struct joined_thread *thread,
	const struct span_stack *stack)
{
	static const struct span_thread idle;
	const struct span_thread *shown = thread ? &thread->shown : &idle;
	party->stack = stack;
	party->id = shown->id;
	party->pid = shown->pid;
	party->tid = shown->tid;
	party->name = shown->name;
}

static struct pc_error *emit_until(struct span_joiner *joiner, struct joined_thread *thread,
	uint64_t to_ns, enum span_outcome seen, unsigned flags)
{
	static const uint8_t kinds[] = { [PHASE_RUNNING] = SPAN_RUN,
		[PHASE_SLEEPING] = SPAN_SLEEP,
		[PHASE_WAITING] = SPAN_CPU_WAIT };
	uint8_t kind = kinds[thread->phase];
	if (!(joiner->consumer->kinds & SPAN_BIT(kind)))
		return NULL;
	struct span span;
	span.from_ns = thread->since_ns;
	span.to_ns = to_ns;
	set_party(&span.thread, thread, thread->stack);
	span.cgroup = thread->shown.cgroup;
	span.cpu = thread->cpu;
	span.kind = kind;
	span.outcome = (uint8_t)outcome_of(joiner, thread, seen);
	span.state = thread->state;
	span.flags = (uint16_t)flags;
	span.number = span.result = 0;
	if (flags & (SPAN_HAS_WAKER | SPAN_PREEMPTED))
		span.waker = thread->waker;
	else
		memset(&span.waker, 0, sizeof(span.waker));
	const struct step *syscall = &thread->syscall;
	if (kind == SPAN_SLEEP && thread->has_syscall &&
		syscall->time_ns >= joiner->blind_until_ns) {
		span.flags |= SPAN_IN_SYSCALL | (syscall->flags & STEP_32_BIT ? SPAN_32_BIT : 0);
		span.number = syscall->call.number;
		memcpy(span.arguments, syscall->call.arguments, sizeof(span.arguments));
	} else {
		memset(span.arguments, 0, sizeof(span.arguments));
	}
	return joiner_emit(joiner, thread, &span);
}

static struct pc_error *emit(struct span_joiner *joiner, struct joined_thread *thread,
	enum span_outcome seen, unsigned flags)
{
	return emit_until(joiner, thread, joiner->now_ns, seen, flags);
}

struct pc_error *joiner_end_phase(
	struct span_joiner *joiner, struct joined_thread *thread, enum span_outcome outcome)
{
	if (thread->phase == PHASE_UNSEEN || thread->phase == PHASE_ENDED)
		return NULL;
	return emit(
		joiner, thread, outcome, thread->phase == PHASE_WAITING ? thread->waker_flags : 0);
}

struct pc_error *joiner_lose_track(
	struct span_joiner *joiner, struct joined_thread *thread, uint16_t cpu)
{
	if (!thread || thread->phase != PHASE_RUNNING || thread->cpu != cpu)
		return NULL;
	PC_TRY(joiner_end_phase(joiner, thread, SPAN_UNKNOWN));
	begin_phase(joiner, thread, PHASE_UNSEEN);
	return NULL;
}

static void begin_running(
	const struct span_joiner *joiner, struct joined_thread *thread, uint16_t cpu)
{
	begin_phase(joiner, thread, PHASE_RUNNING);
	thread->cpu = cpu;
	thread->waker_flags = 0;
	thread->has_moved = false;
	thread->stack = NULL;
}

struct pc_error *joiner_see_running(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *step)
{
	/* It was running all along, and the wake-up that was the first we heard of it came early.
	 */
	bool was_never_asleep = thread->phase == PHASE_WAITING && thread->held.count == 1 &&
		!thread->is_identified && thread->held.items[0].outcome == SPAN_NO_START &&
		thread->since_ns >= joiner->blind_until_ns;
	if (was_never_asleep) {
		thread->since_ns = thread->held.items[0].from_ns;
		thread->held.count = 0;
	}
	if (was_never_asleep || thread->phase == PHASE_UNSEEN) {
		assume_phase(joiner, thread, PHASE_RUNNING);
		thread->cpu = step->cpu;
		return NULL;
	}
	PC_TRY(joiner_end_phase(joiner, thread, SPAN_UNKNOWN));
	begin_running(joiner, thread, step->cpu);
	thread->lacks_start = true;
	return NULL;
}

struct pc_error *joiner_leave(struct span_joiner *joiner, struct joined_thread *thread,
	const struct step *step, uint8_t state, const struct joined_thread *next)
{
	thread->state = state;
	thread->stack = step->stack ?: thread->stack;
	PC_TRY(emit(joiner, thread, SPAN_WHOLE, 0));
	thread->left_ns = joiner->now_ns;
	if (state == LEAVE_DEAD || state == LEAVE_ZOMBIE) {
		thread->phase = PHASE_ENDED;
	} else if (state == LEAVE_RUNNABLE) {
		begin_phase(joiner, thread, PHASE_WAITING);
		set_party(&thread->waker, next, NULL);
		thread->waker_flags = SPAN_PREEMPTED;
	} else {
		begin_phase(joiner, thread, PHASE_SLEEPING);
	}
	return NULL;
}

struct pc_error *joiner_arrive(
	struct span_joiner *joiner, struct joined_thread *thread, uint16_t cpu)
{
	thread->has_moved |= thread->cpu != cpu;
	if (thread->phase == PHASE_UNSEEN)
		assume_phase(joiner, thread, PHASE_WAITING);
	if (thread->phase == PHASE_SLEEPING && thread->waker_flags) {
		PC_TRY(emit_until(
			joiner, thread, thread->since_ns, SPAN_WHOLE, thread->waker_flags));
		thread->phase = PHASE_WAITING;
	}
	if (PC_LIKELY(thread->phase == PHASE_WAITING)) {
		thread->cpu = cpu;
		PC_TRY(emit(joiner, thread, SPAN_WHOLE, thread->waker_flags));
	} else if (thread->phase == PHASE_SLEEPING) {
		PC_TRY(emit(joiner, thread, SPAN_WHOLE, SPAN_WITH_CPU_WAIT));
	} else {
		PC_TRY(joiner_end_phase(joiner, thread, SPAN_UNKNOWN));
	}
	begin_running(joiner, thread, cpu);
	return NULL;
}

static void note_waker(
	const struct joined_thread *waker, struct joined_thread *woken, const struct step *step)
{
	set_party(&woken->waker, waker, step->stack);
	if (!waker)
		woken->waker.name = step->name;
	woken->waker_flags =
		SPAN_HAS_WAKER | (step->flags & STEP_IN_INTERRUPT ? SPAN_WOKEN_BY_INTERRUPT : 0);
}

struct pc_error *joiner_wake(struct span_joiner *joiner, const struct joined_thread *waker,
	struct joined_thread *woken, const struct step *step)
{
	bool is_stale = woken->since_ns < joiner->blind_until_ns;
	if (woken->phase == PHASE_WAITING) {
		/* It was preempted on its way to sleep, and has waited for a CPU ever since. */
		if (woken->waker_flags & SPAN_PREEMPTED && !is_stale)
			return NULL;
		PC_TRY(joiner_end_phase(joiner, woken, SPAN_UNKNOWN));
	}
	note_waker(waker, woken, step);
	if (woken->phase == PHASE_RUNNING)
		return NULL;
	woken->has_moved |= woken->phase == PHASE_SLEEPING && woken->cpu != step->sched.to_cpu;
	if (woken->phase == PHASE_UNSEEN && !(step->flags & STEP_NEW_THREAD))
		assume_phase(joiner, woken, PHASE_SLEEPING);
	if (woken->phase == PHASE_SLEEPING)
		PC_TRY(emit(joiner, woken, SPAN_WHOLE, woken->waker_flags));
	begin_phase(joiner, woken, PHASE_WAITING);
	woken->cpu = (uint16_t)(step->sched.to_cpu < CPUSET_LIMIT ? step->sched.to_cpu : step->cpu);
	return NULL;
}
