/* The tracing data feature, which holds the formats of a recording's tracepoints.
 *
 * Everything is borrowed from the feature's bytes, and untrusted. Threads: any.
 */
#pragma once

#include "perfdata/header.h"

struct tracepoint_format {
	const char *system;
	struct header_blob text; /* as in tracefs; not terminated */
	struct header_blob name; /* from its first line */
	uint64_t id;		 /* from its second: the config of the event's attr */
};

struct tracing_data {
	uint8_t long_size;
	VEC(struct tracepoint_format) formats; /* by id */
	struct header_blob printk_formats;
};

/** ret starts zeroed. */
PC_CHECKED struct pc_error *tracing_data_parse(
	const struct header_blob *feature, struct tracing_data *ret);

/** The format of the tracepoint with this id, or NULL. */
const struct tracepoint_format *tracing_data_find(const struct tracing_data *data, uint64_t id);
void tracing_data_deinit(struct tracing_data *data);
