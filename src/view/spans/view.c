/* Gathers what the shared report shows, and has it written as text or as JSON. */
#include "view/spans/view_parts.h"

struct span_sums span_sum_rows(const struct span_rows *rows, size_t first)
{
	struct span_sums sums = { 0 };
	for (size_t at = first; at < rows->count; at++) {
		sums.count += rows->items[at].row->count;
		if (__builtin_add_overflow(
			    sums.total_ns, rows->items[at].row->total_ns, &sums.total_ns))
			sums.total_ns = UINT64_MAX;
	}
	return sums;
}

struct pc_error *span_name_slow(
	const struct span_view *view, const struct slow_span *slow, struct buf *name)
{
	name->size = 0;
	PC_TRY(view->ops->name(view->context, &slow->key, &slow->span, name));
	return buf_check(name);
}

static struct pc_error *name_stack(const struct span_view *view, const struct span_stack *stack,
	struct stack_part (*part_of)(const struct named_stack *stack), struct stack_part *ret)
{
	const struct named_stack *named;
	*ret = (struct stack_part){ 0 };
	if (!view->names)
		return NULL;
	PC_TRY(stack_names_get(view->names, stack, &named));
	*ret = part_of(named);
	return NULL;
}

struct pc_error *span_thread_stack(
	const struct span_view *view, const struct span *span, struct stack_part *ret)
{
	/* As a system call begins, the kernel has only its entry code on the stack. */
	return name_stack(view, span->thread.stack,
		span->kind == SPAN_SYSCALL ? stack_in_program : stack_whole, ret);
}

struct pc_error *span_waker_stack(
	const struct span_view *view, const struct span *span, struct stack_part *ret)
{
	return name_stack(view, span_has_waker(span) ? span->waker.stack : NULL,
		span->flags & SPAN_WOKEN_BY_INTERRUPT ? stack_in_kernel : stack_whole, ret);
}

/** The head comes first, and tells why frames further down lack names. */
static struct pc_error *name_slowest_stacks(const struct span_view *view, struct span_table *table)
{
	size_t count;
	const struct slow_span *slowest = span_table_slowest(table, &count);
	for (size_t at = 0; at < count; at++) {
		struct stack_part unused;
		PC_TRY(span_thread_stack(view, &slowest[at].span, &unused));
		PC_TRY(span_waker_stack(view, &slowest[at].span, &unused));
	}
	return NULL;
}

struct pc_error *span_view_write(const struct span_view *view, const struct span_source *source,
	const struct span_period *period)
{
	const struct span_rows_options options = { view->ops->name, view->context, view->order,
		view->merge_names, view->kept_words };
	PC_DEINIT(span_rows) struct span_rows rows = { 0 };
	PC_TRY(span_rows_make(source->table, &options, &rows));
	PC_TRY(name_slowest_stacks(view, source->table));

	const struct span_head head = { period, source, rows.table, view->names, view->notes };
	PC_DEINIT(buf) struct buf out = { 0 };
	PC_TRY((view->json ? span_view_json_report : span_view_put_report)(
		view, &head, &rows, &out));
	return buf_flush(&out, view->fd, SPAN_OUTPUT_NAME);
}
