/* A table as a hierarchy: each sort key splits the rows of the key before it. */
#pragma once

#include "view/report/table.h"

/** Appends the rows of a table, under those of its shorter lists of keys. out may be flushed to fd.
 */
PC_CHECKED struct pc_error *hierarchy_put(const struct table *table, struct buf *out, int fd);
