/* The option tables of report and of mem report. */
#include "cmd/report_args.h"

#include "base/parse.h"
#include "cmd/table_options.h"

/** The position of word in a list that ends with NULL, or -1. As in perf, its start will do. */
static int find_word(const char *word, const char *const *list)
{
	for (int i = 0; list[i]; i++)
		if (strncmp(word, list[i], strlen(word)) == 0)
			return i;
	return -1;
}

static struct pc_error *take_chain_word(
	const char *word, struct chain_options *chains, unsigned *numbers)
{
	int style = find_word(
		word, (const char *[]){ "graph", "fractal", "flat", "folded", "none", NULL });
	int order = find_word(word, (const char *[]){ "caller", "callee", NULL });
	int value = find_word(word, (const char *[]){ "percent", "period", "count", NULL });
	if (style >= 0) {
		chains->style = style;
	} else if (order >= 0) {
		chains->order = CHAINS_CALLER_FIRST + order;
	} else if (value >= 0) {
		chains->value = value;
	} else if (strchr("0123456789.", *word) && (*numbers)++ == 0) {
		return parse_double(word, 0, 100, &chains->min_percent);
	} else if (strchr("0123456789", *word) && *numbers == 2) {
		uint64_t limit;
		PC_TRY(parse_u64(word, 0, UINT32_MAX, &limit));
		chains->limit = (unsigned)limit;
	} else if (strcmp(word, "function") != 0) {
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY(
				"give any of graph|fractal|flat|folded|none, a least percentage, a most count, "
				"caller|callee and percent|period|count"),
			"'%s' is not known here", word);
	}
	return NULL;
}

static struct pc_error *option_chains(const struct option_use *use, void *field)
{
	struct chain_args *chains = field;
	PC_DEINIT(vec) struct string_vec words = { 0 };
	PC_TRY(parse_list(use->text, &use->memory->arena, &words));
	chains->given = true;
	unsigned numbers = 0;
	vec_for_each (word, &words)
		PC_TRY(take_chain_word(*word, &chains->options, &numbers));
	return NULL;
}

static struct pc_error *option_keys(const struct option_use *use, void *field)
{
	struct sort_order *order = field;
	PC_TRY(sort_order_parse_any(use->text, &use->memory->arena, order));
	return sort_order_check_keys(order);
}

#define AT(member) offsetof(struct report_args, member)

const struct option_spec report_table_options[] = {
	{ .name = "sort",
		.letter = 's',
		.arg = "KEYS",
		.parse = option_keys,
		.offset = AT(report.order),
		.choices =
			"comm|pid|tid|tgid|dso|sym|srcline|srcfile|cpu|core|die|socket|node|host|event|time|daddr|state|period|sample|overhead|latency|parallelism|trace|trace_fields|"
			"dso_from|dso_to|symbol_from|symbol_to|srcline_from|srcline_to|addr_from|addr_to|mispredict|cycles|in_tx|abort|"
			"op|mem|snoop|tlb|locked|blocked|variable|symbol_daddr|dso_daddr|dcacheline|phys_daddr|symbol_iaddr|data_page_size|code_page_size|"
			"local_weight|weight|local_ins_lat|ins_lat|local_p_stage_cyc|p_stage_cyc",
		.help = "group by these keys (default for samples: comm,dso,sym)",
		.manual =
			"The keys are comm, pid, tid, tgid, dso, sym, srcline, srcfile, cpu, core, die, socket, "
			"node, host, event, time, daddr, state, period and sample. Rows come heaviest first; keys "
			"that stand before the word overhead, or latency, order them before that. "
			"After record --latency there is parallelism. Tracepoints and probes have trace, "
			"trace_fields and each field, as FIELD, EVENT.FIELD or EVENT.*. "
			"Branches have dso_from, dso_to, symbol_from, symbol_to, srcline_from, srcline_to, addr_from, "
			"addr_to, mispredict, cycles, in_tx and abort. Memory accesses have op, mem, snoop, tlb, locked, "
			"blocked, variable, symbol_daddr, dso_daddr, dcacheline, phys_daddr, symbol_iaddr, data_page_size, "
			"code_page_size, local_weight, weight, local_ins_lat, ins_lat, local_p_stage_cyc and p_stage_cyc." },
	{ .name = "children",
		.parse = option_tristate,
		.offset = AT(children),
		.help = "count a sample for its callers too (default, with call chains)" },
	{ .name = "call-graph",
		.letter = 'g',
		.arg = "STYLE,...",
		.implied = "graph",
		.takes_next = true,
		.parse = option_chains,
		.offset = AT(chains),
		.choices = "graph|fractal|flat|folded|none|caller|callee",
		.help = "show call chains as graph, fractal, flat, folded or none",
		.manual =
			"After the style may come the least percentage to show (0.5), the most branches for a "
			"row, caller or callee for which end comes first, and percent, period or count." },
	{ .name = "inverted",
		.letter = 'G',
		.parse = option_flag,
		.offset = AT(inverted),
		.help = "start call chains at the caller" },
	{ .name = "percent-limit",
		.arg = "PERCENT",
		.parse = option_percent,
		.offset = AT(report.percent_limit),
		.most = 100,
		.help = "hide rows and branches below this share" },
	{ .name = "percentage",
		.arg = "KIND",
		.choices = "absolute|relative",
		.parse = option_choice,
		.offset = AT(percentage),
		.help = "take shares of all samples, or (relative) of those that filters keep" },
	{ .name = "show-nr-samples",
		.letter = 'n',
		.parse = option_flag,
		.offset = AT(report.show_samples),
		.help = "add a column with the number of samples" },
	{ .name = "show-total-period",
		.parse = option_flag,
		.offset = AT(report.show_period),
		.help = "add a column with the sum of periods" },
	{ .name = "group",
		.parse = option_tristate,
		.offset = AT(group),
		.help = "show events side by side (default: those of a group)" },
	{ .name = "hierarchy",
		.letter = 'H',
		.parse = option_flag,
		.offset = AT(report.hierarchy),
		.help = "nest the rows, key by key" },
	{ .name = "time-quantum",
		.arg = "TIME",
		.parse = option_seconds,
		.offset = AT(time_quantum_ns),
		.least = 1,
		.help = "the step of the sort key time (default: 100ms)" },
	{ 0 },
};

