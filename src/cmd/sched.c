/* percore sched: the commands for the scheduler. */
#include "cmd/command.h"

extern const struct command cmd_sched_record, cmd_sched_latency, cmd_sched_timehist, cmd_sched_map;

const struct command cmd_sched = {
	.name = "sched",
	.summary = "show how threads waited for CPUs, ran and slept",
	.usage = "COMMAND [OPTIONS]",
	.description = "Follows every switch and every wake-up. latency, timehist and map watch a "
		       "target live, or read a recording of percore's or of perf's. Wake-ups need "
		       "root; a plain user gets the switches of a command or of running processes.",
	.subcommands = (const struct command *const[]){ &cmd_sched_record, &cmd_sched_latency,
		&cmd_sched_timehist, &cmd_sched_map, NULL },
};
