/* percore top: where the time is going now. */
#include "base/clock.h"
#include "capture/probes/search.h"
#include "cmd/capture_options.h"
#include "cmd/event_options.h"
#include "cmd/pager.h"
#include "cmd/stage_options.h"
#include "cmd/table_options.h"
#include "cmd/top_viewer.h"
#include "sys/machine.h"
#include "view/browser/terminal.h"

struct top_args {
	struct capture_request request;
	struct event_options events;
	struct stage_options stages;
	struct live_options live;
	struct top_viewer viewer;
	struct field_args fields;
	enum tristate children;
	bool zero, stdio, json, tui;
};

static struct pc_error *hide_mode(const struct option_use *use, void *field)
{
	struct rules *rules = field;
	PC_TRY(option_own_vec(use, &rules->list));
	return use->negated ?
		NULL :
		rules_add(rules, use->spec->letter == 'K' ? "mode=kernel" : "mode=user", true,
			&use->memory->arena);
}

#define AT(member) offsetof(struct top_args, member)

static const struct option_spec view_options[] = {
	{ .name = "delay",
		.letter = 'd',
		.arg = "SECONDS",
		.parse = option_seconds,
		.offset = AT(viewer.delay_ns),
		.help = "the time between refreshes (default: 2)" },
	{ .name = "window",
		.arg = "N",
		.parse = option_unsigned,
		.offset = AT(live.window),
		.least = 1,
		.most = LIVE_WINDOW_LIMIT,
		.help = "show the samples of the last N refreshes (default: 4)" },
	{ .name = "zero",
		.letter = 'z',
		.parse = option_flag,
		.offset = AT(zero),
		.help = "start from zero at each refresh: --window 1" },
	{ .name = "sort",
		.letter = 's',
		.arg = "KEYS",
		.parse = option_sort_order,
		.offset = AT(viewer.report.order),
		.choices =
			"comm|pid|tid|tgid|dso|sym|srcline|srcfile|cpu|core|die|socket|node|trace|trace_fields",
		.help = "group samples by these keys of report, or by fields (default: dso,sym)" },
	{ .name = "children",
		.parse = option_tristate,
		.offset = AT(children),
		.help = "count a sample for its callers too (default, with -g)" },
	{ .name = "show-nr-samples",
		.letter = 'n',
		.parse = option_flag,
		.offset = AT(viewer.report.show_samples),
		.help = "add a column with the number of samples" },
	{ .name = "show-total-period",
		.parse = option_flag,
		.offset = AT(viewer.report.show_period),
		.help = "add a column with the sum of periods" },
	{ .name = "entries",
		.letter = 'E',
		.arg = "N",
		.parse = option_unsigned,
		.offset = AT(viewer.report.row_limit),
		.least = 1,
		.help = "show at most N rows (default: 25 as text, 100 as JSON)" },
	{ .name = "percent-limit",
		.arg = "PERCENT",
		.parse = option_percent,
		.offset = AT(viewer.report.percent_limit),
		.most = 100,
		.help = "hide rows below this share" },
	{ .name = "hide_kernel_symbols",
		.letter = 'K',
		.parse = hide_mode,
		.offset = AT(stages.rules),
		.help = "leave out samples in the kernel" },
	{ .name = "hide_user_symbols",
		.letter = 'U',
		.parse = hide_mode,
		.offset = AT(stages.rules),
		.help = "leave out samples in user space" },
	{ .name = "max-stack",
		.arg = "N",
		.parse = option_unsigned,
		.offset = AT(live.request.max_stack),
		.least = 1,
		.help = "keep only N frames of each stack" },
	{ .name = "max-memory",
		.arg = "SIZE",
		.parse = option_size,
		.offset = AT(live.max_bytes),
		.least = 1,
		.help = "the cap on the tables of counts (default: 200M, and 4M for each CPU)",
		.manual =
			"Stacks that do not fit are folded to their function, and the head says how many. Rings and symbols come on top." },
	{ .name = "vmlinux",
		.letter = 'k',
		.arg = "FILE",
		.parse = option_string,
		.offset = AT(live.names.vmlinux),
		.complete = COMPLETE_FILE,
		.help = "take the kernel's symbols and code from this file" },
	{ .name = "no-demangle",
		.parse = option_flag,
		.offset = AT(live.names.no_demangle),
		.help = "show names as the linker has them" },
	{ 0 },
};

static const struct option_spec output_options[] = {
	{ .name = "stdio",
		.parse = option_flag,
		.offset = AT(stdio),
		.help = "print text (default without a terminal)" },
	{ .name = "json",
		.parse = option_flag,
		.offset = AT(json),
		.help = "print a line of JSON for each refresh" },
	{ .name = "tui",
		.parse = option_flag,
		.offset = AT(tui),
		.help = "use the browser, or fail" },
	{ .name = "iterations",
		.arg = "N",
		.parse = option_unsigned,
		.offset = AT(viewer.iterations),
		.least = 1,
		.help = "stop after N refreshes",
		.manual = "The first comes after a tenth of a second, unless it is the only one." },
	{ 0 },
};

