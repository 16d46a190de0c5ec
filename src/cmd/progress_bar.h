/* A progress bar on standard error, for work that takes over a second.
 *
 * Threads: updates come from the main one.
 */
#pragma once

#include "base/progress.h"

/** A zeroed one shows nothing. Declare it PC_DEINIT(progress_bar). */
struct progress_bar {
	struct progress progress;
	uint64_t next_draw_ns;
	bool drawn;
};

/** What to give the work, or NULL if standard error is no terminal. */
const struct progress *progress_bar_start(struct progress_bar *bar);

/** Wipes the bar. */
void progress_bar_deinit(struct progress_bar *bar);
