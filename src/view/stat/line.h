/* One cell of a sheet as one line of text. Threads: any. */
#pragma once

#include "view/stat/print.h"

struct stat_line {
	const struct stat_printer *printer;
	const struct stat_sheet *sheet;
	const struct stat_row *row;
	size_t column;
	const char *time; /* what leads the line in an interval; else NULL */
	int unit_width;
};

void stat_line_put(const struct stat_line *line, struct buf *out);

const char *hierarchy_name(enum hierarchy hierarchy);
