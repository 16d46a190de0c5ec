/* The option tables of the commands that read recordings. */
#include "cmd/profile_options.h"

#include <inttypes.h>

#include "base/pages.h"
#include "base/parallel.h"
#include "cmd/progress_bar.h"
#include "cmd/table_options.h"
#include "perfdata/recording.h"
#include "profile/account.h"
#include "spans/off_cpu.h"
#include "spans/parallelism.h"
#include "symbols/names/shown.h"
#include "sys/proc.h"

#define AT(member) offsetof(struct profile_args, member)

struct pc_error *option_times(const struct option_use *use, void *field)
{
	PC_TRY(option_own_vec(use, field));
	return time_ranges_parse(use->text, field);
}

/* The kernel keeps only the start of a program's name, so that start matches too. */
struct pc_error *option_comms(const struct option_use *use, void *field)
{
	struct string_vec *comms = field;
	size_t first = comms->count;
	PC_TRY(option_names(use, comms));
	for (size_t i = first, typed = comms->count; i < typed; i++) {
		if (strlen(comms->items[i]) <= PROC_COMM_KEPT)
			continue;
		const char *start =
			arena_text(&use->memory->arena, comms->items[i], PROC_COMM_KEPT);
		PC_TRY_ALLOC(start && vec_push(comms, start));
	}
	return NULL;
}

/* A mangled name matches its function, whether that is shown mangled or not. */
static struct pc_error *option_symbols(const struct option_use *use, void *field)
{
	struct string_vec *symbols = field;
	size_t first = symbols->count;
	PC_TRY(option_names(use, symbols));
	for (size_t i = first, typed = symbols->count; i < typed; i++) {
		const char *shown = shown_name_of_typed(symbols->items[i], &use->memory->arena);
		PC_TRY_ALLOC(shown == symbols->items[i] || vec_push(symbols, shown));
	}
	return NULL;
}

struct pc_error *option_parallelism(const struct option_use *use, void *field)
{
	struct cpuset *levels = arena_alloc(&use->memory->arena, 1, sizeof(*levels));
	PC_TRY_ALLOC(levels);
	if (pc_failed(cpuset_parse(use->text, levels)) || cpuset_is_empty(levels) ||
		cpuset_has(levels, 0))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("give a list such as 1 or 2-4,8"),
			"'%s' is not a list of numbers of threads from 1 to %d", use->text,
			CPUSET_LIMIT - 1);
	*(const struct cpuset **)field = levels;
	return NULL;
}

const struct option_spec profile_input_options[] = {
	{ .name = "input",
		.letter = 'i',
		.arg = "FILE",
		.parse = option_strings,
		.offset = AT(inputs),
		.complete = COMPLETE_FILE,
		.help = "read this recording; - is standard input (default: perf.data)",
		.manual = "report and export take several, and read them as one profile." },
	{ .name = "force",
		.letter = 'f',
		.parse = option_flag,
		.offset = AT(input.force),
		.help = "read a recording that belongs to another user" },
	{ .name = "jobs",
		.letter = 'j',
		.arg = "N",
		.parse = option_unsigned,
		.offset = AT(jobs),
		.least = 1,
		.most = PARALLEL_JOBS_LIMIT,
		.help = "use this many threads (default: one for each CPU)",
		.manual = "The output is the same for any number." },
	{ 0 },
};

const struct option_spec profile_name_options[] = {
	{ .name = "symfs",
		.arg = "DIR",
		.parse = option_string,
		.offset = AT(input.symfs),
		.complete = COMPLETE_FOLDER,
		.help = "look for binaries under this folder" },
	{ .name = "vmlinux",
		.letter = 'k',
		.arg = "FILE",
		.parse = option_string,
		.offset = AT(input.vmlinux),
		.complete = COMPLETE_FILE,
		.help = "take the kernel's symbols from this image" },
	{ .name = "kallsyms",
		.arg = "FILE",
		.parse = option_string,
		.offset = AT(input.kallsyms),
		.complete = COMPLETE_FILE,
		.help = "take the kernel's symbols from this copy of /proc/kallsyms" },
	{ .name = "no-demangle",
		.parse = option_flag,
		.offset = AT(input.no_demangle),
		.help = "show names as the linker has them" },
	{ .name = "inline",
		.parse = option_tristate,
		.offset = AT(inlines),
		.help = "show inlined functions, from debug information" },
	{ .name = "max-stack",
		.arg = "N",
		.parse = option_unsigned,
		.offset = AT(max_stack),
		.least = 1,
		.help = "keep only the innermost N frames of each call chain" },
	{ .name = "no-itrace",
		.parse = option_no_effect,
		.help = "do not decode hardware traces (they never are)" },
	{ 0 },
};

