/* The arguments of report and of mem report, their option tables, and the run that they share.
 *
 * Threads: the main one.
 */
#pragma once

#include "base/clock.h"
#include "cmd/profile_options.h"
#include "cmd/table_options.h"
#include "view/report/report.h"

/** What -g and -G said. A negative threshold is left to the default. */
struct chain_args {
	struct chain_options options;
	bool given;
};

enum color_choice { COLOR_AUTO, COLOR_ALWAYS, COLOR_NEVER };

struct report_args {
	struct profile_args profile;
	struct report_options report;
	struct chain_args chains;
	struct field_args fields;
	enum tristate children, group, branches, latency;
	enum color_choice color;
	int percentage;
	uint64_t time_quantum_ns;
	struct sort_order added_keys; /* they follow those of --sort, or the default ones */
	bool memory, inverted, browse, stdio, json, stats, dump, header, header_only, show_info;
};

/** Without --sort the order is left empty, for its default depends on what is reported. */
#define REPORT_ARGS_DEFAULTS                                          \
	.report.percent_limit = -1, .chains.options.min_percent = -1, \
	.time_quantum_ns = 100 * NS_PER_MS

extern const struct option_spec report_table_options[];
extern const struct option_spec report_hardware_options[];
extern const struct option_spec report_latency_options[];
extern const struct option_spec report_output_options[];

/** What the options ask to count, and how. It fills in all that was left to defaults, but for what
 * depends on the recording. Errors: PC_ERROR_USAGE. */
PC_CHECKED struct pc_error *report_args_settle(
	struct report_args *args, const struct notes *notes, struct profile_request *ret);

/** Fills in the rest. Errors: PC_ERROR_NOT_FOUND if the recording lacks what was asked for. */
PC_CHECKED struct pc_error *report_args_fit(
	struct report_args *args, const struct profile *profile);

PC_CHECKED struct pc_error *report_run(struct invocation *call, struct report_args *args);
