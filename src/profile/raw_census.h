/* Unwinds a recording's raw stacks for a census, so that it counts cut ones as a report does.
 *
 * Threads: each of the pool's workers has a resolver of its own.
 */
#pragma once

#include "perfdata/census.h"
#include "profile/input.h"

/** As census_take(), with raw stacks unwound. That opens the binaries which they lead through. */
PC_CHECKED struct pc_error *census_take_unwinding(const struct input *input,
	const struct timeline *timeline, struct thread_pool *pool, struct census *census);
