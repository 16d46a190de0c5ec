/* The call chains under a row of a report, in each of perf's styles. */
#pragma once

#include "view/report/table.h"

/** Appends those of the row at that position, if it has any. out may be flushed to fd. */
PC_CHECKED struct pc_error *chains_put(
	const struct table *table, size_t row, struct buf *out, int fd);
