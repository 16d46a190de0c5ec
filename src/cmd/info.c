/* percore info: what a recording holds, and the machine that it was made on. */
#include "view/info/info.h"

#include "base/parallel.h"
#include "cmd/command.h"
#include "profile/raw_census.h"

struct info_args {
	const char *input;
	struct recording_options reading;
	unsigned jobs;
	bool json, verbose;
};

#define AT(member) offsetof(struct info_args, member)

static const struct option_spec info_options[] = {
	{ .name = "input",
		.letter = 'i',
		.arg = "PATH",
		.parse = option_string,
		.offset = AT(input),
		.complete = COMPLETE_FILE,
		.help = "the recording (default: perf.data)" },
	{ .name = "json",
		.parse = option_flag,
		.offset = AT(json),
		.help = "print one JSON object" },
	{ .name = "verbose",
		.letter = 'v',
		.parse = option_flag,
		.offset = AT(verbose),
		.help = "list every CPU and every change, however many" },
	{ .name = "force",
		.letter = 'f',
		.parse = option_flag,
		.offset = AT(reading.force),
		.help = "read a recording that belongs to someone else" },
	{ .name = "jobs",
		.letter = 'j',
		.arg = "N",
		.parse = option_unsigned,
		.offset = AT(jobs),
		.least = 1,
		.most = PARALLEL_JOBS_LIMIT,
		.help = "threads to read with (default: one for each CPU)" },
	{ 0 },
};

static struct pc_error *run_info(struct invocation *call, void *given)
{
	struct info_args *args = given;
	if (call->operands[0] && (args->input || call->operands[1]))
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "info takes one recording");
	const char *path = call->operands[0] ?: args->input ?: recording_default_path();
	args->reading.notes = call->notes;
	args->reading.pool = command_pool(call, args->jobs);

	PC_SCOPED(recording) struct recording *recording = NULL;
	PC_SCOPED(input) struct input *input = NULL;
	PC_DEINIT(origin) struct origin origin = { 0 };
	PC_DEINIT(census) struct census census = { 0 };
	PC_DEINIT(buf) struct buf out = { 0 };
	PC_TRY(recording_open(path, &args->reading, &recording));
	PC_TRY(origin_read(recording, call->notes, &origin));
	const struct info info = { recording, &origin, &census, args->verbose };
	struct thread_pool *pool = args->reading.pool;
	if (perf_header_copies_stacks(&recording->header)) {
		const struct input_options options = { .pool = pool };
		PC_TRY(input_adopt(path, PC_MOVE(recording), &options, &input));
		PC_TRY(census_take_unwinding(input, origin.timeline, pool, &census));
	} else {
		PC_TRY(census_take(recording, origin.timeline, NULL, pool, &census));
	}
	PC_TRY(args->json ? info_put_json(&info, &out) : info_put_text(&info, &out));
	return command_print(&out);
}

const struct command cmd_info = {
	.name = "info",
	.summary = "describe a recording, its machine, and what changed while it ran",
	.usage = "[OPTIONS] [PATH]",
	.description = "Counts the samples of each event and each CPU, says what was lost and "
		       "whether the recording is complete, and draws the machine with the CPUs "
		       "that came and went. It reads any perf.data, and uses binaries only to "
		       "count the cut ones among raw stacks.",
	.examples = "percore info\n"
		    "percore info --json -i perf.data.old",
	.syntax = { .groups = (const struct option_group[]){ { "Options", info_options }, { 0 } } },
	.takes_operands = true,
	.args_size = sizeof(struct info_args),
	.run = run_info,
};
