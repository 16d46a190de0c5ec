/* Reads the samples of a recording on all cores, in no fixed order. */
#pragma once

#include "profile/tally.h"

/** The times of the first and the last sample; 0 if there is none. It may take a pass. */
PC_CHECKED struct pc_error *scan_time_span(
	const struct input *input, unsigned jobs, uint64_t *ret_first_ns, uint64_t *ret_last_ns);
