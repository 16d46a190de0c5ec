/* percore diff: what changed between two recordings. */
#include "view/report/diff.h"

#include "cmd/export_run.h"
#include "cmd/pager.h"
#include "cmd/profile_options.h"
#include "cmd/table_options.h"

/** The status when --fail-above is passed: apart from that of an error, for scripts. */
#define EXIT_SLOWER 3

struct diff_args {
	struct profile_args profile;
	struct string_vec baselines;
	struct diff_options diff;
	struct sort_order order;
	struct field_args fields;
	const char *event, *flame;
	bool children, json;
};

static struct pc_error *option_diff_keys(const struct option_use *use, void *field)
{
	struct sort_order *order = field;
	PC_TRY(sort_order_parse(use->text, &use->memory->arena, order));
	if (!order->count || order->leading || sort_order_has(order, SORT_TIME) ||
		sort_order_has(order, SORT_PERIOD) || sort_order_has(order, SORT_SAMPLES))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("use keys such as comm, dso, sym or srcline"),
			"overhead, time, period and sample cannot pair two recordings");
	return NULL;
}

#define AT(member) offsetof(struct diff_args, member)

static const struct option_spec diff_options[] = {
	{ .name = "baseline",
		.arg = "FILE",
		.parse = option_strings,
		.offset = AT(baselines),
		.complete = COMPLETE_FILE,
		.help = "a recording from before; several count as one, as do several of -i" },
	{ .name = "event",
		.letter = 'e',
		.arg = "NAME",
		.parse = option_string,
		.offset = AT(event),
		.help = "compare only this event (default: each that both have)" },
	{ .name = "sort",
		.letter = 's',
		.arg = "KEYS",
		.parse = option_diff_keys,
		.offset = AT(order),
		.help = "pair rows by these keys of report (default: dso,sym)" },
	{ .name = "children",
		.parse = option_flag,
		.offset = AT(children),
		.help = "count a sample for its callers too" },
	{ .name = "percent-limit",
		.arg = "PERCENT",
		.parse = option_percent,
		.offset = AT(diff.percent_limit),
		.most = 100,
		.help = "hide rows that are below this share on both sides" },
	{ .name = "fail-above",
		.arg = "PERCENT",
		.parse = option_percent,
		.offset = AT(diff.fail_above),
		.most = 100000,
		.help = "exit with 3 if the total or a row grew by more than this share of the total before",
		.manual = "A change within sampling noise never fails." },
	{ .name = "flame",
		.alias = "flamegraph",
		.arg = "FILE",
		.parse = option_string,
		.offset = AT(flame),
		.complete = COMPLETE_FILE,
		.help = "also draw a differential flame graph, as an .html page or an .svg picture" },
	{ .name = "json",
		.parse = option_flag,
		.offset = AT(json),
		.help = "print one JSON object" },
	{ .name = "quiet",
		.letter = 'q',
		.parse = option_flag,
		.offset = AT(diff.quiet),
		.help = "print only the rows" },
	{ .name = "stdio", .parse = option_no_effect, .help = "print text (always so)" },
	{ 0 },
};

struct diffing {
	struct string_vec paths[SIDE_COUNT];
	struct profile *profiles[SIDE_COUNT];
	struct pairing pairing;
	struct comparisons comparisons;
};

static void diffing_deinit(struct diffing *diffing)
{
	vec_for_each (comparison, &diffing->comparisons)
		comparison_deinit(comparison);
	vec_deinit(&diffing->comparisons);
	pairing_deinit(&diffing->pairing);
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		profile_destroy(diffing->profiles[side]);
		vec_deinit(&diffing->paths[side]);
	}
}

