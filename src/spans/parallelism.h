/* How many of a recording's threads were on a CPU at any time. Threads: any. */
#pragma once

#include "profile/latency.h"

/** Fills in zeroed steps, and adds to totals. The input must pass latency_check_input(). It reads
 * the recording in time order once, or twice if records are missing. */
PC_CHECKED struct pc_error *parallelism_read(const struct input *input,
	struct parallelism_steps *steps, struct parallelism_totals *totals);
