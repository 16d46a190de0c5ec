/* The report that the latency commands share: a head, a table of rows, and the slowest spans.
 *
 * Fill in a struct span_view and call span_view_write() from the consumer's report hook. A command
 * with a layout of its own takes the pieces instead: those below, and figures.h, head.h, rows.h and
 * stacks.h. Threads: one at a time.
 */
#pragma once

#include "view/spans/figures.h"
#include "view/spans/head.h"
#include "view/spans/rows.h"
#include "view/spans/stacks.h"

/** Without -E, text has so many rows. JSON has all. */
#define SPAN_VIEW_ROWS 50

/** A column of the command's own, between the figures and the name. */
struct span_column {
	const char *title;
	bool is_text; /* it is flush left */
	/** Appends one cell, safe to show. It is not asked about the overflow row. */
	void (*put)(void *context, const struct span_row *row, struct buf *out);
};

/** Each may be NULL but name. None is asked about the overflow row. Text must be safe to show. */
struct span_view_ops {
	span_name_fn *name;

	/** More keys of a row's object. */
	struct pc_error *(*json_row)(void *context, const struct span_row *row, struct jsonw *json);

	/** Words right after a slow span's name, such as "(3, 4096) = 0", and more keys of its
	 * object. */
	struct pc_error *(*put_slow)(void *context, const struct slow_span *slow, struct buf *out);
	struct pc_error *(*json_slow)(
		void *context, const struct slow_span *slow, struct jsonw *json);

	/** Whole lines between the table and the slowest spans. */
	struct pc_error *(*put_more)(void *context, struct buf *out);
};

struct span_view {
	const struct span_view_ops *ops;
	void *context;
	struct stack_names *names; /* borrowed; NULL leaves out the stacks */

	const char *command;	/* "trace" */
	const char *noun;	/* "system call": what is counted. Its plural adds an s */
	const char *plural;	/* unless this is set */
	const char *name_title; /* of the column of names */
	const struct span_column *columns;
	size_t column_count;
	bool with_errors;
	bool merge_names; /* these two as in struct span_rows_options */
	unsigned kept_words;
	enum span_order order;
	const char *notes; /* as in struct span_head */

	/* From the options. */
	bool json, histogram;
	unsigned row_limit; /* 0 if none was given */
	int fd;
};

/** Writes the whole report of source->table to view->fd: in JSON, as one line. */
PC_CHECKED struct pc_error *span_view_write(const struct span_view *view,
	const struct span_source *source, const struct span_period *period);

/* Its pieces. They may write what has gathered in the buffer to view->fd. */

/** The titles and the rows, each with its histogram if that is asked for; or the array of rows. */
PC_CHECKED struct pc_error *span_view_put_rows(
	const struct span_view *view, const struct span_rows *rows, struct buf *out);
PC_CHECKED struct pc_error *span_view_json_rows(const struct span_view *view,
	const struct span_rows *rows, const char *key, struct jsonw *json);

/** A heading and the table's slowest spans with their threads, wakers and stacks, or nothing if it
 * has none; or the key slowest. */
PC_CHECKED struct pc_error *span_view_put_slowest(
	const struct span_view *view, struct span_table *table, struct buf *out);
PC_CHECKED struct pc_error *span_view_json_slowest(
	const struct span_view *view, struct span_table *table, struct jsonw *json);
