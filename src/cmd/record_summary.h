/* What record says when it has finished. Threads: the main one. */
#pragma once

#include "capture/store/store.h"

/** One line on what was written, and a warning for each thing that makes it doubtful. */
void record_summary_tell(
	const struct plan *plan, const struct store_summary *summary, const struct notes *notes);