static struct pc_error *settle_output(struct top_args *args)
{
	struct top_viewer *viewer = &args->viewer;
	if (viewer->delay_ns < 10 * NS_PER_MS)
		return pc_error_new(
			PC_ERROR_USAGE, PC_NO_REMEDY, "-d: the least delay is 0.01 seconds");
	bool browse;
	PC_TRY(output_choose_browser(args->tui, args->stdio || args->json, &browse));
	viewer->output = browse ? TOP_BROWSER : args->json ? TOP_JSON : TOP_TEXT;
	if (!browse && !viewer->report.row_limit)
		viewer->report.row_limit = args->json ? 100 : TOP_TEXT_ROWS;
	viewer->report.color = output_wants_color();
	viewer->report.children = args->children != TRISTATE_OFF;
	/* With children the tables say who calls; without, a few chains do. */
	viewer->report.chains = (struct chain_options){
		viewer->report.children || args->json ? CHAINS_NONE : CHAINS_GRAPH, .min_percent = 2
	};

	const struct sort_order *order = &viewer->report.order;
	if (sort_order_has(order, SORT_TIME) || sort_order_has(order, SORT_DATA_ADDRESS))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("record, and use report"),
			"top cannot sort by time or by data address");
	if (order->fields.count && !event_options_name_events(&args->events))
		return sort_key_refuse_as_field(order->fields.names[0], "-e names neither");
	args->live.request.detail = sort_order_detail(order) | PROFILE_STACKS | PROFILE_CPUS;
	args->live.request.unordered = true;
	args->live.window = args->zero ? 1 : args->live.window;
	return NULL;
}

static struct pc_error *run_top(struct invocation *call, void *given)
{
	struct top_args *args = given;
	struct capture_request *request = &args->request;
	const struct sys_roots roots = SYS_ROOTS_HOST;
	const struct notes notes = { top_viewer_note, &args->viewer };
	PC_TRY(settle_output(args));
	args->viewer.printed_notes = call->notes;
	args->viewer.has_command = call->operands[0];
	args->live.names.notes = &notes;
	field_args_request(&args->fields, &args->viewer.report.order, &notes, &args->live.request);
	args->live.request.pool = args->viewer.report.pool = command_pool(call, 0);
	args->live.context = &args->viewer;

	request->target.command = call->operands;
	PC_DEINIT(probe_search)
	struct probe_search probes = PROBE_SEARCH(&roots, &request->target, call->notes);
	PC_DEINIT(event_list) struct event_list events = { .finder = &probes.finder };
	if (!event_options_name_events(&args->events))
		PC_TRY(plan_parse_default_event(&request->sampling, roots.sys, &events));
	PC_TRY(event_options_build(&args->events, roots.sys, NULL, NULL, &events));
	request->events = &events;

	PC_SCOPED(live) struct live *live = NULL;
	PC_DEINIT(stages) struct stages stages = { 0 };
	PC_SCOPED(plan) struct plan *plan = NULL;
	PC_TRY(live_create(&args->live, &live));
	PC_TRY(stages_init(&stages, &args->stages, request, live_sink(live), false, &notes));
	PC_TRY(plan_create(request, stages.chain, stages.length, &roots, &notes, &plan));

	struct capture_result result = { 0 };
	struct pc_error *error = capture_run(plan, &notes, &result);
	capture_pass_on_status(call, plan, &result);
	/* A reader that has seen enough, as head has, is no failure. */
	return error && error->os_errno == EPIPE && pc_failed(error) ? NULL : error;
}

const struct command cmd_top = {
	.name = "top",
	.summary = "show where the time is going now",
	.usage = "[OPTIONS] [-p PID | -t TID | -u USER | -C CPUS | [--] COMMAND [ARGS]]",
	.description = "Samples the whole machine, or what is named, and lists the functions with the most samples. "
		       "Each CPU counts into a table of its own, so memory stays level and a slow terminal loses nothing.\n\n"
		       "On a terminal this is a browser: press ? for its keys.",
	.examples = "percore top -g\n"
		    "percore top -p 1234 -s comm,sym\n"
		    "percore top -e kmem:kmalloc -s comm,call_site --weight bytes_alloc\n"
		    "percore top --json -z -d 10 --drop comm=swapper",
	.syntax = {
		.groups = (const struct option_group[]){
			{ "Target", capture_target_options, AT(request.target) },
			{ "Target", capture_inherit_options, AT(request.target) },
			{ "Target", capture_follow_options, AT(request.target) },
			{ "Events", event_option_specs, AT(events) },
			{ "Sampling", capture_sampling_options, AT(request.sampling) },
			{ "Sampling", stage_filter_options, AT(stages) },
			{ "View", view_options },
			{ "View", field_option_specs, AT(fields) },
			{ "Output", output_options },
			{ "Threads", capture_thread_options, AT(request.threads) },
			{ 0 },
		},
		.stop_at_operand = true,
		.absent = "b,branch-any j,branch-filter D,dump-symtab f,count-filter M,disassembler-style r,realtime v,verbose "
			  "w,column-widths addr2line branch-history all-cgroups asm-raw comms demangle-kernel dsos fields force group group-sort-idx H,hierarchy "
			  "ignore-callees ignore-vmlinux kallsyms namespaces no-bpf-event objdump overwrite percentage prefix "
			  "prefix-strip proc-map-timeout show-on-off-events source stitch-lbr switch-off switch-on sym-annotate symbols",
	},
	.args_size = sizeof(struct top_args),
	.defaults = &(const struct top_args){
		.live = { .window = 4, .viewer = top_viewer_run },
		.viewer = { .report.order = { { SORT_DSO, SORT_SYMBOL }, 2 }, .delay_ns = 2 * NS_PER_S, .lock = PTHREAD_MUTEX_INITIALIZER },
	},
	.run = run_top,
};
