/* Measures what an entry and a return probe cost here, on an empty function of our own.
 * Threads: any. */
#pragma once

#include "base/macros.h"

struct probe_overhead {
	uint64_t call_ns;     /* by how much they slow a call */
	uint64_t measured_ns; /* the part of that which lies between the two samples */
};

/** is_stepped is as in struct probe_place. It takes a millisecond, and the time to close two
 * probes. False if it cannot be done. */
bool probe_overhead_measure(const char *sys_root, bool is_stepped, struct probe_overhead *ret);
