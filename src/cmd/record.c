/* percore record: samples a command, running tasks or the whole machine into a recording. */
#include "cmd/record.h"

#include <signal.h>
#include <strings.h>

#include "capture/probes/search.h"
#include "cmd/record_summary.h"
#include "sys/event/memory.h"
#include "sys/machine.h"

#define AT(member) offsetof(struct record_args, member)

/* The recipes for JIT code ask for this clock, by any of these names. */
static struct pc_error *check_clock(const struct option_use *use, void *field)
{
	static const char *const names[] = { "mono", "monotonic", "clock_monotonic", "1" };
	for (size_t i = 0; i < PC_COUNT(names); i++)
		if (strcasecmp(use->text, names[i]) == 0)
			return NULL;
	return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("write -k mono, or leave it out"),
		"samples are always on CLOCK_MONOTONIC, not on '%s'", use->text);
}

const struct option_spec record_option_specs[] = {
	{ .name = "quiet",
		.letter = 'q',
		.parse = option_flag,
		.offset = AT(quiet),
		.help = "print only warnings and errors" },
	{ .name = "no-buildid-cache",
		.letter = 'N',
		.parse = option_flag,
		.offset = AT(no_cache),
		.help = "keep no copies of the programs that ran" },
	{ .name = "dry-run",
		.parse = option_flag,
		.offset = AT(dry_run),
		.help = "check the options, the events and the output, then exit" },
	{ .name = "clockid",
		.letter = 'k',
		.arg = "CLOCK",
		.choices = "mono",
		.parse = check_clock,
		.help = "no effect: samples are always on the monotonic clock, and no other is taken" },
	{ .name = "no-buildid",
		.letter = 'B',
		.parse = option_no_effect,
		.help = "no effect: build ids take no pass over the samples" },
	{ .name = "buildid-mmap",
		.alias = "buildid-all",
		.parse = option_no_effect,
		.help = "no effect: every mapping has its build id" },
	{ .name = "no-bpf-event",
		.parse = option_no_effect,
		.help = "no effect: the code of BPF programs is never recorded" },
	{ .name = "proc-map-timeout",
		.arg = "MS",
		.parse = option_no_effect,
		.help = "no effect: /proc is read beside the sampling, and never cut short" },
	{ 0 },
};

static const struct option_group record_groups[] = {
	{ "Target", capture_target_options, AT(request.target) },
	{ NULL, capture_inherit_options, AT(request.target) },
	{ NULL, capture_follow_options, AT(request.target) },
	{ "Events", event_option_specs, AT(events) },
	{ "Sampling", capture_sampling_options, AT(request.sampling) },
	{ NULL, capture_recording_options, AT(request.sampling) },
	{ "Branches, registers and pages", hardware_option_specs, AT(request.sampling) },
	{ "Less data", stage_filter_options, AT(stages) },
	{ NULL, stage_recording_options, AT(stages) },
	{ "Timing", capture_timing_options, AT(request.timing) },
	{ "Output", store_option_specs, AT(store) },
	{ "Pushing", push_option_specs, AT(push) },
	{ "Threads", capture_thread_options, AT(request.threads) },
	{ "Other", record_option_specs, 0 },
	{ 0 },
};

static struct pc_error *record(
	struct invocation *call, const struct plan *plan, struct store *store)
{
	struct capture_result result = { 0 };
	struct pc_error *error = capture_run(plan, call->notes, &result);
	/* Neither a late request for a new piece nor the limit on a file's size may kill the merge.
	 */
	signal(SIGUSR2, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	struct store_summary summary;
	error = pc_error_first(error, store_finish(store, &summary));
	if (!error && summary.pieces)
		record_summary_tell(plan, &summary, call->notes);
	capture_pass_on_status(call, plan, &result);
	return error;
}

struct pc_error *record_run(
	struct invocation *call, struct record_args *args, const char *more_events)
{
	struct capture_request *request = &args->request;
	const struct sys_roots roots = SYS_ROOTS_HOST;
	call->quiet = args->quiet;
	PC_DEINIT(buf) struct buf registers = { 0 };
	if (hardware_options_list_registers(&request->sampling, &registers))
		return command_print(&registers);

	request->target.command = call->operands;
	PC_DEINIT(probe_search)
	struct probe_search probes = PROBE_SEARCH(&roots, &request->target, call->notes);
	PC_DEINIT(event_list) struct event_list events = { .finder = &probes.finder };
	/* Stores chart CPU time, which cycles are not. */
	const char *default_event = args->push.url && !more_events ? "cpu-clock" : NULL;
	if (!default_event && !more_events && !event_options_name_events(&args->events))
		PC_TRY(plan_parse_default_event(&request->sampling, roots.sys, &events));
	PC_TRY(event_options_build(&args->events, roots.sys, default_event, more_events, &events));
	if (request->sampling.sample_address)
		PC_TRY(memory_events_complete(&events, roots.sys));
	request->events = &events;

	PC_SCOPED(pusher) struct pusher *pusher = NULL;
	PC_TRY(push_options_start(call, request, &args->push, &args->store, &pusher));

	PC_SCOPED(store) struct store *store = NULL;
	PC_TRY(store_options_settle(call, request, &args->store));
	args->store.keep_binaries = !args->no_cache;
	PC_TRY(store_create(&args->store, &store));
	store_sink(store)->needs.narrows = args->keeps_others;
	store_sink(store)->needs.only_own_calls = args->only_own_calls;
	PC_DEINIT(stages) struct stages stages = { 0 };
	PC_TRY(stages_init(&stages, &args->stages, request, store_sink(store), true, call->notes));

	PC_SCOPED(plan) struct plan *plan = NULL;
	PC_TRY(plan_create(request, stages.chain, stages.length, &roots, call->notes, &plan));
	struct pc_error *error = args->dry_run ? NULL : record(call, plan, store);
	if (pusher)
		pusher_finish(pusher);
	return error;
}

static struct pc_error *run_record(struct invocation *call, void *args)
{
	return record_run(call, args, NULL);
}

const char record_absent_options[] =
	"n,no-samples "
	"R,raw-samples r,realtime S,snapshot s,stat v,verbose affinity "
	"aux-sample clang-opt clang-path data-mmap "
	"debuginfod exclude-perf group kcore kernel-callchains mmap-flush "
	"namespaces no-buffering off-cpu-thresh per-thread running-time "
	"sample-identifier sample-mem-info setup-filter strict-freq "
	"switch-output-event synth tail-synthesize timestamp-boundary "
	"timestamp-filename transaction user-callchains vmlinux";

const struct command cmd_record = {
	.name = "record",
	.summary = "sample a command, running processes or the whole machine",
	.usage = "[OPTIONS] [--] COMMAND [ARGS]\n"
		 "[OPTIONS] {-p PID | -t TID | -u USER | -a | -C CPUS} [-- COMMAND]",
	.description =
		"Takes samples with one thread and one file for each CPU, and writes them to the "
		"directory perf.data, which 'percore report' and perf both read. Beside another "
		"target, a command only sets how long to record. Ctrl-C ends the recording.\n\n"
		"The exit status is the command's, unless the recording itself fails.",
	.examples = "percore record -g -- make -j8\n"
		    "percore record -g -p 1234 -- sleep 10\n"
		    "percore record -a -F 99 -z --switch-output=1h --switch-max-files=24",
	.syntax = {
		.groups = record_groups,
		.stop_at_operand = true,
		.absent = record_absent_options,
	},
	.args_size = sizeof(struct record_args),
	.run = run_record,
};
