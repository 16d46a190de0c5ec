/* Mends what a killed recorder left, so that perf opens it too. Threads: any. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/parallel.h"

/** A directory is mended in place. A file is written anew, and the damaged one is kept beside it.
 * Says what it did through notes. force also takes a recording that is another user's. */
PC_CHECKED struct pc_error *repair_recording(
	const char *path, bool force, struct thread_pool *pool, const struct notes *notes);
