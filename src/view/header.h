/* The text of --header: what a recording says about itself, as comment lines in perf's layout. */
#pragma once

#include "perfdata/recording.h"

/** Appends it, from "# ========" to the "#" that follows the closing one. full is perf's -I, which
 * adds a line for each CPU, core and cache. Threads: any. */
PC_CHECKED struct pc_error *header_text_put(
	const struct recording *recording, bool full, struct buf *out);
