/* The sink of the latency views: each lane pairs what it can, and a thread of the sink's own joins
 * the loose ends and runs the consumer.
 *
 * Threads: as any sink. The consumer's begin and end hooks run on the conductor.
 */
#pragma once

#include "capture/sink.h"
#include "profile/input.h"
#include "spans/joiner.h"

struct pair_sink;

/** Copies both, but borrows what they point to. Unless the events have sched_switch, the capture's
 * request must ask for switch records. */
PC_CHECKED struct pc_error *pair_sink_create(const struct span_request *request,
	const struct input_options *names, struct pair_sink **ret);
void pair_sink_destroy(struct pair_sink *pair);
PC_DEFINE_SCOPED(pair_sink)

struct sink *pair_sink_sink(struct pair_sink *pair);
