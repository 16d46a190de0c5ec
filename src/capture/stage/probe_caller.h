/* The stage that puts a probed function's caller into its call chain.
 *
 * At a function's first instruction its frame is not made yet, so a walk by frame pointers goes
 * from the function straight to its caller's caller. The return address is then on top of the
 * stack, or on arm64 in the link register. On x86 the event is opened with a copy of that one word,
 * which this stage takes out again: no later stage and no recording sees it. Threads: as any sink.
 */
#pragma once

#include "capture/sink.h"

/** Leaves *ret NULL if no event of the plan needs it. */
PC_CHECKED struct pc_error *probe_caller_stage_create(const struct plan *plan, struct sink **ret);

/** Accepts NULL. */
void probe_caller_stage_destroy(struct sink *stage);
