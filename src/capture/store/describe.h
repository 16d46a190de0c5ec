/* Makes the header that describes a capture. Threads: one at a time for each header. */
#pragma once

#include "capture/sink.h"
#include "perfdata/header.h"

struct description_options {
	char *const *command_line; /* ends with NULL */
	bool directory;
	int compression;
};

/** Fills an empty header with the events alone. */
PC_CHECKED struct pc_error *describe_events(
	const struct capture_setup *setup, struct perf_header *header);

/** Adds what it takes to read the fields of tracepoints and probes: their formats, and the
 * architecture. */
PC_CHECKED struct pc_error *describe_fields(const struct plan *plan, struct perf_header *header);

/** Fills an empty header with the events, and with all that does not depend on the topology. */
PC_CHECKED struct pc_error *describe_capture(const struct capture_setup *setup,
	const struct description_options *options, struct perf_header *header);

/** Sets, or replaces, the features of the machine. */
PC_CHECKED struct pc_error *describe_machine(
	const struct sys_roots *roots, const struct topology *topology, struct perf_header *header);
