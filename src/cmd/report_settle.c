/* Works out from report's options what to count: samples, branches or memory accesses. */
#include "cmd/report_args.h"

#include "cmd/pager.h"
#include "cmd/table_options.h"
#include "perfdata/header.h"
#include "profile/shared_lines.h"

static const struct sort_order sample_order = { { SORT_COMM, SORT_DSO, SORT_SYMBOL }, 3 };
static const struct sort_order branch_order = {
	{ SORT_COMM, SORT_DSO_FROM, SORT_ADDRESS_FROM, SORT_ADDRESS_TO }, 4
};
static const struct sort_order memory_order = {
	{ SORT_LEVEL, SORT_SYMBOL, SORT_DSO, SORT_VARIABLE }, 4
};

static bool asks_for_chains(const struct report_args *args)
{
	return args->children == TRISTATE_ON || args->inverted ||
		(args->chains.given && args->chains.options.style != CHAINS_NONE);
}

static const struct sort_order raw_trace_order = { { SORT_TYPED_FIELD }, 1,
	.fields = { { "trace_fields" }, 1 } };

/** What the keys and the options ask for of PROFILE_DERIVED. */
static unsigned derived_detail(const struct report_args *args)
{
	unsigned detail = sort_order_detail(&args->report.order) & PROFILE_DERIVED;
	if (args->latency == TRISTATE_ON || args->profile.filter.parallelism)
		detail |= PROFILE_PARALLELISM;
	return detail | (args->fields.weight ? PROFILE_FIELDS : 0);
}

static struct pc_error *settle_derived(struct report_args *args)
{
	struct sort_order *order = &args->report.order;
	if (args->fields.raw && !order->count)
		*order = raw_trace_order;
	unsigned derived = derived_detail(args);
	struct sort_order plain = *order;
	sort_order_forgo_data_symbols(&plain);
	bool of_hardware = args->memory || args->report.line_limit ||
		args->branches == TRISTATE_ON || sort_order_detail(&plain) & PROFILE_HARDWARE;
	const struct option_rule rules[] = {
		{ derived & PROFILE_PARALLELISM && of_hardware,
			"latency and parallelism do not go with branches, memory accesses or their keys",
			"make a report of each" },
		{ derived & PROFILE_PARALLELISM && args->fields.weight,
			"latency and parallelism are of time, so they do not go with --weight",
			"make a report of each" },
		{ derived & PROFILE_PARALLELISM && args->latency == TRISTATE_OFF,
			"--no-latency does not go with --parallelism, or with those sort keys",
			"leave out one of them" },
		{ args->fields.weight && of_hardware,
			"--weight does not go with branches, memory accesses or their keys",
			"make a report of each" },
	};
	PC_TRY(options_check(rules, PC_COUNT(rules)));
	if (order->fields.count && of_hardware)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY(
				"see report --help for their keys; fields need a report of their own"),
			"there is no sort key '%s' for branches or memory accesses",
			order->fields.names[0]);
	args->report.by_latency = order->by_latency || args->latency == TRISTATE_ON;
	if (derived)
		args->branches = TRISTATE_OFF;
	return NULL;
}

/** A key of branches or of accesses asks for them too. */
static struct pc_error *settle_mode(struct report_args *args)
{
	struct report_options *report = &args->report;
	struct sort_order *order = &report->order, plain = *order;
	sort_order_forgo_data_symbols(&plain);
	unsigned detail = sort_order_detail(&plain);
	args->memory |= detail & PROFILE_MEMORY || report->line_limit;
	bool branches = args->branches == TRISTATE_ON || detail & PROFILE_BRANCHES;
	const struct option_rule rules[] = {
		{ branches && args->branches == TRISTATE_OFF,
			"--no-branch-stack does not go with a sort key of branches",
			"leave out one of them" },
		{ branches && (args->memory || detail & (PROFILE_TRAITS | PROFILE_DATA)),
			"branches and memory accesses cannot be in one report",
			"make a report of each" },
		{ branches && (asks_for_chains(args) || args->profile.max_stack),
			"branches have no call chains",
			"for those of the samples, use --no-branch-stack" },
		{ (branches || args->memory) && args->group == TRISTATE_ON,
			"--group does not go with branches or memory accesses",
			"for one table of all events, add event to --sort" },
		{ report->line_limit &&
				(order->count || args->added_keys.count || report->hierarchy ||
					report->separator || report->percent_limit >= 0 ||
					asks_for_chains(args)),
			"--cache-lines has a layout of its own, without sort keys, shares, separators or call chains",
			"for a table of lines, use --sort dcacheline; for a program, add --json" },
	};
	PC_TRY(options_check(rules, PC_COUNT(rules)));
	if (branches)
		args->branches = TRISTATE_ON;
	else if (args->memory || order->count || args->chains.given ||
		args->children != TRISTATE_UNSET || args->inverted || args->profile.max_stack ||
		args->group == TRISTATE_ON)
		args->branches = TRISTATE_OFF;

