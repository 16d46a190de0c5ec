/* The names that CPU makers give their events, through libpfm4, which is loaded on first use.
 * Threads: one at a time in the whole process. */
#pragma once

#include "sys/event/event.h"

/** Sets the type and configs of attr from a name such as INST_RETIRED.ANY_P.
 * Errors: PC_ERROR_NOT_FOUND for a name that this CPU lacks; PC_ERROR_USAGE for a known one with a
 * wrong ending; PC_ERROR_UNSUPPORTED without the library. */
PC_CHECKED struct pc_error *vendor_encode(const char *name, struct perf_event_attr *attr);

/** The strings are borrowed for the call. */
typedef struct pc_error *vendor_visit_fn(
	void *context, const char *name, const char *pmu, const char *description);

/** Visits the events of the PMUs that this machine has.
 * Errors: PC_ERROR_UNSUPPORTED without the library. */
PC_CHECKED struct pc_error *vendor_visit(vendor_visit_fn *visit, void *context);
