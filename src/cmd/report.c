/* percore report: where the time went. */
#include "cmd/pager.h"
#include "cmd/report_args.h"
#include "cmd/report_browser.h"
#include "perfdata/recording.h"
#include "view/header.h"
#include "view/script/script.h"

static struct pc_error *print_without_samples(
	struct invocation *call, const struct report_args *args)
{
	PC_SCOPED(input) struct input *input = NULL;
	PC_DEINIT(buf) struct buf out = { 0 };
	PC_TRY(profile_args_open(call, &args->profile, &input));
	if (args->header || args->header_only)
		PC_TRY(header_text_put(input->recording, args->show_info, &out));
	PC_TRY(command_print(&out));
	if (args->header_only)
		return NULL;
	if (args->dump)
		PC_TRY(script_dump(input, STDOUT_FILENO));
	PC_TRY(report_put_stats(input, profile_args_pool(call, &args->profile), &out));
	return command_print(&out);
}

static struct pc_error *print_text(const struct profile *profile, const struct report_args *args)
{
	PC_DEINIT(buf) struct buf out = { 0 };
	for (size_t i = 0; args->header && i < profile->inputs.count; i++)
		PC_TRY(header_text_put(profile->inputs.items[i]->recording, args->show_info, &out));
	PC_TRY(command_print(&out));
	return report_write_text(profile, &args->report, STDOUT_FILENO);
}

static bool has_chosen_frame(const struct profile *profile, const struct sample_filter *filter)
{
	for (uint32_t frame = 0; frame < profile->frames.count; frame++)
		if (profile_keeps_frame(profile, filter, frame))
			return true;
	return false;
}

static void note_what_is_missing(
	struct invocation *call, const struct profile *profile, const struct report_args *args)
{
	const struct report_options *report = &args->report;
	bool has_cpus = false, has_addresses = false, has_times = false;
	vec_for_each (context, &profile->contexts) {
		has_cpus |= context->cpu >= 0 || context->socket >= 0;
		has_addresses |= context->data_address != 0;
	}
	bool has_physical = false, has_page_sizes = false;
	vec_for_each (traits, &profile->traits) {
		has_physical |= traits->physical_address != 0;
		has_page_sizes |= traits->data_page_bytes != 0;
	}
	vec_for_each (input, &profile->inputs)
		has_times |= (*input)->recording->timed;
	if (!profile->entries.count)
		notes_add(call->notes, NOTE_WARNING, "%s",
			profile->filtered ? "no sample passes the filters" :
				profile->detail & PROFILE_BRANCHES ?
					    "no sample has a branch" :
				profile->detail & PROFILE_MEMORY ?
					    "no sample is of a load or a store" :
					    "the recording has no samples");
	else if (!has_cpus &&
		sort_order_detail(&args->report.order) & (PROFILE_CPUS | PROFILE_TOPOLOGY))
		notes_add(call->notes, NOTE_WARNING,
			"the samples do not say where they were taken: record with --sample-cpu");
	else if (!has_addresses && profile->detail & (PROFILE_DATA | PROFILE_CACHE_LINES))
		notes_add(call->notes, NOTE_WARNING,
			"the samples have no data address: record with -d");
	else if (!has_physical && sort_order_has(&report->order, SORT_PHYSICAL_ADDRESS))
		notes_add(call->notes, NOTE_WARNING,
			"the samples have no physical address: record with --phys-data");
	else if (!has_page_sizes && sort_order_has(&report->order, SORT_DATA_PAGE_SIZE))
		notes_add(call->notes, NOTE_WARNING,
			"the samples have no page size: record with --data-page-size");
	else if (!has_times && sort_order_has(&report->order, SORT_TIME))
		notes_add(call->notes, NOTE_WARNING, "the samples carry no time: record with -T");
	else if (report->row_filter && !has_chosen_frame(profile, report->row_filter))
		notes_add(call->notes, NOTE_WARNING,
			"no function passes --dsos and --symbols, which take whole names");
}

struct pc_error *report_run(struct invocation *call, struct report_args *args)
{
	struct profile_request request;
	call->quiet = args->report.quiet;
	args->report.pool = profile_args_pool(call, &args->profile);
	PC_TRY(report_args_settle(args, call->notes, &request));
	if (args->stats || args->dump || args->header_only)
		return print_without_samples(call, args);

	PC_SCOPED(profile) struct profile *profile = NULL;
	/* Objects and symbols choose rows, not samples: a caller keeps its children's share. */
	struct sample_filter filter = args->profile.filter;
	if (!args->report.line_limit)
		filter.dsos.count = filter.symbols.count = 0;
	request.filter = &filter;
	request.branch_filter = &args->profile.filter;
	PC_TRY(profile_args_load(call, &args->profile, request, &profile));
	PC_TRY(report_args_fit(args, profile));
	note_what_is_missing(call, profile, args);
	if (args->json)
		return report_write_json(profile, &args->report, STDOUT_FILENO);
	if (args->browse && profile->entries.count)
		return report_browse(
			profile, &args->profile.filter, &request.fields, &args->report);
	PC_DEINIT(pager) struct pager pager = { 0 };
	pager_start(&pager);
	return pager_excuse(&pager, print_text(profile, args));
}

static struct pc_error *run_report(struct invocation *call, void *args)
{
	return report_run(call, args);
}

const struct command cmd_report = {
	.name = "report",
	.summary = "show where the time went",
	.usage = "[OPTIONS]",
	.description = "Reads a recording, made by percore or by perf, on all cores, and lists the functions "
		       "with the most samples. The head sets the samples against the CPU time that the workload "
		       "really used, and says what hides the rest.\n\n"
		       "With call chains, Self is the share of samples in the function itself, and Children adds "
		       "those in all that it calls.",
	.examples = "percore report\n"
		    "percore report --stdio --no-children -g none --percent-limit 1\n"
		    "percore report --sort socket,cpu --no-children -g none\n"
		    "percore report --latency\n"
		    "percore report --sort prev_comm,prev_state\n"
		    "percore report --weight arg1\n"
		    "percore report -b --sort symbol_from,symbol_to\n"
		    "percore report -i web1.data -i web2.data --sort host,sym --json",
	.syntax = {
		.groups = (const struct option_group[]){ { "Tables", report_table_options }, { "Fields", field_option_specs, offsetof(struct report_args, fields) }, { "Serial phases", report_latency_options }, { "Branches and memory", report_hardware_options }, { "Output", report_output_options },
			PROFILE_OPTION_GROUPS(offsetof(struct report_args, profile)), { 0 } },
		.absent = "branch-history F,fields p,parent x,exclude-other "
			  "U,hide-unresolved T,threads m,modules M,disassembler-style w,column-widths v,verbose "
			  "asm-raw source disable-order full-source-path gtk ignore-callees ignore-vmlinux itrace "
			  "mmaps tasks ns objdump addr2line percent-type prefix prefix-strip pretty samples "
			  "show-cpu-utilization show-on-off-events show-ref-call-graph skip-empty socket-filter stitch-lbr "
			  "switch-off switch-on symbol-filter total-cycles demangle-kernel "
			  "group-sort-idx addr2line-style unwind-style showcpuutilization",
	},
	.args_size = sizeof(struct report_args),
	.defaults = &(const struct report_args){ REPORT_ARGS_DEFAULTS },
	.run = run_report,
};