	/* With both, a script has chosen its columns, as it would for perf. */
	report->show_outcomes = !order->count || !report->separator;
	if (!order->count)
		*order = branches ? branch_order : args->memory ? memory_order : sample_order;
	else if (!args->memory)
		*order = plain;
	for (unsigned i = 0; i < args->added_keys.count; i++)
		if (!sort_order_has(order, args->added_keys.keys[i]))
			order->keys[order->count++] = args->added_keys.keys[i];
	return NULL;
}

static struct pc_error *settle_output(struct report_args *args)
{
	struct report_options *report = &args->report;
	if (args->json &&
		(report->hierarchy || report->separator || args->stats || args->dump ||
			args->header || args->header_only))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("for the header and the counts, use percore info --json"),
			"--json does not go with --hierarchy, -t, -D, --stats or --header");
	if ((args->stats || args->dump) && !filter_is_empty(&args->profile.filter))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("to count some of the samples, use -n in its place"),
			"--stats and -D go over every record, so they take no filter");
	/* The browser has no room for the summary by level. */
	bool only_text = (args->memory && !args->browse) || report->line_limit || args->stdio ||
		args->json || args->stats || args->dump || args->header || args->header_only ||
		report->hierarchy || report->separator || report->quiet ||
		args->group == TRISTATE_ON || sort_order_has(&report->order, SORT_EVENT) ||
		args->chains.options.style == CHAINS_FOLDED ||
		args->chains.options.style == CHAINS_FLAT;
	PC_TRY(output_choose_browser(args->browse, only_text, &args->browse));
	report->chains = args->chains.options;
	if (report->chains.min_percent < 0)
		report->chains.min_percent =
			report->percent_limit >= 0 ? report->percent_limit : 0.5;
	if (args->inverted)
		report->chains.order = CHAINS_CALLER_FIRST;
	if (args->json && !args->chains.given && !args->inverted)
		report->chains.style = CHAINS_NONE;
	report->children = args->children == TRISTATE_UNSET ? !report->hierarchy && !args->memory :
							      args->children == TRISTATE_ON;
	report->summary =
		(report->children || args->memory) && !report->line_limit && !report->separator;
	report->grouping = (enum report_grouping[]){ GROUP_AS_RECORDED, GROUP_NEVER,
		GROUP_ALWAYS }[args->group];
	report->relative = args->percentage;
	report->color =
		args->color == COLOR_AUTO ? output_wants_color() : args->color == COLOR_ALWAYS;
	if (args->profile.filter.dsos.count || args->profile.filter.symbols.count)
		report->row_filter = &args->profile.filter;
	return NULL;
}

/** Threads of one name are one, unless something tells them apart. */
static unsigned detail_of_threads(const struct report_args *args)
{
	const struct sort_order *order = &args->report.order;
	if (args->browse)
		return PROFILE_CPUS;
	return sort_order_has(order, SORT_PID) || sort_order_has(order, SORT_TID) ||
			sort_order_has(order, SORT_TGID) ?
		0 :
		PROFILE_NO_IDS;
}

static unsigned detail_of(const struct report_args *args)
{
	const struct report_options *report = &args->report;
	unsigned detail =
		sort_order_detail(&report->order) | detail_of_threads(args) | derived_detail(args);
	if (report->line_limit)
		return SHARED_LINES_DETAIL;
	if (args->branches == TRISTATE_ON)
		return detail | PROFILE_BRANCHES;
	if (report->children || report->chains.style != CHAINS_NONE || args->browse)
		detail |= PROFILE_STACKS;
	return detail | (args->json ? PROFILE_CUTS : 0) | (args->memory ? PROFILE_MEMORY : 0);
}

