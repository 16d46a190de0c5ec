/* The text of evlist: a recording's events, one a line. Threads: any. */
#pragma once

#include "base/buf.h"
#include "perfdata/header.h"

struct evlist_options {
	bool rate;	   /* each event's frequency or period */
	bool groups;	   /* one line for each group, and no details */
	bool attrs;	   /* every member of the attr; includes the rate */
	bool trace_fields; /* the fields of tracepoints */
};

PC_CHECKED struct pc_error *evlist_put(
	const struct perf_header *header, const struct evlist_options *options, struct buf *out);
