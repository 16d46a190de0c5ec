/* The descriptions of tracepoints that a recording carries, so that any reader can print them. */
#pragma once

#include "base/buf.h"
#include "sys/event/event.h"

/** Appends the body of HEADER_TRACING_DATA for the tracepoints among specs, or nothing if there are
 * none. In a pipe the same bytes, padded to 8, follow a PERF_RECORD_HEADER_TRACING_DATA.
 * Threads: any. */
PC_CHECKED struct pc_error *tracing_data_build(
	const char *sys_root, const struct event_spec *specs, size_t count, struct buf *out);
