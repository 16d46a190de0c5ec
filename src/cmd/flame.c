/* percore flame: export, with the format of a flame graph. */
#include "cmd/export_run.h"

static struct pc_error *run_flame(struct invocation *call, void *args)
{
	return export_run(call, args);
}

static const struct option_group flame_groups[] = {
	{ "Output", export_common_options },
	EXPORT_WEIGHT_GROUP,
	PROFILE_OPTION_GROUPS(offsetof(struct export_args, profile)),
	{ 0 },
};

const struct command cmd_flame = {
	.name = "flame",
	.summary = "draw a recording as a flame graph",
	.usage = "[-i FILE] [-o FILE] [OPTIONS]",
	.description = "Writes flame.html, one page that needs no network. Its heat map shows each "
		       "CPU over time; drag over it to narrow the graph. An output whose name ends "
		       "in .svg gets a still picture instead.",
	.examples =
		"percore record -g -- make && percore flame\n"
		"percore record -g -e uprobe:libc:malloc -- ./app && percore flame --weight arg1\n"
		"percore flame --inline -o flame.svg",
	.syntax = { .groups = flame_groups },
	.args_size = sizeof(struct export_args),
	.defaults = &(const struct export_args){ .format = EXPORT_FLAMEGRAPH },
	.run = run_flame,
};
