/* Time off the CPU in recordings, from their switch records and the samples that were taken as
 * threads left a CPU. Its memory follows the number of threads, and not that of their switches.
 */
#pragma once

#include "profile/waits.h"

/** Gives the sink every wait of those inputs that have any. All the waits of one thread go to one
 * part. A wait goes on across the seam between two pieces of a rotated recording if both are among
 * the inputs, in whatever order. Threads: any; it works on the pool. */
PC_CHECKED struct pc_error *off_cpu_read(const struct input *const *inputs, size_t count,
	struct thread_pool *pool, const struct wait_sink *sink);
