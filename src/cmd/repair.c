/* percore repair: mends a recording whose recorder did not finish. */
#include "capture/store/repair.h"
#include "cmd/command.h"

struct repair_args {
	const char *input;
	bool force;
};

static const struct option_spec repair_options[] = {
	{ .name = "input",
		.letter = 'i',
		.arg = "PATH",
		.parse = option_string,
		.offset = offsetof(struct repair_args, input),
		.complete = COMPLETE_FILE,
		.help = "the recording to mend (default: perf.data)" },
	{ .name = "force",
		.letter = 'f',
		.parse = option_flag,
		.offset = offsetof(struct repair_args, force),
		.help = "also mend a recording that belongs to another user" },
	{ 0 },
};

static struct pc_error *run_repair(struct invocation *call, void *parsed)
{
	const struct repair_args *args = parsed;
	return repair_recording(
		args->input ?: "perf.data", args->force, command_pool(call, 0), call->notes);
}

const struct command cmd_repair = {
	.name = "repair",
	.summary = "mend a recording whose recorder was killed, so that perf opens it",
	.usage = "[-i PATH]",
	.description =
		"percore reads an unfinished recording as it is, but perf may crash on its last, "
		"torn record. This cuts each file of a directory back to its last whole record. The "
		"recording stays marked as incomplete.\n\n"
		"A single file that is cut short, such as one that a killed perf left, is written "
		"anew. The damaged one is kept as PATH.damaged.",
	.examples = "percore repair -i perf.data",
	.syntax = { .groups =
			    (const struct option_group[]){ { "Options", repair_options }, { 0 } } },
	.args_size = sizeof(struct repair_args),
	.run = run_repair,
};
