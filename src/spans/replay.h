/* Gives a consumer the spans of a recording. Memory does not grow with the number of records. */
#pragma once

#include "base/parallel.h"
#include "spans/joiner.h"

/** Several inputs must be the pieces of one rotated recording, with none missing, in any order.
 * Threads: any. It works on the pool, where the consumer's hooks run too. */
PC_CHECKED struct pc_error *span_replay(const struct span_request *request,
	struct input *const *inputs, size_t count, struct thread_pool *pool);
