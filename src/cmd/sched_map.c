/* percore sched map: which thread had which CPU, switch by switch. */
#include <limits.h>

#include "cmd/pager.h"
#include "cmd/sched_options.h"
#include "view/sched/map.h"

#define AT(member) offsetof(struct map_args, member)

struct map_args {
	struct sched_args sched;
	struct sched_map_options shown;
	struct cpuset cpus;
};

static const struct option_spec shown_options[] = {
	{ .name = "compact",
		.parse = option_flag,
		.offset = AT(shown.compact),
		.help = "a column only for each CPU that has a line" },
	{ .name = "cpus",
		.arg = "LIST",
		.parse = option_cpus,
		.offset = AT(cpus),
		.help = "show only these CPUs; unlike -C, it names no target" },
	{ .name = "task-name",
		.arg = "NAMES",
		.parse = option_names,
		.offset = AT(shown.names),
		.help = "show only the threads with these names, and the others as -" },
	{ .name = "fuzzy-name",
		.parse = option_flag,
		.offset = AT(shown.names_are_parts),
		.help = "--task-name gives parts of names" },
	{ .name = "color-pids",
		.arg = "LIST",
		.parse = option_id_list,
		.least = 1,
		.most = INT_MAX,
		.offset = AT(shown.colored_ids),
		.complete = COMPLETE_PID,
		.help = "on a terminal, colour these processes or threads" },
	{ .name = "color-cpus",
		.arg = "LIST",
		.parse = option_cpus,
		.offset = AT(shown.colored_cpus),
		.help = "on a terminal, colour the switches of these CPUs" },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Target", span_target_options, AT(sched.span) },
	{ "Input", span_input_options, AT(sched.span) },
	{ "Stacks", span_stack_options, AT(sched.span) },
	{ "Output", shown_options, 0 },
	{ NULL, sched_grouping_options, AT(sched) },
	{ NULL, span_view_options, AT(sched.span) },
	{ 0 },
};

static struct pc_error *run_map(struct invocation *call, void *parsed)
{
	struct map_args *args = parsed;
	struct sched_map_options *shown = &args->shown;
	const struct span_args *span = &args->sched.span;
	struct cpuset *cpus = &args->sched.span.request.target.cpus;
	span_args_imply_stacks(&args->sched.span);
	const struct option_rule rules[] = {
		{ !cpuset_is_empty(&args->cpus) && !cpuset_is_empty(cpus),
			"--cpus and -C both choose CPUs", "leave out one of them" },
		{ shown->names_are_parts && !shown->names.count, "--fuzzy-name needs names",
			"add --task-name" },
		{ span->request.sampling.call_graph.mode != CALL_GRAPH_NONE && !span->slowest,
			"the map has no stacks, though the longest runs have", "add --slowest 5" },
		{ (args->sched.grouping >= 0 || span->row_limit) && !span->json && !span->histogram,
			"--by and -E are for rows, which the map has only with --json or --histogram",
			"use percore sched timehist -s" },
	};
	PC_TRY(options_check(rules, PC_COUNT(rules)));
	struct sched_options options;
	PC_TRY(sched_args_settle(call, &args->sched, "sched map", SCHED_BY_CPU, &options));
	if (!cpuset_is_empty(&args->cpus))
		options.cpus = &args->cpus;
	shown->has_color = output_wants_color() &&
		(shown->colored_ids.count || !cpuset_is_empty(&shown->colored_cpus));
	/* A new thread's wake-up tells whose it is before it runs. */
	return sched_args_run(call, &args->sched, SCHED_SWITCH_EVENT ",sched:sched_wakeup_new",
		sched_map_create(&options, shown));
}

const struct command cmd_sched_map = {
	.name = "sched map",
	.summary = "show which thread had which CPU, switch by switch",
	.usage = SCHED_USAGE,
	.description =
		"Prints a line for each switch, with a column for each CPU. A star marks the CPU that "
		"switched, two characters stand for a thread, a dot for an idle CPU, and a dash for a "
		"thread that is no target. Without a target, it reads perf.data.",
	.examples = "percore sched map -a -- sleep 0.1\n"
		    "percore sched map -i perf.data --compact --task-name postgres",
	.syntax = { .groups = groups, .stop_at_operand = true, .absent = SCHED_ABSENT_OPTIONS },
	.args_size = sizeof(struct map_args),
	.defaults = &(const struct map_args){ SCHED_ARGS_DEFAULTS },
	.run = run_map,
};
