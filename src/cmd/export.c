/* percore export: a recording in the format of another tool. */
#include "cmd/export_run.h"

#define AT(member) offsetof(struct export_args, member)

static const struct option_spec format_options[] = {
	{ .name = "format",
		.arg = "NAME",
		.parse = option_choice,
		.choices = EXPORT_FORMAT_NAMES,
		.offset = AT(format),
		.help = "what to write (default: what the output's name suggests)" },
	{ .name = "interval",
		.arg = "TIME",
		.parse = option_seconds,
		.least = 1,
		.offset = AT(interval_ns),
		.help = "for csv and jsonl: separate rows for each stretch of this length" },
	{ .name = "per-cpu",
		.parse = option_flag,
		.offset = AT(per_cpu),
		.help = "for csv and jsonl: separate rows for each CPU" },
	{ .name = "lines",
		.parse = option_flag,
		.offset = AT(lines),
		.help = "for pprof: add source files and lines, from debug information" },
	{ 0 },
};

static struct pc_error *run_export(struct invocation *call, void *args)
{
	return export_run(call, args);
}

static const struct option_group export_groups[] = {
	{ "Output", format_options },
	{ "Output", export_common_options },
	EXPORT_WEIGHT_GROUP,
	PROFILE_OPTION_GROUPS(offsetof(struct export_args, profile)),
	{ 0 },
};

const struct command cmd_export = {
	.name = "export",
	.summary = "write a recording in another tool's format",
	.usage = "--format NAME [-i FILE] [-o FILE] [OPTIONS]",
	.description =
		"flamegraph is a web page (flame.html) and svg a still picture (flame.svg). perf is "
		"one ordinary perf.data, for Hotspot and samply (merged.data). pprof is for go tool "
		"pprof (profile.pb.gz), and firefox for the Firefox Profiler (profile.json).\n\n"
		"folded is for flamegraph.pl and speedscope; csv and jsonl have a row for each "
		"stack. These three go to standard output.",
	.examples = "percore export --format pprof && go tool pprof -top profile.pb.gz\n"
		    "percore export --format folded --comms cc1 > stacks.txt\n"
		    "percore export --interval 10s -o rows.jsonl",
	.syntax = { .groups = export_groups },
	.args_size = sizeof(struct export_args),
	.defaults = &(const struct export_args){ .format = EXPORT_UNCHOSEN },
	.run = run_export,
};
