/* Pairs the calls that begin and end on one CPU with no switch between, and passes on the rest.
 *
 * It takes one CPU's steps in their order. It allocates nothing. Threads: one at a time.
 */
#pragma once

#include "spans/consumer.h"
#include "spans/selection.h"

/** The kernel follows no more returns than this in one thread. */
#define CPU_PAIRING_DEPTH 64

/** Set the fields up to the blank line, and leave the rest zero. All are borrowed. */
struct cpu_pairing {
	const struct span_consumer *consumer;
	const struct span_selection *selection;
	/** Takes a loose step, for the joiner. They come in no strict order of time. */
	void (*send)(void *context, const struct step *step);
	void *context;
	struct span_table *table; /* may be changed between calls */

	uint32_t id; /* of the thread whose calls it holds */
	bool has_syscall;
	size_t depth;
	struct step syscall, calls[CPU_PAIRING_DEPTH];
};

void cpu_pairing_take(struct cpu_pairing *pairing, const struct step *step);

/** Sends the calls that it holds. Steps may be missing after it. */
void cpu_pairing_flush(struct cpu_pairing *pairing);

/** Counts or drops a whole call, whose thread is as in the step of its return. False if the joiner
 * must have it. */
static PC_ALWAYS_INLINE bool cpu_pairing_settle(
	struct cpu_pairing *pairing, struct span *span, const struct step *ending)
{
	const struct span_consumer *consumer = pairing->consumer;
	if (!(consumer->kinds & SPAN_BIT(span->kind)) ||
		!span_selection_keeps_thread(
			pairing->selection, ending->pid, ending->tid, &ending->name) ||
		!span_selection_keeps_place(pairing->selection, span))
		return true;
	span->flags |= SPAN_OF_TARGET;
	struct span_key key = { 0 };
	unsigned verdict =
		consumer->ops->judge ? consumer->ops->judge(consumer, span, &key) : SPAN_TAKE;
	if (verdict & SPAN_TAKE)
		return false;
	if (verdict & SPAN_COUNT)
		span_table_add(pairing->table, &key, span, verdict & SPAN_FAILED);
	return true;
}
