/* percore waits record: record, with the events and the stacks that percore waits reads. */
#include "cmd/span_options.h"
#include "cmd/span_record.h"
#include "cmd/waits.h"

struct waits_record_args {
	struct record_args record;
	struct waits_stacks stacks;
};

#define AT(member) offsetof(struct waits_record_args, member)

static const struct option_spec ring_options[] = {
	{ .name = "mmap-pages",
		.letter = 'm',
		.arg = "SIZE",
		.parse = option_ring_size,
		.offset = AT(record.request.sampling.ring_bytes),
		.help = "each CPU's ring, in pages or as a size; raise it if events are lost" },
	{ 0 },
};

static const struct option_group groups[] = {
	{ "Target", capture_target_options, AT(record.request.target), .except = "cpu" },
	{ NULL, capture_follow_options, AT(record.request.target), .except = "follow" },
	{ "Stacks", waits_stack_options, AT(stacks) },
	{ "Timing", capture_timing_options, AT(record.request.timing) },
	{ "Output", store_option_specs, AT(record.store) },
	{ NULL, ring_options, 0 },
	{ "Other", record_option_specs, AT(record) },
	{ 0 },
};

static struct pc_error *run_waits_record(struct invocation *call, void *parsed)
{
	struct waits_record_args *args = parsed;
	struct capture_request *request = &args->record.request;
	struct capture_target *target = &request->target;
	PC_SCOPED(pc_error) struct pc_error *why = NULL;
	if (!span_may_trace(&why))
		return pc_error_wrap(PC_MOVE(why), "waits record needs tracepoints");

	bool chooses_tasks = target_chooses_tasks(target);
	target->all_cpus |= !chooses_tasks && !call->operands[0];
	call->quiet = args->record.quiet;
	if (!target->all_cpus) {
		span_record_all_threads(call, &args->record);
		args->record.only_own_calls = true;
	}
	waits_stacks_apply(&args->stacks, &request->sampling);
	return record_run(
		call, &args->record, WAITS_SWITCHES "," WAITS_WAKE_UPS "," WAITS_WITHOUT_STACKS);
}

const struct command cmd_waits_record = {
	.name = "waits record",
	.summary = "record switches, wake-ups and system calls, with stacks",
	.usage = "[OPTIONS] [--] COMMAND [ARGS]\n"
		 "[OPTIONS] {-p PID | -t TID | -u USER | -a} [-- COMMAND]",
	.description = "Records what 'percore waits' watches, for 'percore waits -i perf.data'. A "
		       "recording has descriptors where a live run has paths.",
	.examples = "percore waits record -g -- ./server",
	.syntax = { .groups = groups, .stop_at_operand = true },
	.args_size = sizeof(struct waits_record_args),
	.run = run_waits_record,
};
