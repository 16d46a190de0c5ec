/* A name for an event of which only the attr is known. Threads: any. */
#pragma once

#include <linux/perf_event.h>

#include "base/arena.h"

/** perf's name for the event, without modifiers, in arena or static. NULL without memory. */
const char *attr_name(const struct perf_event_attr *attr, struct arena *arena);

/** The same with the modifiers that perf would show, as in "cycles:uH". */
const char *attr_name_with_modifiers(const struct perf_event_attr *attr, struct arena *arena);