/* clang-format off */
#define FILTER_OPTIONS(comms_letter, cpu_letter) \
	{ .name = "comms", \
		.letter = comms_letter, \
		.arg = "NAMES", \
		.parse = option_comms, \
		.offset = AT(filter.comms), \
		.help = "only threads with these names" }, \
	{ .name = "pid", \
		.arg = "IDS", \
		.parse = option_id_list, \
		.offset = AT(filter.pids), \
		.complete = COMPLETE_PID, \
		.help = "only these processes" }, \
	{ .name = "tid", \
		.arg = "IDS", \
		.parse = option_id_list, \
		.offset = AT(filter.tids), \
		.complete = COMPLETE_PID, \
		.help = "only these threads" }, \
	{ .name = "dsos", \
		.letter = 'd', \
		.arg = "NAMES", \
		.parse = option_names, \
		.offset = AT(filter.dsos), \
		.help = "only code in these objects" }, \
	{ .name = "symbols", \
		.letter = 'S', \
		.arg = "NAMES", \
		.parse = option_symbols, \
		.offset = AT(filter.symbols), \
		.help = "only these functions", \
		.manual = "A name without parameters stands for all its overloads. Here and in --comms and --dsos, file://PATH stands for the lines of that file." }, \
	{ .name = "cpu", \
		.letter = cpu_letter, \
		.arg = "CPUS", \
		.parse = option_cpus, \
		.offset = AT(filter.cpus), \
		.help = "only samples from these CPUs, such as 0,2-3" }, \
	{ .name = "time", \
		.arg = "RANGES", \
		.parse = option_times, \
		.offset = AT(filter.times), \
		.help = "only samples in START,STOP (seconds), or in 0%-10% or 10%/2 of the run" }
/* clang-format on */

const struct option_spec profile_filter_options[] = { FILTER_OPTIONS('c', 'C'), { 0 } };
const struct option_spec profile_diff_filter_options[] = { FILTER_OPTIONS('C', 0), { 0 } };

static struct input_options input_options_of(
	struct invocation *call, const struct profile_args *args)
{
	struct input_options options = args->input;
	options.notes = call->notes;
	options.pool = profile_args_pool(call, args);
	return options;
}

struct pc_error *profile_args_open(
	struct invocation *call, const struct profile_args *args, struct input **ret)
{
	if (args->inputs.count > 1)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("give -i once"),
			"this reads one recording at a time");
	PC_DEINIT(progress_bar) struct progress_bar bar = { 0 };
	struct input_options options = input_options_of(call, args);
	options.progress = call->quiet ? NULL : progress_bar_start(&bar);
	return input_open(args->inputs.count ? args->inputs.items[0] : recording_default_path(),
		&options, ret);
}

struct pc_error *profile_args_load(struct invocation *call, const struct profile_args *args,
	struct profile_request request, struct profile **ret)
{
	if (args->inlines == TRISTATE_ON)
		request.detail |= PROFILE_INLINES;
	if (args->inlines == TRISTATE_OFF)
		request.detail &= ~(unsigned)PROFILE_INLINES;
	request.max_stack = args->max_stack ?: request.max_stack;
	request.pool = profile_args_pool(call, args);
	request.filter = request.filter ?: &args->filter;
	request.read_waits = off_cpu_read;
	request.read_parallelism = parallelism_read;
	pages_keep_freed();

	PC_DEINIT(progress_bar) struct progress_bar bar = { 0 };
	request.progress = call->quiet ? NULL : progress_bar_start(&bar);
	struct input_options options = input_options_of(call, args);
	options.progress = request.progress;
	const char *fallback = args->inputs.count ? NULL : recording_default_path();
	PC_SCOPED(pc_error)
	struct pc_error *error = profile_load(fallback ? &fallback : args->inputs.items,
		fallback ? 1 : args->inputs.count, &options, &request, ret);
	/* A mistyped key is still a fault of the command line. */
	if (error && request.fields.keys.count && fallback && strcmp(fallback, "-") != 0 &&
		access(fallback, F_OK) < 0)
		return sort_key_refuse_as_field(request.fields.keys.names[0], error->message);
	return PC_MOVE(error);
}

struct pc_error *profile_note_faults(struct invocation *call, const struct profile *profile)
{
	PC_DEINIT(account) struct account account = { 0 };
	PC_TRY(account_take(profile, call->pool, &account));
	if (account.lost)
		notes_add(call->notes, NOTE_INFO,
			"%" PRIu64 " samples (%.1f%%) were lost while recording", account.lost,
			percent_of(account.lost, account.lost + account.samples));
	name_losses_note(account.names, call->notes);
	const struct unnamed_object *worst = account.unnamed.items;
	if (account.unnamed.count && worst->samples > account.samples / 100)
		notes_add(call->notes, NOTE_INFO, "no names for %s (%.1f%%): %s",
			worst->object->name, percent_of(worst->samples, account.samples),
			worst->object->why_unnamed);
	return NULL;
}
