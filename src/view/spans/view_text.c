/* The shared report as text. */
#include "base/amount.h"
#include "base/text.h"
#include "view/spans/view_parts.h"

enum { GAP = 2, STACK_INDENT = 8 };

enum figure { COUNT, ERRORS, TOTAL, MEAN, P50, P99, MAX, FIGURES };

static const char *const figure_titles[FIGURES] = { "count", "errors", "total", "mean", "p50",
	"p99", "max" };

/** The cells of a table but for its names, row after row, each with a terminator. */
struct grid {
	struct buf cells;
	VEC(struct grid_column {
		size_t width;
		bool is_text;
	}) columns;
	size_t next; /* where the next cell to be printed starts */
};

static void grid_deinit(struct grid *grid)
{
	buf_deinit(&grid->cells);
	vec_deinit(&grid->columns);
}

static bool shows(const struct span_view *view, size_t column)
{
	return column != ERRORS || view->with_errors;
}

static void put_figure(
	const struct span_table *table, const struct span_row *row, size_t figure, struct buf *out)
{
	if (figure == COUNT || figure == ERRORS)
		buf_grouped(out, figure == COUNT ? row->count : row->errors);
	else if (figure == P50 || figure == P99)
		span_put_length(
			out, span_table_percentile(table, row, figure == P50 ? 0.5 : 0.99), 0);
	else if (figure == MEAN)
		span_put_length(out, span_row_mean(row), 0);
	else
		span_put_length(out, figure == TOTAL ? row->total_ns : row->max_ns, 0);
}

/** Without a row, it adds the titles. */
static struct pc_error *fill_line(const struct span_view *view, const struct span_table *table,
	const struct span_row *row, struct grid *grid)
{
	for (size_t at = 0; at < grid->columns.count; at++) {
		const struct span_column *own = at < FIGURES ? NULL : &view->columns[at - FIGURES];
		struct grid_column *column = &grid->columns.items[at];
		size_t start = grid->cells.size;
		if (!row)
			buf_puts(&grid->cells, own ? own->title : figure_titles[at]);
		else if (!own)
			put_figure(table, row, at, &grid->cells);
		else if (!row->is_overflow)
			own->put(view->context, row, &grid->cells);
		buf_putc(&grid->cells, '\0');
		PC_TRY(buf_check(&grid->cells));
		size_t width = text_width(grid->cells.bytes + start);
		column->width = PC_MAX(column->width, width);
		column->is_text = own && own->is_text;
	}
	return NULL;
}

static void put_line(
	const struct span_view *view, struct grid *grid, const char *name, struct buf *out)
{
	for (size_t at = 0; at < grid->columns.count; at++) {
		const struct grid_column *column = &grid->columns.items[at];
		const char *cell = grid->cells.bytes + grid->next;
		grid->next += strlen(cell) + 1;
		if (!shows(view, at))
			continue;
		size_t padding = column->width - text_width(cell);
		buf_repeat(out, ' ', GAP + (column->is_text ? 0 : padding));
		buf_puts(out, cell);
		buf_repeat(out, ' ', column->is_text ? padding : 0);
	}
	buf_repeat(out, ' ', GAP);
	text_put_printable(out, name);
	buf_putc(out, '\n');
}

static void put_count(const struct span_view *view, uint64_t count, struct buf *out)
{
	buf_grouped(out, count);
	if (count != 1 && view->plural)
		buf_printf(out, " %s", view->plural);
	else
		buf_printf(out, " %s%s", view->noun, count == 1 ? "" : "s");
}

static void put_rest(
	const struct span_view *view, const struct span_rows *rows, size_t shown, struct buf *out)
{
	struct span_sums rest = span_sum_rows(rows, shown);
	buf_puts(out, "# Not shown: ");
	amount_put_count(out, rows->count - shown, "more row");
	buf_puts(out, ", with ");
	put_count(view, rest.count, out);
	buf_puts(out, " and ");
	span_put_length(out, rest.total_ns, 0);
	buf_puts(out, " (raise -E)\n");
}

