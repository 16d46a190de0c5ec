/* The columns of a table as text: titles, widths and cells. */
#pragma once

#include "view/report/table.h"

/** Start with columns_init(). */
struct columns {
	const struct table *table;
	size_t widths[SORT_KEY_COUNT]; /* by position among the keys */
	struct buf cell;
};

/** Measures the rows that will be shown. */
void columns_init(struct columns *columns, const struct table *table);
void columns_deinit(struct columns *columns);

/** The columns of a terminal that the percentages of one event fill. */
size_t columns_shares_width(const struct table *table);

/** The title lines, for keys side by side or, in a hierarchy, one below the other. */
void columns_put_titles(struct columns *columns, struct buf *out);

/** One line: a row's numbers, and its keys from first_key on. */
void columns_put_row(struct columns *columns, const struct histogram_row *row, unsigned first_key,
	struct buf *out);

/** The lines of those rows from first up to end that the table shows. Not for a hierarchy. */
void columns_put_rows(struct columns *columns, size_t first, size_t end, struct buf *out);