const struct option_spec report_hardware_options[] = {
	{ .name = "cache-lines",
		.arg = "N",
		.implied = "10",
		.takes_next = true,
		.parse = option_unsigned,
		.offset = AT(report.line_limit),
		.least = 1,
		.help = "show who shares the N most contended cache lines (default: 10)" },
	{ .name = "mem-mode",
		.parse = option_flag,
		.offset = AT(memory),
		.help = "report loads and stores, weighted by their latency" },
	{ .name = "branch-stack",
		.letter = 'b',
		.parse = option_tristate,
		.offset = AT(branches),
		.help = "report the branches that were recorded with the samples",
		.manual =
			"This is the default for a recording of percore record -b, unless --sort or an option "
			"of call chains asks for the samples." },
	{ 0 },
};

const struct option_spec report_latency_options[] = {
	{ .name = "latency",
		.yields = true,
		.parse = option_tristate,
		.offset = AT(latency),
		.help = "order the rows by their share of elapsed time",
		.manual =
			"A sample counts for its period, divided by the number of threads that were on a "
			"CPU. A recording of record --latency has the column anyway, unless "
			"--no-latency is given." },
	PARALLELISM_OPTION(AT(profile.filter)),
	{ 0 },
};

const struct option_spec report_output_options[] = {
	{ .name = "stdio",
		.alias = "stdio2",
		.parse = option_flag,
		.offset = AT(stdio),
		.help = "print text" },
	{ .name = "tui",
		.parse = option_flag,
		.offset = AT(browse),
		.help = "use the browser (default on a terminal)" },
	{ .name = "json",
		.parse = option_flag,
		.offset = AT(json),
		.help = "print one JSON object" },
	{ .name = "field-separator",
		.letter = 't',
		.arg = "SEP",
		.parse = option_string,
		.offset = AT(report.separator),
		.help = "put SEP between columns, and do not pad them" },
	{ .name = "stdio-color",
		.arg = "WHEN",
		.implied = "always",
		.takes_next = true,
		.choices = "auto|always|never",
		.parse = option_choice,
		.offset = AT(color),
		.help = "use colour: auto, always or never" },
	{ .name = "quiet",
		.letter = 'q',
		.parse = option_flag,
		.offset = AT(report.quiet),
		.help = "print only the rows" },
	{ .name = "header",
		.parse = option_flag,
		.offset = AT(header),
		.help = "start with the recording's header" },
	{ .name = "header-only",
		.parse = option_flag,
		.offset = AT(header_only),
		.help = "print only that header" },
	{ .name = "show-info",
		.letter = 'I',
		.parse = option_flag,
		.offset = AT(show_info),
		.help = "list every CPU and cache in the header" },
	{ .name = "stats",
		.parse = option_flag,
		.offset = AT(stats),
		.help = "only count the records, by type" },
	{ .name = "dump-raw-trace",
		.letter = 'D',
		.parse = option_flag,
		.offset = AT(dump),
		.help = "list every record, as script -D does" },
	{ 0 },
};
