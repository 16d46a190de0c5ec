/* The stage that unwinds copied stacks in the lane, and passes on call chains in their place.
 *
 * A sample that needs a table which is still being compiled waits, and all that follows waits
 * behind it, so that order is kept. It goes on raw if that table is overdue, or once
 * UNWIND_WAITING_BYTES are waiting. While it samples, the lane itself never sleeps for a table.
 * Threads: as any sink.
 */
#pragma once

#include "capture/sink.h"

#define UNWIND_WAITING_BYTES (8U << 20)

struct unwind_stage;

/** Whether any event of the request will copy stacks. */
bool unwind_stage_is_needed(const struct capture_request *request);

/** keep_raw: the sink stores raw samples for a later reader. Without it they go on as cut. */
PC_CHECKED struct pc_error *unwind_stage_create(
	bool keep_raw, const struct notes *notes, struct unwind_stage **ret);
void unwind_stage_destroy(struct unwind_stage *stage);
PC_DEFINE_SCOPED(unwind_stage)

struct sink *unwind_stage_sink(struct unwind_stage *stage);
