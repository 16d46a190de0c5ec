/* The stage that drops samples in the lane, and counts them as filtered.
 *
 * Each is judged by what its thread was at the sample's own time. Threads: as any sink.
 */
#pragma once

#include "capture/sink.h"
#include "capture/stage/rules.h"

struct task;

/** A stage that applies rules, which it borrows. */
PC_CHECKED struct pc_error *filter_stage_create(const struct rules *rules, struct sink **ret);

/** Whether a task of the live view is of the tasks or the user that the plan is about. */
bool capture_follows_task(
	const struct capture_setup *setup, uint32_t pid, uint32_t tid, const struct task *task);

/** A stage that narrows a plan's CPU-wide events to the tasks or the user that it is about.
 * Samples of others are not counted as filtered: with events on the tasks there would be none. */
PC_CHECKED struct pc_error *follow_stage_create(const struct plan *plan, struct sink **ret);

/** Destroys either. Accepts NULL. */
void filter_stage_destroy(struct sink *stage);
