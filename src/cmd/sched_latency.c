/* percore sched latency: how long threads waited for a CPU. */
#include "base/parse.h"
#include "cmd/sched_options.h"
#include "view/sched/latency.h"

#define AT(member) offsetof(struct latency_args, member)

struct latency_args {
	struct sched_args sched;
	struct latency_order order;
	bool per_thread;
};

static struct pc_error *parse_sort(const struct option_use *use, void *field)
{
	struct latency_order *order = field;
	PC_DEINIT(vec) struct string_vec words = { 0 };
	PC_TRY(parse_words(use->text, &use->memory->arena, &words));
	if (words.count > PC_COUNT(order->keys))
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "at most %zu keys can be given",
			PC_COUNT(order->keys));
	order->count = 0;
	vec_for_each (word, &words)
		PC_TRY(option_choice(
			&(struct option_use){ use->spec, *word }, &order->keys[order->count++]));
	return NULL;
}

static struct pc_error *parse_pid(const struct option_use *use, void *field)
{
	struct latency_args *args = field;
	if (!sched_option_lacks_value(use))
		return pc_error_advise(sched_option_pass_on(use, span_target_options, &args->sched),
			"give the ids of processes; for a row for each thread of a command, write --pids");
	args->per_thread = true;
	return NULL;
}

static const struct option_spec target_options[] = {
	{ .name = "pid",
		.letter = 'p',
		.arg = "LIST",
		SCHED_VALUE_MAY_LACK,
		.parse = parse_pid,
		.complete = COMPLETE_PID,
		.help = "only these processes; without a list, as in perf, the same as --pids" },
	{ .name = "CPU",
		.arg = "LIST",
		.parse = option_cpus,
		.offset = AT(sched.span.request.target.cpus),
		.help = "perf's name for --cpu" },
	{ 0 },
};

static const struct option_spec row_options[] = {
	{ .name = "pids",
		.parse = option_flag,
		.offset = AT(per_thread),
		.help = "a row for each thread, as JSON has by default, and not for each name" },
	{ .name = "sort",
		.letter = 's',
		.arg = "KEYS",
		.choices = LATENCY_SORT_KEYS,
		.parse = parse_sort,
		.offset = AT(order),
		.help = "sort by these (default: avg,max,switch,runtime)",
		.manual =
			"The keys are avg, max, p50, p99 and total of the waits, switch or count for "
			"their number, runtime, sleep, pid and name." },
	{ .letter = 'H',
		.parse = option_flag,
		.offset = AT(sched.span.histogram),
		.help = "perf's letter for --histogram" },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Target", span_target_options, AT(sched.span), .except = "pid" },
	{ NULL, target_options, 0 },
	{ "Input", span_input_options, AT(sched.span) },
	{ "Stacks", span_stack_options, AT(sched.span) },
	{ "Output", sched_grouping_options, AT(sched) },
	{ NULL, row_options, 0 },
	{ NULL, span_view_options, AT(sched.span) },
	{ 0 },
};

static struct pc_error *run_latency(struct invocation *call, void *parsed)
{
	/* Only the slowest waits have stacks to show. */
	const unsigned slowest_with_stacks = 5;
	struct latency_args *args = parsed;
	struct span_args *span = &args->sched.span;
	if (args->per_thread && args->sched.grouping > SCHED_BY_THREAD)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("leave out one of them"),
			"--pids, and -p without a list, mean --by thread");
	span_args_imply_stacks(span);
	if (span->request.sampling.call_graph.mode != CALL_GRAPH_NONE && !span->slowest)
		span->slowest = slowest_with_stacks;
	struct sched_options options;
	PC_TRY(sched_args_settle(call, &args->sched, "sched latency",
		args->per_thread || span->json ? SCHED_BY_THREAD : SCHED_BY_COMM, &options));
	return sched_args_run(call, &args->sched, SCHED_SWITCH_EVENT "," SCHED_WAKE_EVENTS,
		sched_latency_create(&options, &args->order));
}

const struct command cmd_sched_latency = {
	.name = "sched latency",
	.summary = "show how long threads waited for a CPU, and who woke them",
	.usage = SCHED_USAGE,
	.description =
		"A wait for a CPU lasts from a wake-up or a preemption until the thread runs. Each row "
		"has the number of its waits, their mean, maximum and percentiles, its time on a CPU and "
		"asleep, and its wakers. Without a target, it reads perf.data.",
	.examples = "percore sched latency -- make -j8\n"
		    "percore sched latency -a --by cgroup -I 1s\n"
		    "percore sched latency -i perf.data --sort p99 --slowest 5",
	.syntax = { .groups = groups,
		.stop_at_operand = true,
		.absent = SCHED_ABSENT_OPTIONS " hist-mode" },
	.args_size = sizeof(struct latency_args),
	.defaults = &(const struct latency_args){ SCHED_ARGS_DEFAULTS,
		{ { LATENCY_BY_MEAN, LATENCY_BY_MAX, LATENCY_BY_SWITCHES, LATENCY_BY_RUN_TIME },
			4 } },
	.run = run_latency,
};
