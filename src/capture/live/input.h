/* The running machine as an input: the tracker's tasks, and binaries that are read as they are met.
 *
 * Threads: the conductor makes and ends it. In between it is like any input.
 */
#pragma once

#include "capture/sink.h"
#include "perfdata/header.h"
#include "profile/input.h"

/** It starts zeroed, and must not move. */
struct live_input {
	struct input input;
	struct perf_header header; /* the events, and the formats of their tracepoints */
	struct tracker *tracker;
	struct mount_guard *mount_guard; /* for the files that names are read from */
};

/** For a sink's begin hook. What names points to must outlive it. */
PC_CHECKED struct pc_error *live_input_init(struct live_input *live,
	const struct capture_setup *setup, const struct input_options *names);

/** For the end hook, once nobody asks for names: its workers use the tracker's objects. */
void live_input_stop(struct live_input *live);
void live_input_deinit(struct live_input *live);
