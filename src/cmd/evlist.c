/* percore evlist: the events of a recording. */
#include "view/evlist.h"

#include "cmd/profile_options.h"
#include "perfdata/recording.h"

struct evlist_args {
	struct profile_args profile;
	struct evlist_options list;
};

#define AT(member) offsetof(struct evlist_args, member)

static const struct option_spec evlist_options[] = {
	{ .name = "freq",
		.letter = 'F',
		.parse = option_flag,
		.offset = AT(list.rate),
		.help = "show each event's frequency or period" },
	{ .name = "group",
		.letter = 'g',
		.parse = option_flag,
		.offset = AT(list.groups),
		.help = "show groups, one a line" },
	{ .name = "verbose",
		.letter = 'v',
		.parse = option_flag,
		.offset = AT(list.attrs),
		.help = "show all that the kernel was asked for" },
	{ .name = "trace-fields",
		.parse = option_flag,
		.offset = AT(list.trace_fields),
		.help = "show the fields of tracepoints" },
	{ 0 },
};

static struct pc_error *run_evlist(struct invocation *call, void *given)
{
	const struct evlist_args *args = given;
	const struct string_vec *inputs = &args->profile.inputs;
	const struct recording_options reading = { .pool = profile_args_pool(call, &args->profile),
		.force = args->profile.input.force,
		.header_only = true,
		.notes = call->notes };
	PC_SCOPED(recording) struct recording *recording = NULL;
	PC_DEINIT(buf) struct buf out = { 0 };

	if (inputs->count > 1)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "evlist takes one recording");
	if (args->list.groups && (args->list.rate || args->list.attrs || args->list.trace_fields))
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"--group shows only names, so it goes with no option that adds details");
	PC_TRY(recording_open(
		inputs->count ? inputs->items[0] : recording_default_path(), &reading, &recording));
	PC_TRY(evlist_put(&recording->header, &args->list, &out));
	return command_print(&out);
}

const struct command cmd_evlist = {
	.name = "evlist",
	.summary = "list the events of a recording",
	.usage = "[OPTIONS]",
	.description = "Prints the name of each event that was recorded, whether or not it gave "
		       "samples. To count the samples, use percore info.",
	.examples = "percore evlist -F\n"
		    "percore evlist -v -i perf.data.old",
	.syntax = { .groups = (const struct option_group[]){ { "Details", evlist_options },
			    { "Input", profile_input_options, AT(profile) }, { 0 } } },
	.args_size = sizeof(struct evlist_args),
	.run = run_evlist,
};
