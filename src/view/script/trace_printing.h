/* script's printer of tracepoints, in the form in which a profile takes it. */
#pragma once

#include "profile/fields.h"

/** Threads: one at a time for each printer. */
extern const struct trace_printing script_trace_printing;
