/* The text of buildid-list: the binaries of a recording, each with its build id. */
#pragma once

#include "base/buf.h"
#include "base/parallel.h"
#include "profile/input.h"

/** Lists every binary whose id is known; or, if sampled_only, those that a sample or its call chain
 * lies in, with or without an id. Threads: the pool's.
 */
PC_CHECKED struct pc_error *build_ids_put(
	const struct input *input, bool sampled_only, struct thread_pool *pool, struct buf *out);
