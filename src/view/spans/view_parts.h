/* What the text and the JSON of the shared report have in common. Only for view*.c. */
#pragma once

#include "view/spans/view.h"

#define SPAN_OUTPUT_NAME "the output"

struct span_sums {
	uint64_t count, total_ns;
};

/** Of the rows from this one on. */
struct span_sums span_sum_rows(const struct span_rows *rows, size_t first);

static inline bool span_has_waker(const struct span *span)
{
	return span->flags & (SPAN_HAS_WAKER | SPAN_PREEMPTED);
}

/** Replaces what name holds. */
PC_CHECKED struct pc_error *span_name_slow(
	const struct span_view *view, const struct slow_span *slow, struct buf *name);

/* The frames that are worth showing; there may be none. */
PC_CHECKED struct pc_error *span_thread_stack(
	const struct span_view *view, const struct span *span, struct stack_part *ret);
PC_CHECKED struct pc_error *span_waker_stack(
	const struct span_view *view, const struct span *span, struct stack_part *ret);

PC_CHECKED struct pc_error *span_view_put_report(const struct span_view *view,
	const struct span_head *head, const struct span_rows *rows, struct buf *out);
PC_CHECKED struct pc_error *span_view_json_report(const struct span_view *view,
	const struct span_head *head, const struct span_rows *rows, struct buf *out);