/** Without --baseline, the first recording that is named is the one from before. */
static struct pc_error *choose_paths(
	const struct invocation *call, const struct diff_args *args, struct string_vec *paths)
{
	PC_DEINIT(vec) struct string_vec named = { 0 };
	for (char **word = call->operands; *word; word++)
		PC_TRY_ALLOC(vec_push(&named, *word));
	size_t operands = named.count;
	PC_TRY_ALLOC(vec_append(&named, args->profile.inputs.items, args->profile.inputs.count));
	if (!args->baselines.count && (operands > 2 || (!operands && named.count > 2)))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY(
				"give --baseline for each recording from before, and -i for each from after"),
			"it is not clear which of these %zu recordings are from before",
			named.count);
	PC_TRY_ALLOC(vec_append(&paths[BEFORE], args->baselines.items, args->baselines.count));
	vec_for_each (path, &named) {
		bool is_before = !paths[BEFORE].count && (operands || named.count == 2);
		PC_TRY_ALLOC(vec_push(&paths[is_before ? BEFORE : AFTER], *path));
	}
	if (!paths[BEFORE].count && access("perf.data.old", F_OK) < 0)
		return pc_error_os(errno,
			PC_REMEDY(
				"record twice, or name both recordings: percore diff BEFORE AFTER"),
			"cannot open perf.data.old");
	PC_TRY_ALLOC(paths[BEFORE].count || vec_push(&paths[BEFORE], "perf.data.old"));
	PC_TRY_ALLOC(paths[AFTER].count || vec_push(&paths[AFTER], "perf.data"));
	return NULL;
}

static struct pc_error *load(
	struct invocation *call, const struct diff_args *args, struct diffing *diffing)
{
	struct profile_args reading = args->profile;
	reading.filter.dsos.count = reading.filter.symbols.count = 0;
	struct profile_request request = { .detail = sort_order_detail(&args->order),
		.joins_parts = true,
		.chosen_event = args->event };
	if (args->children || args->flame)
		request.detail |= PROFILE_STACKS;
	field_args_request(&args->fields, &args->order, call->notes, &request);
	PC_TRY(choose_paths(call, args, diffing->paths));
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		reading.inputs = diffing->paths[side];
		PC_TRY(profile_args_load(call, &reading, request, &diffing->profiles[side]));
	}
	return pairing_make(diffing->profiles[BEFORE], diffing->profiles[AFTER], &diffing->pairing);
}

static struct pc_error *compare(
	struct invocation *call, const struct diff_args *args, struct diffing *diffing)
{
	const struct profile *before = diffing->profiles[BEFORE], *after = diffing->profiles[AFTER];
	uint32_t chosen;
	PC_TRY(profile_find_event(before, args->event, &chosen));
	for (uint32_t i = 0; i < before->events.count; i++) {
		const struct comparison_options options = { args->order,
			{ i, pairing_find_event(&diffing->pairing, i) }, args->children,
			&args->profile.filter, profile_args_pool(call, &args->profile) };
		const struct profile_event *old = &before->events.items[i];
		if ((args->event && i != chosen) || old->is_dummy ||
			options.events[AFTER] == PROFILE_NONE)
			continue;
		const struct profile_event *new = &after->events.items[options.events[AFTER]];
		if (new->weight.is_left_out)
			continue;
		if (old->user_only != new->user_only)
			notes_add(call->notes, NOTE_WARNING,
				"%s has the kernel's time on one side only", new->name);
		if (args->children && old->has_chains != new->has_chains)
			return pc_error_new(PC_ERROR_UNSUPPORTED,
				PC_REMEDY("record both with -g, or leave --children out"),
				"%s has call chains on one side only", new->name);
		struct comparison *comparison = vec_add(&diffing->comparisons);
		PC_TRY_ALLOC(comparison);
		PC_TRY(comparison_make(&diffing->pairing, &options, comparison));
	}
	if (diffing->comparisons.count)
		return NULL;
	return pc_error_new(PC_ERROR_NOT_FOUND, PC_REMEDY("record both with the same -e"),
		"%s measures %s, and %s does not", before->inputs.items[0]->path,
		before->events.items[chosen].name, after->inputs.items[0]->path);
}

/** A mistyped filter, or a run that measured nothing, must not pass for "no slower". */
static struct pc_error *check_something_is_compared(
	struct invocation *call, const struct diff_args *args, const struct diffing *diffing)
{
	bool has_rows = false, has_samples[SIDE_COUNT] = { false };
	vec_for_each (comparison, &diffing->comparisons) {
		has_rows |= comparison->rows.count > 0;
		for (enum side side = BEFORE; side < SIDE_COUNT; side++)
			has_samples[side] |= comparison->total.weights[side].samples > 0;
	}
	if (has_rows && has_samples[BEFORE] && has_samples[AFTER])
		return NULL;
	const char *which = !has_rows ? "neither side has" :
		has_samples[BEFORE]   ? "the side from after has no" :
					"the side from before has no";
	const char *filtered =
		filter_is_empty(&args->profile.filter) ? "" : " that pass the filters";
	if (args->diff.fail_above >= 0)
		return pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY,
			"--fail-above has nothing to judge: %s samples%s", which, filtered);
	notes_add(call->notes, NOTE_WARNING, "%s samples%s", which, filtered);
	return NULL;
}

