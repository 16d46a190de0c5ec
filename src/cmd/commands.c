/* The list of subcommands. */
#include "base/nearest.h"
#include "base/text.h"
#include "cmd/command.h"

/* packaging/meson.build reads this list too, to install a manual page for each. */
/* clang-format off */
#define COMMANDS(X) \
	X(record) \
	X(report) \
	X(top) \
	X(stat) \
	X(script) \
	X(annotate) \
	X(waits) \
	X(trace) \
	X(latency) \
	X(mem) \
	X(sched) \
	X(diff) \
	X(flame) \
	X(export) \
	X(info) \
	X(list) \
	X(evlist) \
	X(buildid_list) \
	X(archive) \
	X(cache) \
	X(repair) \
	X(check) \
	X(version) \
	X(help)
/* clang-format on */

#define DECLARE(name) extern const struct command cmd_##name;
#define ADDRESS(name) &cmd_##name,
COMMANDS(DECLARE)

const struct command *const command_table[] = { COMMANDS(ADDRESS) NULL };

static const struct {
	const char *name, *instead;
} perf_only[] = {
	{ "bench" },
	{ "buildid-cache", "use percore cache, or percore archive" },
	{ "c2c", "use percore mem record, and then percore mem report --cache-lines" },
	{ "config" },
	{ "daemon" },
	{ "data", "use percore export" },
	{ "ftrace" },
	{ "inject", "JIT code is named without it; for anything else, use perf" },
	{ "iostat" },
	{ "kallsyms" },
	{ "kmem" },
	{ "kvm" },
	{ "kwork" },
	{ "lock" },
	{ "probe", "probes need no set-up: use -e uprobe:PATH:FUNCTION, or percore latency" },
	{ "test" },
	{ "timechart" },
};

struct pc_error *command_find(const char *name, const struct command **ret)
{
	struct nearest nearest = { .typed = name };
	for (const struct command *const *command = command_table; *command; command++) {
		if (strcmp(name, (*command)->name) == 0) {
			*ret = *command;
			return NULL;
		}
		nearest_offer(&nearest, (*command)->name, (*command)->name);
	}
	for (size_t i = 0; i < PC_COUNT(perf_only); i++)
		if (strcmp(name, perf_only[i].name) == 0)
			return pc_error_new(PC_ERROR_USAGE,
				perf_only[i].instead ?: "use perf for this",
				"perf's command '%s' is not supported", name);
	struct pc_error *error = pc_error_new(PC_ERROR_USAGE,
		PC_REMEDY("'percore help' lists the commands"), "unknown command '%s'", name);
	return nearest_advise(&nearest, error);
}

const char *command_last_word(const struct command *command)
{
	const char *space = strrchr(command->name, ' ');
	return space ? space + 1 : command->name;
}

const struct command *command_find_within(const struct command *parent, const char *word)
{
	const size_t least_letters = 3;
	subcommands_for_each (command, parent)
		if (strlen(word) >= least_letters &&
			text_starts_with(command_last_word(command), word))
			return command;
	return NULL;
}
