/* What trace record, sched record and waits record share. Threads: the main one. */
#pragma once

#include "cmd/record.h"

/** Where only some CPUs are recorded, this event shows that a thread has been on another. */
#define SPAN_RECORD_MIGRATIONS "cpu-migrations/period=1/"

/** The last option groups of a command whose arguments begin with a struct record_args. */
#define SPAN_RECORD_OPTION_GROUPS                                                      \
	{ NULL, stage_recording_options, offsetof(struct record_args, stages),         \
		.except = "aggregate" },                                               \
		{ "Timing", capture_timing_options,                                    \
			offsetof(struct record_args, request.timing) },                \
		{ "Output", store_option_specs, offsetof(struct record_args, store) }, \
		{ "Threads", capture_thread_options,                                   \
			offsetof(struct record_args, request.threads) },               \
	{                                                                              \
		"Other", record_option_specs, 0                                        \
	}

/** Stores the events of all threads while the targets live, since a thread's own events never show
 * its return to a CPU, nor a wake-up from outside. Set call->quiet first. */
void span_record_all_threads(const struct invocation *call, struct record_args *args);
