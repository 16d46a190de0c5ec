/* percore trace record: record, with the events of system calls. */
#include <sys/utsname.h>

#include "cmd/span_record.h"
#include "cmd/trace.h"
#include "sys/syscall_choice.h"

struct trace_record_args {
	struct record_args record; /* first, so that record's tables can fill it */
	struct string_vec lists;
};

#define AT(member) offsetof(struct trace_record_args, member)

static const struct option_spec call_options[] = {
	{ .name = "event",
		.letter = 'e',
		.arg = "CALLS",
		.parse = option_strings,
		.offset = AT(lists),
		.help = "store these calls, such as openat,read or %file, and few others",
		.manual = "The kernel chooses by number, so it also stores the calls that have the "
			  "same numbers in the other ABI. Give -e again when reading." },
	{ 0 },
};

static const struct option_group trace_record_groups[] = {
	{ "Target", capture_target_options, AT(record.request.target) },
	{ NULL, capture_inherit_options, AT(record.request.target) },
	{ NULL, capture_follow_options, AT(record.request.target) },
	{ NULL, event_option_specs, AT(record.events),
		.except = "event filter all-user all-kernel" },
	{ "Calls", call_options, 0 },
	{ NULL, capture_sampling_options, AT(record.request.sampling), .except = "freq count" },
	{ NULL, capture_recording_options, AT(record.request.sampling),
		.except = "data weight off-cpu" },
	SPAN_RECORD_OPTION_GROUPS,
	{ 0 },
};

static struct pc_error *make_filter(const struct string_vec *lists, struct buf *filter)
{
	struct utsname host = { 0 };
	uname(&host);
	struct syscall_choice choice;
	PC_TRY(syscall_choice_parse(lists, host.machine, &choice));
	syscall_choice_put_filter(&choice, host.machine, filter);
	if (!filter->size)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("record all calls, and give that -e to percore trace -i"),
			"-e keeps too many calls for a filter in the kernel");
	return buf_check(filter);
}

static struct pc_error *run_trace_record(struct invocation *call, void *parsed)
{
	struct trace_record_args *args = parsed;
	PC_DEINIT(buf) struct buf filter = { 0 };
	if (args->lists.count)
		PC_TRY(make_filter(&args->lists, &filter));
	PC_TRY(trace_check_permission());

	struct event_options *events = &args->record.events;
	PC_TRY(option_own_vec(&(struct option_use){ .memory = call->memory }, &events->words));
	PC_TRY_ALLOC(
		vec_push(&events->words, (struct event_word){ EVENT_WORD_EVENTS, TRACE_EVENTS }));
	if (filter.size)
		PC_TRY_ALLOC(vec_push(&events->words,
			(struct event_word){ EVENT_WORD_FILTER, buf_string(&filter) }));
	bool chooses_cpus = !cpuset_is_empty(&args->record.request.target.cpus);
	return record_run(call, &args->record, chooses_cpus ? SPAN_RECORD_MIGRATIONS : NULL);
}

const struct command cmd_trace_record = {
	.name = "trace record",
	.summary = "store every system call in a recording",
	.usage = "[OPTIONS] [--] COMMAND [ARGS]\n"
		 "[OPTIONS] {-p PID | -t TID | -u USER | -a | -C CPUS} [-- COMMAND]",
	.description =
		"Records as 'percore record' does, with the entry into each system call and its "
		"return. 'percore trace -i perf.data' and 'perf trace -i' read the recording.",
	.examples = "percore trace record -g -p 1234 -- sleep 10",
	.syntax = { .groups = trace_record_groups,
		.stop_at_operand = true,
		.absent = record_absent_options },
	.args_size = sizeof(struct trace_record_args),
	.run = run_trace_record,
};
