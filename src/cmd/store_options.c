/* The options that say where a recording goes and in what form. */
#include "cmd/store_options.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/parse.h"
#include "perfdata/write/compress.h"

#define AT(member) offsetof(struct store_options, member)

#define DEFAULT_HISTORY_NS (60 * NS_PER_S)
#define LEAST_INTERVAL_NS (10 * NS_PER_MS)

/* cargo flamegraph writes -z=3. */
static struct pc_error *parse_level(const struct option_use *use, void *field)
{
	uint64_t level;
	PC_TRY(parse_u64(use->text + (use->text[0] == '='), 0, COMPRESS_LEVEL_LIMIT, &level));
	*(int *)field = (int)level;
	return NULL;
}

/* As in perf, 1m is a minute and 1M a megabyte. */
static struct pc_error *parse_trigger(const char *text, struct rotation_options *rotation)
{
	const char *unit = text + strspn(text, "0123456789.");
	if (strcmp(text, "signal") == 0)
		return NULL;
	if (unit == text || !*unit)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"'%s' is not 'signal', a time such as 30s or a size such as 100M", text);
	bool is_size = strchr("BKMGTkg", *unit) || strcmp(unit, "mb") == 0;
	if (is_size)
		PC_TRY(parse_size(text, &rotation->bytes));
	else
		PC_TRY(parse_duration(text, NS_PER_S, &rotation->interval_ns));
	if (is_size ? !rotation->bytes : rotation->interval_ns < LEAST_INTERVAL_NS)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"'%s' is too little: a piece takes at least a byte, or 10ms", text);
	return NULL;
}

static struct pc_error *parse_rotation(const struct option_use *use, void *field)
{
	struct rotation_options *rotation = field;
	PC_DEINIT(vec) struct string_vec triggers = { 0 };
	PC_TRY(parse_list(use->text, &use->memory->arena, &triggers));
	vec_for_each (trigger, &triggers)
		PC_TRY(parse_trigger(*trigger, rotation));
	rotation->enabled = true;
	return NULL;
}

const struct option_spec store_option_specs[] = {
	{ .name = "output",
		.letter = 'o',
		.arg = "PATH",
		.parse = option_string,
		.offset = AT(path),
		.complete = COMPLETE_FILE,
		.help = "where to write, or - for standard output (default: perf.data)",
		.manual = "A recording that is there already becomes PATH.old. An empty file is "
			  "filled, as with --single-file, and keeps its owner." },
	{ .name = "single-file",
		.parse = option_flag,
		.offset = AT(finished.single_file),
		.help = "merge the CPUs' files into one ordinary perf.data at the end",
		.manual = "Tools other than perf and percore need this form." },
	{ .name = "compression-level",
		.letter = 'z',
		.arg = "LEVEL",
		.implied = "1",
		.parse = parse_level,
		.offset = AT(finished.compression),
		.help = "compress samples with zstd, at a level from 1 (the default) to 22" },
	{ .name = "switch-output",
		.arg = "WHEN",
		.implied = "signal",
		.parse = parse_rotation,
		.offset = AT(rotation),
		.help = "start a new piece at SIGUSR2, and after a time (30s) or a size (100M)",
		.manual = "Each piece is named PATH.DATE and stands alone." },
	{ .name = "switch-max-files",
		.arg = "N",
		.parse = option_unsigned,
		.least = 1,
		.offset = AT(finished.max_files),
		.help = "keep only the newest N pieces" },
	{ .name = "max-size",
		.arg = "SIZE",
		.parse = option_size,
		.offset = AT(max_bytes),
		.help = "stop, and end the command, when this much has been written" },
	{ .name = "history",
		.arg = "TIME",
		.parse = option_seconds,
		.offset = AT(history_ns),
		.help = "with --overwrite, keep samples up to this old (default: 60s)",
		.manual = "The names of processes that have ended stay in memory for so long." },
	{ .name = "aio",
		.arg = "N",
		.implied = "1",
		.parse = option_no_effect,
		.help = "no effect: each CPU has its own writer" },
	{ 0 },
};

static bool stdout_is_pipe(void)
{
	struct stat status;
	return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

struct pc_error *store_options_settle(const struct invocation *call,
	const struct capture_request *request, struct store_options *options)
{
	options->command_line = call->command_line;
	options->overwrite = request->sampling.overwrite;
	options->finished.single_file |= call->as_perf;
	bool has_pieces = options->rotation.enabled || options->overwrite;
	if (!options->path)
		options->path =
			call->as_perf && !has_pieces && stdout_is_pipe() ? "-" : "perf.data";

	if (options->finished.max_files && !has_pieces)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"--switch-max-files needs --switch-output or --overwrite");
	if (options->history_ns && !options->overwrite)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY, "--history needs --overwrite");
	if (options->rotation.bytes && options->overwrite)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("switch by time or by signal"),
			"with --overwrite a piece does not grow, so it never reaches a size");
	options->history_ns = options->history_ns ?: DEFAULT_HISTORY_NS;
	return NULL;
}
