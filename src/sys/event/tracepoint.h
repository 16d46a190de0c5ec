/* The tracepoints that tracefs lists. Threads: as the source. */
#pragma once

#include "sys/event/source.h"

/** Appends the names, as SYSTEM:EVENT and in order, that match two shell patterns. */
PC_CHECKED struct pc_error *tracepoint_match(
	struct event_source *source, const char *system, const char *event, struct string_vec *out);

/** The config that opens a tracepoint that tracepoint_match() gave. */
PC_CHECKED struct pc_error *tracepoint_id(
	struct event_source *source, const char *name, uint64_t *ret);

/** Appends the text that describes its fields. */
PC_CHECKED struct pc_error *tracepoint_format(
	struct event_source *source, const char *name, struct buf *out);
