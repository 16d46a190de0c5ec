/* The shared report as JSON. */
#include "view/spans/view_parts.h"

struct pc_error *span_view_json_rows(const struct span_view *view, const struct span_rows *rows,
	const char *key, struct jsonw *json)
{
	size_t shown = view->row_limit ? PC_MIN(rows->count, view->row_limit) : rows->count;
	jsonw_array(json, key);
	for (size_t at = 0; at < shown; at++) {
		const struct span_row *row = rows->items[at].row;
		jsonw_object(json, NULL);
		jsonw_string(json, "name", rows->items[at].name);
		span_json_figures(json, rows->table, row);
		if (view->with_errors)
			jsonw_u64(json, "errors", row->errors);
		if (row->is_overflow)
			jsonw_bool(json, "overflow", true);
		else if (view->ops->json_row)
			PC_TRY(view->ops->json_row(view->context, row, json));
		if (view->histogram)
			span_json_histogram(json, rows->table, row);
		jsonw_end_object(json);
		PC_TRY(buf_spill(json->out, view->fd, SPAN_OUTPUT_NAME));
	}
	jsonw_end_array(json);
	return NULL;
}

static struct pc_error *json_waker(
	const struct span_view *view, const struct span *span, struct jsonw *json)
{
	struct stack_part stack;
	PC_TRY(span_waker_stack(view, span, &stack));
	jsonw_object(json, span->flags & SPAN_PREEMPTED ? "preempted_by" : "waker");
	if (span->flags & SPAN_WOKEN_BY_INTERRUPT)
		jsonw_bool(json, "interrupt", true);
	else
		span_json_thread(json, &span->waker);
	if (stack.depth)
		stack_json(json, "stack", stack);
	jsonw_end_object(json);
	return NULL;
}

static struct pc_error *json_slow(const struct span_view *view, const struct slow_span *slow,
	struct buf *name, struct jsonw *json)
{
	const struct span *span = &slow->span;
	struct stack_part stack;
	PC_TRY(span_name_slow(view, slow, name));
	PC_TRY(span_thread_stack(view, span, &stack));
	jsonw_object(json, NULL);
	jsonw_string(json, "name", buf_string(name));
	jsonw_u64(json, "duration_ns", span_length(span));
	jsonw_u64(json, "from_ns", span->from_ns);
	jsonw_u64(json, "to_ns", span->to_ns);
	span_json_thread(json, &span->thread);
	jsonw_u64(json, "cpu", span->cpu);
	if (stack.depth)
		stack_json(json, "stack", stack);
	if (span_has_waker(span))
		PC_TRY(json_waker(view, span, json));
	if (view->ops->json_slow)
		PC_TRY(view->ops->json_slow(view->context, slow, json));
	jsonw_end_object(json);
	return buf_spill(json->out, view->fd, SPAN_OUTPUT_NAME);
}

struct pc_error *span_view_json_slowest(
	const struct span_view *view, struct span_table *table, struct jsonw *json)
{
	PC_DEINIT(buf) struct buf name = { 0 };
	size_t count;
	const struct slow_span *slowest = span_table_slowest(table, &count);
	jsonw_array(json, "slowest");
	for (size_t at = 0; at < count; at++)
		PC_TRY(json_slow(view, &slowest[at], &name, json));
	jsonw_end_array(json);
	return NULL;
}

struct pc_error *span_view_json_report(const struct span_view *view, const struct span_head *head,
	const struct span_rows *rows, struct buf *out)
{
	struct jsonw json = { .out = out };
	struct span_sums all = span_sum_rows(rows, 0);
	jsonw_object(&json, NULL);
	span_json_head(&json, head);
	jsonw_u64(&json, "count", all.count);
	jsonw_u64(&json, "total_ns", all.total_ns);
	PC_TRY(span_view_json_rows(view, rows, "rows", &json));
	PC_TRY(span_view_json_slowest(view, head->source->table, &json));
	jsonw_end_object(&json);
	jsonw_end_line(&json);
	return NULL;
}
