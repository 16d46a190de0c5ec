/* An event's attr as text, in the words of perf evlist -v. Threads: any. */
#pragma once

#include <linux/perf_event.h>

#include "base/buf.h"

/** Appends ", NAME" BETWEEN "VALUE" for each member that is not 0; the first comma is left out
 * unless leading_comma. */
void attr_text_put(const struct perf_event_attr *attr, const char *between, bool leading_comma,
	struct buf *out);
