/* Reading one entry of the timeline: for timeline.c alone. Threads: any. */
#pragma once

#include "perfdata/timeline.h"

/** Parses one line, with strings in arena. The caller owns the snapshot of a topology entry.
 * *ret_known is false, and *ret is to be ignored, for a kind from a later version. */
PC_CHECKED struct pc_error *timeline_entry_parse(const char *line, size_t size, struct arena *arena,
	struct timeline_entry *ret, bool *ret_known);
