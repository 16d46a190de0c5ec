/* percore sched timehist: every run of a thread, with the wait before it. */
#include "cmd/sched_options.h"
#include "view/sched/timehist.h"

#define AT(member) offsetof(struct timehist_args, member)

#define DEFAULT_FRAMES 5

/* The kernel's frames for tracing and for switching are taken too, though they are not shown. */
#define HIDDEN_FRAMES 8

struct timehist_args {
	struct sched_args sched;
	struct timehist_options shown;
};

static struct pc_error *parse_interval(const struct option_use *use, void *field)
{
	struct timehist_args *args = field;
	if (!sched_option_lacks_value(use))
		return sched_option_pass_on(use, span_view_options, &args->sched);
	args->shown.idle = true;
	return NULL;
}

static struct pc_error *parse_call_graph(const struct option_use *use, void *field)
{
	struct timehist_args *args = field;
	if (!sched_option_lacks_value(use))
		return sched_option_pass_on(use, span_stack_options, &args->sched);
	return option_call_graph_flag(use, &args->sched.span.request.sampling.call_graph);
}

#define FLAG(long_name, short_name, member, text)                                  \
	{                                                                          \
		.name = (long_name), .letter = (short_name), .parse = option_flag, \
		.offset = AT(shown.member), .help = (text)                         \
	}

static const struct option_spec stack_options[] = {
	{ .name = "call-graph",
		.arg = "HOW",
		SCHED_VALUE_MAY_LACK,
		.choices = "fp|dwarf",
		.parse = parse_call_graph,
		.help = "take stacks by fp[,FRAMES] or dwarf[,BYTES]; a recording's are shown anyway" },
	FLAG("no-call-graph", 0, no_stacks, "leave out the recording's stacks"),
	{ .name = "max-stack",
		.arg = "N",
		.parse = option_unsigned,
		.offset = AT(shown.frames),
		.most = UINT16_MAX,
		.help = "show N frames of each stack (default: 5)" },
	{ 0 },
};

static const struct option_spec shown_options[] = {
	FLAG("summary", 's', only_summary, "only a summary of each thread's runs"),
	FLAG("with-summary", 'S', with_summary, "the lines, and then the summary"),
	FLAG("wakeups", 'w', wakeups, "a line for each wake-up too"),
	FLAG("migrations", 'M', migrations, "a line for each migration too"),
	FLAG("next", 'n', next, "show which thread ran next"),
	FLAG("cpu-visual", 'V', cpu_visual, "mark each line's CPU in a column of its own"),
	FLAG("state", 0, state,
		"show in which state the thread left; the summary then has its waits"),
	FLAG("show-prio", 0, priority, "show the thread's priority"),
	FLAG("pre-migrations", 'P', pre_migration, "show how long it waited before it was moved"),
	FLAG("idle-hist", 0, idle, "only idle times, summed up by the thread that went before"),
	{ .name = "interval",
		.letter = 'I',
		.arg = "MS",
		SCHED_VALUE_MAY_LACK,
		.parse = parse_interval,
		.help = "a summary for each interval; without a length, as in perf, --idle-hist" },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Target", span_target_options, AT(sched.span) },
	{ "Input", span_input_options, AT(sched.span) },
	{ "Stacks", span_stack_options, AT(sched.span), .except = "call-graph max-stack" },
	{ NULL, stack_options, 0 },
	{ "Output", shown_options, 0 },
	{ NULL, sched_grouping_options, AT(sched) },
	{ NULL, span_view_options, AT(sched.span), .except = "interval" },
	{ 0 },
};

static struct pc_error *run_timehist(struct invocation *call, void *parsed)
{
	struct timehist_args *args = parsed;
	struct timehist_options *shown = &args->shown;
	struct span_args *span = &args->sched.span;
	struct sched_options options;
	PC_TRY(sched_args_settle(call, &args->sched, "sched timehist", SCHED_BY_THREAD, &options));
	const struct option_rule rules[] = {
		{ shown->only_summary && (shown->wakeups || shown->migrations || shown->next),
			"-s prints no lines, so -w, -M and -n would show nothing", "use -S" },
		{ shown->idle && (shown->wakeups || shown->migrations),
			"--idle-hist shows only the idle task, and so no wake-ups or migrations",
			"leave out one of them" },
		{ shown->idle && (options.chooses_threads || options.grouping == SCHED_BY_CGROUP),
			"--idle-hist, and -I without a length, are about whole CPUs",
			"watch with -a or -C, and choose no threads or cgroups" },
	};
	PC_TRY(options_check(rules, PC_COUNT(rules)));
	shown->with_summary |= span->interval_ns || span->row_limit || args->sched.grouping >= 0;
	shown->no_stacks |= !shown->frames;
	if (!span->slowest)
		span->profile.max_stack = shown->frames + HIDDEN_FRAMES;
	const char *events = shown->migrations || shown->pre_migration ?
		SCHED_SWITCH_EVENT "," SCHED_WAKE_EVENTS "," SCHED_MIGRATE_EVENT :
		SCHED_SWITCH_EVENT "," SCHED_WAKE_EVENTS;
	return sched_args_run(call, &args->sched, events, sched_timehist_create(&options, shown));
}

const struct command cmd_sched_timehist = {
	.name = "sched timehist",
	.summary = "list each run of a thread, with its wait and its delay",
	.usage = SCHED_USAGE,
	.description =
		"Prints a line each time that a thread leaves a CPU: how long it had been off a CPU "
		"before (wait time), how much of that it waited for one (sch delay), and how long it "
		"ran. Without a target, it reads perf.data.",
	.examples = "percore sched timehist -w --state -- ./server\n"
		    "percore sched timehist -i perf.data -s",
	.syntax = { .groups = groups,
		.stop_at_operand = true,
		.absent = SCHED_ABSENT_OPTIONS " prio" },
	.args_size = sizeof(struct timehist_args),
	.defaults =
		&(const struct timehist_args){ SCHED_ARGS_DEFAULTS, { .frames = DEFAULT_FRAMES } },
	.run = run_timehist,
};