static void judge(struct invocation *call, const struct diff_options *options,
	const struct comparison *comparison)
{
	const struct change *failing =
		diff_fails(comparison, &comparison->total, options) ? &comparison->total : NULL;
	const char *name = "the total";
	vec_for_each (row, &comparison->rows) {
		if (failing || !diff_fails(comparison, &row->change, options))
			continue;
		failing = &row->change;
		name = row->cells;
		for (unsigned i = 1; i < comparison->order.count; i++)
			name += strlen(name) + 1;
	}
	if (!failing)
		return;
	call->exit_status = EXIT_SLOWER;
	notes_add(call->notes, NOTE_WARNING,
		"%s: %s grew by %.1f%% of the total before; the limit is %g%%",
		comparison->event->name, name,
		percent_of(
			(uint64_t)change_delta(failing), comparison->total.weights[BEFORE].period),
		options->fail_above);
}

static struct pc_error *print(const struct diff_args *args, const struct comparisons *comparisons)
{
	PC_DEINIT(buf) struct buf out = { 0 };
	PC_DEINIT(pager) struct pager pager = { 0 };
	PC_TRY((args->json ? diff_put_json : diff_put_text)(comparisons, &args->diff, &out));
	if (!args->json)
		pager_start(&pager);
	return pager_excuse(&pager, command_print(&out));
}

static struct pc_error *run_diff(struct invocation *call, void *given)
{
	struct diff_args *args = given;
	call->quiet = args->diff.quiet;
	args->diff.pool = profile_args_pool(call, &args->profile);
	args->diff.color = output_wants_color();
	PC_DEINIT(diffing) struct diffing diffing = { 0 };
	PC_TRY(load(call, args, &diffing));
	PC_TRY(compare(call, args, &diffing));
	PC_TRY(check_something_is_compared(call, args, &diffing));
	if (args->flame && diffing.comparisons.items[0].is_narrowed)
		notes_add(call->notes, NOTE_INFO,
			"--dsos and --symbols choose rows of the table; the graph shows all functions");
	const uint32_t *events = diffing.comparisons.items[0].events;
	if (args->flame)
		PC_TRY(export_comparison(diffing.profiles[BEFORE], events[BEFORE],
			diffing.profiles[AFTER], events[AFTER], args->flame));
	PC_TRY(print(args, &diffing.comparisons));
	vec_for_each (comparison, &diffing.comparisons)
		judge(call, &args->diff, comparison);
	return NULL;
}

const struct command cmd_diff = {
	.name = "diff",
	.summary = "show what changed between two recordings",
	.usage = "[OPTIONS] [BEFORE [AFTER]]",
	.description = "Compares the time of each function, and not only its share, which also moves when other "
		       "functions change. Functions pair up across rebuilt and renamed binaries. A change that "
		       "sampling alone could explain is marked with ~.\n\n"
		       "The defaults are perf.data.old and perf.data: the last two recordings.",
	.examples = "percore diff\n"
		    "percore diff main.data branch.data --fail-above 5\n"
		    "percore diff --flame diff.html\n"
		    "percore diff --baseline old1.data --baseline old2.data -i new1.data -i new2.data",
	.syntax = {
		.groups = (const struct option_group[]){ { "Comparing", diff_options },
			{ "Comparing", field_option_specs, AT(fields) },
			{ "Input", profile_input_options, offsetof(struct diff_args, profile) },
			{ "Names", profile_name_options, offsetof(struct diff_args, profile) },
			{ "Filters", profile_diff_filter_options, offsetof(struct diff_args, profile) }, { 0 } },
		.absent = "b,baseline-only c,compute D,dump-raw-trace F,formula m,modules o,order p,period "
			  "t,field-separator v,verbose cycles-hist percentage stream",
	},
	.takes_operands = true,
	.args_size = sizeof(struct diff_args),
	.defaults = &(const struct diff_args){ .order = { { SORT_DSO, SORT_SYMBOL }, 2 }, .diff.fail_above = -1 },
	.run = run_diff,
};
