/* The system calls that threads are blocked in now, as /proc tells them. Threads: any. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "spans/span.h"

typedef struct pc_error *call_under_way_fn(void *context, const struct span *span);

/** Gives those of these processes and threads, each as a SPAN_UNFINISHED that begins and ends now.
 * Threads that run, have ended or may not be looked at are left out. */
PC_CHECKED struct pc_error *calls_under_way_visit(const struct u32_vec *pids,
	const struct u32_vec *tids, call_under_way_fn *visit, void *context);
