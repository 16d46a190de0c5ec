/* The way for a lower layer to tell how far a long piece of work has come.
 *
 * Threads: only the one that started the work, which is worker 0 of a parallel_for().
 */
#pragma once

#include "base/macros.h"

struct progress {
	void (*update)(void *context, const char *stage, uint64_t done, uint64_t total);
	void *context;
};

/** progress may be NULL. */
static inline void progress_update(
	const struct progress *progress, const char *stage, uint64_t done, uint64_t total)
{
	if (progress)
		progress->update(progress->context, stage, done, total);
}
