/* Joins the entries of system calls and of functions to their returns. */
#include "spans/calls.h"
#include "spans/joined.h"

/** The most open calls of one thread. Far fewer can ever return: see CPU_PAIRING_DEPTH. */
#define OPEN_CALLS_LIMIT 1024

static bool is_doubtful(const struct span_joiner *joiner, const struct joined_thread *thread,
	const struct step *entry, const struct step *ending)
{
	if (entry->time_ns < joiner->blind_until_ns)
		return true;
	if (!joiner->options.misses_cpus)
		return false;
	uint64_t away_ns =
		joiner->options.events->has_migrations ? thread->moved_ns : thread->left_ns;
	return !ending || ending->cpu != entry->cpu || away_ns >= entry->time_ns;
}

/** Either step may be NULL. */
static struct pc_error *emit(struct span_joiner *joiner, struct joined_thread *thread,
	const struct step *entry, const struct step *ending, enum span_outcome outcome)
{
	struct span span;
	span_of_call(&span, entry, ending);
	if (!(joiner->consumer->kinds & SPAN_BIT(span.kind)))
		return NULL;
	if (outcome == SPAN_UNFINISHED)
		span.to_ns = PC_MAX(span.to_ns, joiner->now_ns);
	span.outcome = entry && is_doubtful(joiner, thread, entry, ending) ? SPAN_UNKNOWN : outcome;
	return joiner_emit(joiner, thread, &span);
}

static struct pc_error *end_syscall(
	struct span_joiner *joiner, struct joined_thread *thread, enum span_outcome outcome)
{
	if (!thread->has_syscall)
		return NULL;
	thread->has_syscall = false;
	return emit(joiner, thread, &thread->syscall, NULL, outcome);
}

static struct pc_error *end_calls_after(struct span_joiner *joiner, struct joined_thread *thread,
	size_t kept, enum span_outcome outcome)
{
	while (thread->calls.count > kept)
		PC_TRY(emit(joiner, thread, &thread->calls.items[--thread->calls.count], NULL,
			outcome));
	return NULL;
}

struct pc_error *joiner_end_calls(
	struct span_joiner *joiner, struct joined_thread *thread, enum span_outcome outcome)
{
	PC_TRY(end_syscall(joiner, thread, outcome));
	return end_calls_after(joiner, thread, 0, outcome);
}

/* Calls that a longjmp has left pile up while no outer call returns. They are those that lie no
 * higher in the stack than the new one. If there are none, a recursion is past what can return. */
static struct pc_error *make_room(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *entry)
{
	size_t kept = thread->calls.count - 1;
	while (kept &&
		thread->calls.items[kept - 1].call.stack_pointer <= entry->call.stack_pointer)
		kept--;
	return end_calls_after(joiner, thread, kept, SPAN_NO_RETURN);
}

static struct pc_error *take_return(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *step)
{
	size_t count = calls_find_returning(thread->calls.items, thread->calls.count, step);
	if (!count)
		return emit(joiner, thread, NULL, step, SPAN_NO_START);
	PC_TRY(end_calls_after(joiner, thread, count, SPAN_NO_RETURN));
	return emit(joiner, thread, &thread->calls.items[--thread->calls.count], step, SPAN_WHOLE);
}

struct pc_error *joiner_take_call(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *step)
{
	switch (step->kind) {
	case STEP_SYSCALL:
		PC_TRY(end_syscall(joiner, thread, SPAN_NO_RETURN));
		thread->syscall = *step;
		thread->has_syscall = true;
		return NULL;
	case STEP_SYSCALL_RETURN:
		if (thread->has_syscall && syscall_is_ended_by(&thread->syscall, step)) {
			thread->has_syscall = false;
			return emit(joiner, thread, &thread->syscall, step, SPAN_WHOLE);
		}
		PC_TRY(end_syscall(joiner, thread, SPAN_NO_RETURN));
		return emit(joiner, thread, NULL, step, SPAN_NO_START);
	case STEP_CALL:
		if (thread->calls.count == OPEN_CALLS_LIMIT)
			PC_TRY(make_room(joiner, thread, step));
		PC_TRY_ALLOC(vec_push(&thread->calls, *step));
		return NULL;
	default:
		return take_return(joiner, thread, step);
	}
}

struct joined_thread *joiner_find_exec_caller(const struct span_joiner *joiner,
	const struct joined_thread *thread, const struct step *step)
{
	if (thread->has_syscall || step->tid != step->pid ||
		!syscall_is_return_of_exec(step, joiner->source.arch))
		return NULL;
	/* The exec has ended all the other threads of the process. */
	map_for_each (entry, &joiner->threads) {
		struct joined_thread *other = entry->pointer;
		if (other->has_syscall && other->shown.pid == step->pid)
			return other;
	}
	return NULL;
}

struct pc_error *span_joiner_visit_syscalls(
	const struct span_joiner *joiner, uint64_t time_ns, span_visit_fn *visit, void *context)
{
	map_for_each (entry, &joiner->threads) {
		struct joined_thread *thread = entry->pointer;
		if (!thread->has_syscall || !thread->shown.is_target ||
			is_doubtful(joiner, thread, &thread->syscall, NULL))
			continue;
		struct span span;
		span_of_call(&span, &thread->syscall, NULL);
		span.to_ns = PC_MAX(span.to_ns, time_ns);
		span.outcome = SPAN_UNFINISHED;
		span.flags |= SPAN_OF_TARGET;
		if (span_selection_keeps_place(&joiner->options.request.selection, &span))
			PC_TRY(visit(context, &span, &thread->shown));
	}
	return NULL;
}
