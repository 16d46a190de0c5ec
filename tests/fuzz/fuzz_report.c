/* Any bytes as a recording, all the way to every form of report, and to a diff with itself. */
#include "as_file.h"
#include "profile/comparison.h"
#include "profile/shared_lines.h"
#include "spans/off_cpu.h"
#include "spans/parallelism.h"
#include "view/report/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void print_all(const struct profile *profile, int fd)
{
	struct report_options options = { .children = true, .summary = true, .show_period = true };
	PC_DEINIT(arena) struct arena arena = { 0 };
	if (pc_failed(sort_order_parse(
		    "tid,core,time,overhead,daddr,state,dso,sym,srcline", &arena, &options.order)))
		abort();
	pc_failed(report_write_json(profile, &options, fd));
	pc_failed(report_write_text(profile, &options, fd));
	options.hierarchy = true;
	options.grouping = GROUP_ALWAYS;
	options.chains.style = CHAINS_FOLDED;
	pc_failed(report_write_text(profile, &options, fd));
}

/** Reads the same inputs again: as branches, as memory accesses, or by fields or parallelism. */
static void print_again(const struct profile *samples, unsigned detail, const char *keys,
	const char *weight, int fd)
{
	struct report_options options = {
		.summary = true, .show_outcomes = true, .grouping = GROUP_NEVER
	};
	PC_DEINIT(arena) struct arena arena = { 0 };
	if (pc_failed(sort_order_parse_any(keys, &arena, &options.order)))
		abort();
	const struct profile_request request = { detail | sort_order_detail(&options.order),
		.unordered = true, .read_parallelism = parallelism_read,
		.fields = { options.order.fields, weight } };
	options.by_latency = options.order.by_latency;
	PC_SCOPED(profile) struct profile *profile = NULL;
	if (pc_failed(
		    profile_read(samples->inputs.items, samples->inputs.count, &request, &profile)))
		return;
	pc_failed(report_write_json(profile, &options, fd));
	pc_failed(report_write_text(profile, &options, fd));
	options.hierarchy = true;
	options.line_limit = detail & PROFILE_MEMORY ? 3 : 0;
	pc_failed(report_write_text(profile, &options, fd));
	if (options.line_limit)
		pc_failed(report_write_json(profile, &options, fd));
}

static void compare_with_itself(const struct profile *profile)
{
	const struct comparison_options options = { { { SORT_SYMBOL }, 1 }, .children = true };
	PC_DEINIT(pairing) struct pairing pairing = { 0 };
	PC_DEINIT(comparison) struct comparison comparison = { 0 };
	if (pc_failed(pairing_make(profile, profile, &pairing)) ||
		pc_failed(comparison_make(&pairing, &options, &comparison)))
		return;
	vec_for_each (row, &comparison.rows)
		if (change_is_real(&row->change))
			abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	const struct input_options options = { .symfs = EMPTY_SYMFS };
	const struct profile_request request = { .time_buckets = 10,
		.read_waits = off_cpu_read,
		.detail = PROFILE_STACKS | PROFILE_LINES | PROFILE_INLINES | PROFILE_TOPOLOGY |
			PROFILE_DATA };
	PC_DEINIT(fuzz_file) struct fuzz_file file = fuzz_file_of(bytes, size);
	PC_SCOPED(profile) struct profile *profile = NULL;

	if (pc_failed(profile_load((const char *[]){ file.path }, 1, &options, &request, &profile)))
		return 0;
	print_all(profile, file.nowhere);
	bool has_branches = false, has_accesses = false;
	vec_for_each (event, &profile->events) {
		has_branches |= event->has_branches;
		has_accesses |= event->has_accesses;
	}
	if (has_branches)
		print_again(profile, PROFILE_BRANCHES,
			"comm,addr_from,srcline_to,mispredict,overhead,cycles,abort", NULL,
			file.nowhere);
	if (has_accesses)
		print_again(profile, SHARED_LINES_DETAIL | PROFILE_STACKS,
			"dcacheline,mem,overhead,variable,symbol_daddr,daddr,symbol_iaddr,weight,phys_daddr,data_page_size",
			NULL, file.nowhere);
	print_again(profile, PROFILE_STACKS, "latency,parallelism,sym", NULL, file.nowhere);
	print_again(profile, 0, "trace,trace_fields,event", NULL, file.nowhere);
	print_again(profile, PROFILE_FIELDS, "comm", "common_pid*common_type", file.nowhere);
	compare_with_itself(profile);
	return 0;
}
