/* percore version: the version, and what this build can do. */
#include "cmd/command.h"
#include "config.h"

struct build_option {
	const char *name;
	bool on;
	const char *purpose;
};

/* The names are perf's, since tools look for them. */
static const struct build_option build_options[] = {
	{ "aio", true, "--aio is accepted; each CPU has its own writer" },
	{ "bpf", false, "not used" },
	{ "debuginfod", HAVE_DEBUGINFOD, "debug files from a server" },
	{ "dwarf", true, "inlined functions and source lines" },
	{ "dwarf-unwind", true, "--call-graph dwarf" },
	{ "libcurl", HAVE_CURL, "record --push" },
	{ "libelf", true, "symbols" },
	{ "libpfm4", HAVE_PFM, "vendors' event names" },
	{ "libtraceevent", HAVE_TRACEEVENT, "the fields of tracepoints" },
	{ "lzma", HAVE_LZMA, "MiniDebugInfo" },
	{ "ncurses", HAVE_NCURSES, "the terminal browser" },
	{ "zlib", true, "pprof files" },
	{ "zstd", true, "record -z" },
};

static const struct option_spec version_options[] = {
	{ .name = "build-options",
		.parse = option_flag,
		.help = "also list the optional parts, and whether this build has them" },
	{ 0 },
};

static struct pc_error *run_version(struct invocation *call, void *args)
{
	const bool *with_options = args;
	PC_DEINIT(buf) struct buf out = { 0 };
	buf_puts(&out,
		call->as_perf ? "perf version " PERCORE_VERSION " (percore)\n" :
				"percore version " PERCORE_VERSION "\n");
	for (size_t i = 0; *with_options && i < PC_COUNT(build_options); i++)
		buf_printf(&out, "%22s: [ %-3s ]  # %s\n", build_options[i].name,
			build_options[i].on ? "on" : "OFF", build_options[i].purpose);
	return command_print(&out);
}

const struct command cmd_version = {
	.name = "version",
	.summary = "print the version, and what this build can do",
	.usage = "[--build-options]",
	.description = "Prints percore's version. The list of build options has perf's layout.",
	.syntax = { .groups = (const struct option_group[]){ { "Options", version_options },
			    { 0 } } },
	.args_size = sizeof(bool),
	.run = run_version,
};
