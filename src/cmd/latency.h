/* What the files of `latency` share. Threads: the main one. */
#pragma once

#include "capture/probes/search.h"
#include "cmd/span_options.h"

struct latency_args {
	struct span_args span;
	struct string_vec functions; /* as typed */
};

extern const struct command cmd_latency;

/** Reads the words that follow the first options: the functions, more options, and the command.
 * Sets *ret_help if one of those options asks for help. */
PC_CHECKED struct pc_error *latency_read_words(
	struct invocation *call, struct latency_args *args, bool *ret_help);

/** Reads [PATH:]FUNCTION, or a probe's name with its prefix. The strings are in arena, or typed. */
PC_CHECKED struct pc_error *latency_read_function(
	const char *typed, struct arena *arena, struct probe_request *ret);

/** Appends an entry and a return probe for each function, and to notes a line on what they cost. */
PC_CHECKED struct pc_error *latency_choose_probes(const struct latency_args *args,
	struct probe_search *search, struct event_list *events, struct buf *notes);

/** Runs, and prints the reports. notes holds whole lines for their heads. */
PC_CHECKED struct pc_error *latency_run(struct invocation *call, struct latency_args *args,
	struct event_list *events, const char *notes);
