/* The stage that turns an interval's samples of one thread and stack into one.
 *
 * That one has the first one's time, the sum of their periods, and their number as its weight.
 * Samples are alike only within one version of the thread's name and mappings, so names come out
 * the same. Threads: as any sink.
 */
#pragma once

#include "capture/sink.h"

/** A lane that holds this much ends its interval early. */
#define AGGREGATE_LANE_BYTES (4U << 20)

PC_CHECKED struct pc_error *aggregate_stage_create(uint64_t interval_ns, struct sink **ret);

/** Accepts NULL. */
void aggregate_stage_destroy(struct sink *stage);
