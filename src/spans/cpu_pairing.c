/* A thread that left this CPU and came back may have ended one call and begun another elsewhere. So
 * a call is held only while its thread is known to stay: any switch makes it loose. Sending a step
 * is never wrong, since the joiner pairs by the same rules, and so whatever is unusual is sent. */
#include "spans/cpu_pairing.h"

#include "spans/calls.h"

static void send(const struct cpu_pairing *pairing, const struct step *step)
{
	pairing->send(pairing->context, step);
}

void cpu_pairing_flush(struct cpu_pairing *pairing)
{
	for (size_t at = 0; at < pairing->depth; at++)
		send(pairing, &pairing->calls[at]);
	if (pairing->has_syscall)
		send(pairing, &pairing->syscall);
	pairing->depth = 0;
	pairing->has_syscall = false;
}

/** False if the joiner must have the span. */
static PC_ALWAYS_INLINE bool settle(
	struct cpu_pairing *pairing, const struct step *entry, const struct step *ending)
{
	const struct span_consumer *consumer = pairing->consumer;
	struct span span;
	span_of_call(&span, entry, ending);
	if (!(consumer->kinds & SPAN_BIT(span.kind)) ||
		!span_selection_keeps_thread(
			pairing->selection, ending->pid, ending->tid, &ending->name) ||
		!span_selection_keeps_place(pairing->selection, &span))
		return true;
	span.flags |= SPAN_OF_TARGET;
	struct span_key key = { 0 };
	unsigned verdict =
		consumer->ops->judge ? consumer->ops->judge(consumer, &span, &key) : SPAN_TAKE;
	if (verdict & SPAN_TAKE)
		return false;
	if (verdict & SPAN_COUNT)
		span_table_add(pairing->table, &key, &span, verdict & SPAN_FAILED);
	return true;
}

/** False if the step is loose. */
static PC_ALWAYS_INLINE bool absorb(struct cpu_pairing *pairing, const struct step *step)
{
	switch (step->kind) {
	case STEP_SYSCALL:
		if (PC_UNLIKELY(pairing->has_syscall))
			cpu_pairing_flush(pairing);
		pairing->syscall = *step;
		return pairing->has_syscall = true;
	case STEP_SYSCALL_RETURN:
		if (!pairing->has_syscall || !syscall_is_ended_by(&pairing->syscall, step) ||
			!settle(pairing, &pairing->syscall, step))
			return false;
		pairing->has_syscall = false;
		return true;
	case STEP_CALL:
		if (PC_UNLIKELY(pairing->depth == CPU_PAIRING_DEPTH))
			cpu_pairing_flush(pairing);
		pairing->calls[pairing->depth++] = *step;
		return true;
	case STEP_RETURN:
		if (!pairing->depth ||
			calls_find_returning(pairing->calls, pairing->depth, step) !=
				pairing->depth ||
			!settle(pairing, &pairing->calls[pairing->depth - 1], step))
			return false;
		pairing->depth--;
		return true;
	default:
		return false;
	}
}

void cpu_pairing_take(struct cpu_pairing *pairing, const struct step *step)
{
	if (PC_UNLIKELY(step->id != pairing->id)) {
		cpu_pairing_flush(pairing);
		pairing->id = step->id;
	}
	if (PC_LIKELY(absorb(pairing, step)))
		return;
	if (step->kind != STEP_WAKE && step->kind != STEP_MIGRATE)
		cpu_pairing_flush(pairing);
	if (step->kind <= STEP_RETURN || step->kind >= STEP_EXIT ||
		pairing->consumer->kinds & SPANS_OF_SCHEDULER)
		send(pairing, step);
}
