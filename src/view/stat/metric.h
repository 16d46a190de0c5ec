/* The figure that is derived from a count, such as instructions per cycle. Threads: any. */
#pragma once

#include "view/stat/sheet.h"

struct metric {
	double value;
	const char *unit; /* NULL if there is no figure */
	int decimals;
	bool percent;
};

/** Sets each column's rule and base. */
PC_CHECKED struct pc_error *metric_link_columns(struct stat_frame *frame);

struct metric metric_of(const struct stat_frame *frame, const struct stat_sheet *sheet,
	const struct stat_row *row, size_t column);