struct pc_error *span_view_put_rows(
	const struct span_view *view, const struct span_rows *rows, struct buf *out)
{
	size_t shown = PC_MIN(rows->count, view->row_limit ? view->row_limit : SPAN_VIEW_ROWS);
	if (!shown)
		return NULL;
	PC_DEINIT(grid) struct grid grid = { 0 };
	while (grid.columns.count < FIGURES + view->column_count)
		PC_TRY_ALLOC(vec_add(&grid.columns));
	PC_TRY(fill_line(view, rows->table, NULL, &grid));
	for (size_t at = 0; at < shown; at++)
		PC_TRY(fill_line(view, rows->table, rows->items[at].row, &grid));

	put_line(view, &grid, view->name_title ?: "name", out);
	for (const struct named_row *named = rows->items; named < rows->items + shown; named++) {
		put_line(view, &grid, named->name, out);
		size_t end = out->size;
		if (view->histogram)
			span_put_histogram(out, rows->table, named->row, STACK_INDENT);
		if (out->size > end && named + 1 < rows->items + shown)
			buf_putc(out, '\n');
		PC_TRY(buf_spill(out, view->fd, SPAN_OUTPUT_NAME));
	}
	if (shown < rows->count)
		put_rest(view, rows, shown, out);
	return NULL;
}

static struct pc_error *put_waker(
	const struct span_view *view, const struct span *span, struct buf *out)
{
	struct stack_part stack;
	PC_TRY(span_waker_stack(view, span, &stack));
	buf_repeat(out, ' ', STACK_INDENT - GAP);
	buf_puts(out, span->flags & SPAN_PREEMPTED ? "preempted by " : "woken by ");
	if (span->flags & SPAN_WOKEN_BY_INTERRUPT)
		buf_puts(out, "an interrupt");
	else
		span_put_thread(out, &span->waker);
	buf_putc(out, '\n');
	stack_put_lines(out, stack, STACK_INDENT);
	return NULL;
}

static struct pc_error *put_slow(const struct span_view *view, const struct slow_span *slow,
	struct buf *name, struct buf *out)
{
	const struct span *span = &slow->span;
	PC_TRY(span_name_slow(view, slow, name));
	span_put_length(out, span_length(span), GAP + strlen("1.23 ms"));
	buf_repeat(out, ' ', GAP);
	text_put_printable(out, buf_string(name));
	if (view->ops->put_slow)
		PC_TRY(view->ops->put_slow(view->context, slow, out));
	buf_puts(out, "  at ");
	span_put_time(out, span->from_ns, 0);
	buf_puts(out, " in ");
	span_put_thread(out, &span->thread);
	buf_printf(out, " on CPU %u\n", span->cpu);

	struct stack_part stack;
	PC_TRY(span_thread_stack(view, span, &stack));
	stack_put_lines(out, stack, STACK_INDENT);
	return span_has_waker(span) ? put_waker(view, span, out) : NULL;
}

struct pc_error *span_view_put_slowest(
	const struct span_view *view, struct span_table *table, struct buf *out)
{
	PC_DEINIT(buf) struct buf name = { 0 };
	size_t count;
	const struct slow_span *slowest = span_table_slowest(table, &count);
	if (!count)
		return NULL;
	buf_puts(out, "\n# The slowest ");
	if (count == 1)
		buf_puts(out, view->noun);
	else
		put_count(view, count, out);
	buf_putc(out, '\n');
	for (size_t at = 0; at < count; at++) {
		PC_TRY(put_slow(view, &slowest[at], &name, out));
		PC_TRY(buf_spill(out, view->fd, SPAN_OUTPUT_NAME));
	}
	return NULL;
}

struct pc_error *span_view_put_report(const struct span_view *view, const struct span_head *head,
	const struct span_rows *rows, struct buf *out)
{
	struct span_sums all = span_sum_rows(rows, 0);
	buf_printf(out, "# percore %s: ", view->command);
	put_count(view, all.count, out);
	buf_putc(out, ' ');
	span_put_period(out, head->period);
	if (all.count) {
		buf_puts(out, "; together they took ");
		span_put_length(out, all.total_ns, 0);
	}
	buf_putc(out, '\n');
	span_put_doubts(out, head, "# ");
	PC_TRY(span_view_put_rows(view, rows, out));
	if (view->ops->put_more)
		PC_TRY(view->ops->put_more(view->context, out));
	PC_TRY(span_view_put_slowest(view, head->source->table, out));
	if (head->period->number && !head->period->is_last)
		buf_putc(out, '\n');
	return NULL;
}
