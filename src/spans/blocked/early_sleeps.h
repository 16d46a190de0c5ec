/* The sleeps that running processes were in before the watching began, from /proc. Live only.
 *
 * No event tells their causes, and a thread that never wakes is in no event at all.
 * Threads: one at a time.
 */
#pragma once

#include "spans/consumer.h"
#include "spans/stack_names.h"

#define EARLY_SLEEPS_LIMIT (1U << 14)

struct early_sleeps;

/** Looks at these processes and threads now, up to the limit. names is borrowed. */
PC_CHECKED struct pc_error *early_sleeps_create(const struct span_source *source,
	struct stack_names *names, const struct u32_vec *pids, const struct u32_vec *tids,
	struct early_sleeps **ret);

/** The stacks that it gave out die with it. Destroy names first. */
void early_sleeps_destroy(struct early_sleeps *sleeps);

/** How many threads were past the limit. */
size_t early_sleeps_missed(const struct early_sleeps *sleeps);

/** Takes each span of a target. If it is a sleep without a start and /proc told of it, this fills
 * in its state and its system call, and gives its stack. Otherwise *ret is NULL. */
PC_CHECKED struct pc_error *early_sleeps_complete(
	struct early_sleeps *sleeps, struct span *span, const struct named_stack **ret);

typedef struct pc_error *early_sleep_fn(
	void *context, const struct span *span, const struct named_stack *stack);

/** At the end: gives an unfinished sleep for each thread that has slept through the whole run.
 * may_miss_steps: a thread without a span may have run all the same. */
PC_CHECKED struct pc_error *early_sleeps_visit_rest(struct early_sleeps *sleeps,
	const struct span_period *period, bool may_miss_steps, early_sleep_fn *visit,
	void *context);