/** Loads get one table for all kinds of core, unless the table is to be perf's or names events. */
static bool joins_parts(const struct report_args *args)
{
	return args->browse ||
		(args->memory && args->report.show_outcomes &&
			!sort_order_has(&args->report.order, SORT_EVENT));
}

struct pc_error *report_args_settle(
	struct report_args *args, const struct notes *notes, struct profile_request *ret)
{
	const struct report_options *report = &args->report;
	PC_TRY(settle_derived(args));
	PC_TRY(settle_mode(args));
	PC_TRY(settle_output(args));
	*ret = (struct profile_request){ .detail = detail_of(args),
		.joins_parts = joins_parts(args),
		.latency_if_recorded = args->latency == TRISTATE_UNSET };
	field_args_request(&args->fields, &report->order, notes, ret);
	if (args->branches == TRISTATE_UNSET)
		ret->detail_of_own_branches =
			sort_order_detail(&branch_order) | detail_of_threads(args);
	/* With children, an entry is visited once for each caller's tree. */
	ret->unordered = !report->children && !args->browse;
	if (sort_order_has(&report->order, SORT_TIME))
		ret->time_bucket_ns = args->time_quantum_ns;
	return NULL;
}

static uint64_t recorded_fields(const struct profile *profile)
{
	uint64_t fields = 0;
	vec_for_each (input, &profile->inputs)
		vec_for_each (event, &(*input)->header->events)
			fields |= event->attr.sample_type;
	return fields;
}

/** A column of what was never recorded would be all zeroes, which look like an answer. */
static struct pc_error *check_keys_are_recorded(
	const struct report_options *report, const struct profile *profile)
{
	const struct sort_order *order = &report->order;
	const unsigned latencies = PROFILE_INSTRUCTION_LATENCIES | PROFILE_STAGE_LATENCIES |
		(profile->detail & PROFILE_BRANCHES ? 0 : PROFILE_LATENCIES);
	const struct {
		bool is_needed;
		uint64_t fields;
		const char *what, *remedy;
	} needs[] = {
		{ sort_order_has(order, SORT_PHYSICAL_ADDRESS), PERF_SAMPLE_PHYS_ADDR,
			"physical addresses", "record with --phys-data" },
		{ sort_order_has(order, SORT_DATA_PAGE_SIZE), SAMPLE_DATA_PAGE_SIZE,
			"sizes of data pages", "record with --data-page-size" },
		{ sort_order_has(order, SORT_CODE_PAGE_SIZE), SAMPLE_CODE_PAGE_SIZE,
			"sizes of code pages", "record with --code-page-size" },
		{ sort_order_detail(order) & latencies, PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT,
			"latencies", "record with percore mem record, or with -W" },
		{ report->line_limit || sort_order_has(order, SORT_CACHE_LINE), PERF_SAMPLE_ADDR,
			"data addresses", "record with percore mem record, or with -d" },
	};
	const uint64_t recorded = recorded_fields(profile);
	for (size_t i = 0; i < PC_COUNT(needs); i++)
		if (needs[i].is_needed && !(recorded & needs[i].fields))
			return pc_error_new(PC_ERROR_NOT_FOUND, needs[i].remedy,
				"the recording has no %s", needs[i].what);
	return NULL;
}

struct pc_error *report_args_fit(struct report_args *args, const struct profile *profile)
{
	struct report_options *report = &args->report;
	bool has_branches = false, has_accesses = false;
	vec_for_each (event, &profile->events) {
		has_branches |= event->has_branches && !event->is_dummy;
		has_accesses |= event->has_accesses && !event->is_dummy;
	}
	if (profile->detail & PROFILE_BRANCHES && !has_branches)
		return pc_error_new(PC_ERROR_NOT_FOUND, PC_REMEDY("record with -b or -j"),
			"the recording has no branches");
	if (profile->detail & PROFILE_MEMORY && !has_accesses)
		return pc_error_new(PC_ERROR_NOT_FOUND,
			PC_REMEDY("record with percore mem record, or with -d"),
			"the recording has no memory accesses");
	PC_TRY(check_keys_are_recorded(report, profile));
	if (profile->detail & PROFILE_OWN_MEASURES)
		report->grouping = GROUP_NEVER;
	if (!(profile->detail & PROFILE_BRANCHES))
		return NULL;
	if (args->branches == TRISTATE_UNSET)
		report->order = branch_order;
	report->summary = !report->separator;
	report->children = false;
	report->row_filter = NULL;
	return NULL;
}
