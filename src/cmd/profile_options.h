/* The options of every command that reads recordings, and the loading that they steer.
 *
 * Put a struct profile_args in the command's arguments, and give its offset to each group.
 * Threads: the main one.
 */
#pragma once

#include "cmd/command.h"
#include "profile/profile.h"

struct profile_args {
	struct string_vec inputs; /* none: perf.data, or standard input if that is a pipe */
	struct input_options input;
	struct sample_filter filter;
	unsigned jobs; /* 0: one for each CPU */
	unsigned max_stack;
	enum tristate inlines;
};

option_parse_fn option_times; /* struct time_range_vec */
option_parse_fn option_comms; /* struct string_vec */

/** -i, -f, -j */
extern const struct option_spec profile_input_options[];

/** --symfs, -k, --kallsyms, --no-demangle, --inline, --max-stack, --no-itrace */
extern const struct option_spec profile_name_options[];

/** -c/--comms, --pid, --tid, -d/--dsos, -S/--symbols, -C/--cpu, --time */
extern const struct option_spec profile_filter_options[];

/** The same with the letters of perf diff, where -C is --comms. */
extern const struct option_spec profile_diff_filter_options[];

/** A row for --parallelism, in a table of a command's arguments whose filter is at this offset. */
option_parse_fn option_parallelism;
#define PARALLELISM_OPTION(filter_offset)                                                          \
	{                                                                                          \
		.name = "parallelism", .yields = true, .arg = "LIST", .parse = option_parallelism, \
		.offset = (filter_offset) + offsetof(struct sample_filter, parallelism),           \
		.help = "only samples taken while so many threads ran, such as 1 or 2-4"           \
	}

/** The first three, as rows of a command's groups. */
#define PROFILE_OPTION_GROUPS(offset)                                                          \
	{ "Input", profile_input_options, offset }, { "Names", profile_name_options, offset }, \
	{                                                                                      \
		"Filters", profile_filter_options, offset                                      \
	}

/** The command's pool, of the size that --jobs asks for. */
static inline struct thread_pool *profile_args_pool(
	struct invocation *call, const struct profile_args *args)
{
	return command_pool(call, args->jobs);
}

/** Opens the input of a command that takes only one. */
PC_CHECKED struct pc_error *profile_args_open(
	struct invocation *call, const struct profile_args *args, struct input **ret);

/** Loads all inputs as one profile, with a progress bar on a terminal. The command sets the
 * request's detail and times; --inline, --no-inline and the other options are added here. */
PC_CHECKED struct pc_error *profile_args_load(struct invocation *call,
	const struct profile_args *args, struct profile_request request, struct profile **ret);

/** For output that has no head: notes lost samples, and the object that lacks names most. */
PC_CHECKED struct pc_error *profile_note_faults(
	struct invocation *call, const struct profile *profile);
