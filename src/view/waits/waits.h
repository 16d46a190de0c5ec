/* The report of percore waits, as text or as JSON. Threads: one at a time. */
#pragma once

#include "spans/blocked/watcher.h"

struct waits_view {
	bool json, histogram, with_stacks;
	unsigned row_limit; /* 0 if none was given */
	const char *lack;   /* why a live run has no tracepoints, and the remedy; or NULL */
	int fd;
	unsigned max_stack; /* frames shown; 0: all */
};

/** For watcher_options.report; context is a struct waits_view. */
PC_CHECKED struct pc_error *waits_view_write(void *context, const struct blocked_report *report);
