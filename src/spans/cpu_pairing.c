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

static PC_ALWAYS_INLINE bool settle(
	struct cpu_pairing *pairing, const struct step *entry, const struct step *ending)
{
	struct span span;
	span_of_call(&span, entry, ending);
	return cpu_pairing_settle(pairing, &span, ending);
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
