/* Chooses a format, loads what it needs, and writes it. */
#include "cmd/export_run.h"

#include <ctype.h>
#include <libgen.h>
#include <strings.h>

#include "base/file.h"
#include "export/export.h"
#include "export/perf.h"
#include "perfdata/recording.h"
#include "profile/latency.h"
#include "view/report/measures.h"

#define AT(member) offsetof(struct export_args, member)

const struct option_spec export_common_options[] = {
	{ .name = "output",
		.letter = 'o',
		.arg = "FILE",
		.parse = option_string,
		.offset = AT(output),
		.complete = COMPLETE_FILE,
		.help = "write to this file; - is standard output" },
	{ .name = "event",
		.letter = 'e',
		.arg = "NAME",
		.parse = option_string,
		.offset = AT(event),
		.help = "only this event",
		.manual =
			"Without it, folded and svg take the first event, and the others take all." },
	{ .name = "title",
		.arg = "TEXT",
		.parse = option_string,
		.offset = AT(title),
		.help = "the heading of a flame graph (default: the recorded command)" },
	{ .name = "no-heat-map",
		.parse = option_flag,
		.offset = AT(no_heat_map),
		.help = "leave CPUs and time out of the page, which makes it smaller" },
	{ .name = "by-samples",
		.parse = option_flag,
		.offset = AT(by_samples),
		.help = "for folded and svg: count samples, not their periods" },
	{ .name = "latency",
		.yields = true,
		.parse = option_flag,
		.offset = AT(by_latency),
		.help = "weigh samples by elapsed time, after record --latency" },
	PARALLELISM_OPTION(AT(profile.filter)),
	{ .name = "quiet",
		.letter = 'q',
		.parse = option_flag,
		.offset = AT(quiet),
		.help = "print only warnings and errors" },
	{ 0 },
};

static const struct format {
	const char *suffix;
	const char *default_path;
	export_fn *write;
	bool one_event, binary;
} formats[] = {
	[EXPORT_FLAMEGRAPH] = { ".html", "flame.html", export_flame_page },
	[EXPORT_SVG] = { ".svg", "flame.svg", export_flame_svg, .one_event = true },
	[EXPORT_PERF] = { ".data", "merged.data", .binary = true },
	[EXPORT_PPROF] = { ".pb.gz", "profile.pb.gz", export_pprof, .binary = true },
	[EXPORT_FOLDED] = { ".folded", "-", export_folded, .one_event = true },
	[EXPORT_FIREFOX] = { ".json", "profile.json", export_firefox },
	[EXPORT_CSV] = { ".csv", "-", export_csv },
	[EXPORT_JSONL] = { ".jsonl", "-", export_jsonl },
};

static bool has_ending(const char *path, const char *ending)
{
	size_t length = strlen(path);
	return length >= strlen(ending) && strcasecmp(path + length - strlen(ending), ending) == 0;
}

/** The format that a name suggests, or EXPORT_UNCHOSEN. path may be NULL. */
static enum export_format format_of_name(const char *path)
{
	for (size_t at = 0; path && at < PC_COUNT(formats); at++)
		if (has_ending(path, formats[at].suffix))
			return (enum export_format)at;
	return path && has_ending(path, ".pprof") ? EXPORT_PPROF : EXPORT_UNCHOSEN;
}

static void warn_of_misleading_name(
	const char *path, enum export_format format, const struct notes *notes)
{
	enum export_format named = format_of_name(path);
	if (named == EXPORT_UNCHOSEN ? has_ending(path, ".gz") && format != EXPORT_PPROF :
				       named != format)
		notes_add(notes, NOTE_WARNING,
			"%s is not what its name suggests: this format's names end in %s", path,
			formats[format].suffix);
}

static struct pc_error *choose_format(const struct export_args *args, enum export_format *ret)
{
	enum export_format named = format_of_name(args->output);
	bool is_still = args->format == EXPORT_FLAMEGRAPH && named == EXPORT_SVG;
	*ret = args->format == EXPORT_UNCHOSEN || is_still ? named : args->format;
	if (*ret == EXPORT_UNCHOSEN)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("add --format " EXPORT_FORMAT_NAMES),
			"no format was chosen");
	return NULL;
}

static struct pc_error *check_options(const struct export_args *args, enum export_format format)
{
	bool is_table = format == EXPORT_CSV || format == EXPORT_JSONL;
	bool has_parallelism = args->by_latency || args->profile.filter.parallelism;
	const struct option_rule rules[] = {
		{ args->fields.weight && has_parallelism,
			"--latency and --parallelism are of time, so they do not go with --weight" },
		{ args->by_samples && (args->fields.weight || args->by_latency),
			"--by-samples goes with neither --weight nor --latency" },
		{ format == EXPORT_PERF && (args->fields.weight || has_parallelism),
			"the perf format keeps samples as they were recorded, so it takes none of "
			"--weight, --latency and --parallelism" },
		{ args->interval_ns && !is_table, "--interval is for csv and jsonl" },
		{ args->per_cpu && !is_table, "--per-cpu is for csv and jsonl" },
		{ args->lines && format != EXPORT_PPROF, "--lines is for pprof" },
		{ args->by_samples && !formats[format].one_event,
			"--by-samples is for folded and svg" },
		{ format == EXPORT_PERF &&
				(args->profile.max_stack || args->profile.inlines == TRISTATE_ON),
			"the perf format keeps stacks as they were recorded, so it takes neither "
			"--max-stack nor --inline" },
	};
	return options_check(rules, PC_COUNT(rules));
}

static struct pc_error *check_not_input(const char *path, const struct input *input)
{
	if (strcmp(path, "-") == 0)
		return NULL;
	if (file_paths_are_same(path, input->path))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("name another file with -o"),
			"%s is the recording itself", path);
	PC_AUTO_FREE char *target = realpath(path, NULL);
	if (target && file_paths_are_same(dirname(target), input->path))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("name a file outside its folder"),
			"%s is part of the recording %s", path, input->path);
	return NULL;
}

/** Refuses a name that promises a picture of a kind that nothing here draws. */
static struct pc_error *check_drawable(const char *path)
{
	static const char *const suffixes[] = { ".png", ".jpg", ".jpeg", ".gif", ".pdf" };
	for (size_t at = 0; at < PC_COUNT(suffixes); at++)
		if (has_ending(path, suffixes[at]))
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY(
					"end the name in .svg for a picture, or in .html for a page"),
				"percore writes no %s files", suffixes[at]);
	return NULL;
}

static struct pc_error *write_perf(
	struct invocation *call, const struct export_args *args, const char *path)
{
	PC_SCOPED(input) struct input *input = NULL;
	PC_DEINIT(outfile) struct outfile output = OUTFILE_INIT;
	PC_TRY(profile_args_open(call, &args->profile, &input));
	PC_TRY(check_not_input(path, input));
	PC_TRY(outfile_open(&output, path, 0600)); /* as private as the recording */
	PC_TRY(export_perf(input, &args->profile.filter, args->event, call->notes, &output));
	return outfile_finish(&output);
}

static struct pc_error *write_profile(
	const struct export_job *job, export_fn *write, const char *path)
{
	PC_DEINIT(outfile) struct outfile output = OUTFILE_INIT;
	vec_for_each (input, &job->profile->inputs)
		PC_TRY(check_not_input(path, *input));
	PC_TRY(outfile_open(&output, path, 0666));
	PC_TRY(write(job, &output));
	return outfile_finish(&output);
}

static struct profile_request request_for(const struct export_args *args, enum export_format format)
{
	bool has_heat_map = format == EXPORT_FLAMEGRAPH && !args->no_heat_map;
	return (struct profile_request){
		.detail = PROFILE_STACKS | (has_heat_map || args->per_cpu ? PROFILE_CPUS : 0) |
			(args->lines ? PROFILE_LINES : 0) |
			(args->by_latency || args->profile.filter.parallelism ?
					PROFILE_PARALLELISM :
					0),
		.time_bucket_ns = format == EXPORT_FIREFOX ? 1 : args->interval_ns,
		.time_buckets = has_heat_map ? EXPORT_PAGE_COLUMNS : 0,
		/* A row names its event, so there the parts can be told apart or added up. */
		.joins_parts = format != EXPORT_CSV && format != EXPORT_JSONL,
		.chosen_event = args->event,
	};
}

static void tell_what_is_missing(
	const struct export_job *job, bool was_chosen, const struct notes *notes)
{
	const struct profile_event *shown = &job->profile->events.items[job->event];
	if (!shown->total.samples)
		notes_add(notes, NOTE_WARNING, "there are no samples of %s%s", shown->name,
			job->profile->filtered ? " that pass the filters" : "");
	else if (!shown->has_chains)
		notes_add(notes, NOTE_INFO,
			"the recording has no call chains: add -g to percore record");
	vec_for_each (event, &job->profile->events)
		if (!was_chosen && !job->all_events && event != shown && event->total.samples)
			notes_add(notes, NOTE_INFO, "this holds only %s; -e %s gives that event",
				shown->name, event->name);
}

/** What a report would have in its head. */
static struct pc_error *tell_of_measures(const struct profile *profile, const struct notes *notes)
{
	PC_DEINIT(buf) struct buf lines = { 0 };
	measures_put_notes(profile, "", &lines);
	buf_string(&lines);
	for (char *rest = lines.bytes; rest && *rest;) {
		char *line = strsep(&rest, "\n");
		*line = (char)tolower(*line);
		notes_add(notes, NOTE_INFO, "%s", line);
	}
	return buf_check(&lines);
}

static struct pc_error *load_and_write(struct invocation *call, const struct export_args *args,
	enum export_format format, const char *path)
{
	PC_SCOPED(profile) struct profile *profile = NULL;
	PC_DEINIT(joined_profile) struct joined_profile weighed = { 0 };
	struct profile_request request = request_for(args, format);
	field_args_request(&args->fields, NULL, call->notes, &request);
	PC_TRY(profile_args_load(call, &args->profile, request, &profile));
	if (args->by_latency)
		PC_TRY(profile_weigh_by_latency(profile, &weighed));
	struct export_job job = { args->by_latency ? &weighed.profile : profile,
		.all_events = !args->event && !formats[format].one_event,
		.by_samples = args->by_samples, .title = args->title,
		.pool = profile_args_pool(call, &args->profile) };
	PC_TRY(profile_find_event(profile, args->event, &job.event));
	tell_what_is_missing(&job, args->event != NULL, call->notes);
	PC_TRY(profile_note_faults(call, profile));
	PC_TRY(tell_of_measures(profile, call->notes));
	return write_profile(&job, formats[format].write, path);
}

struct pc_error *export_run(struct invocation *call, const struct export_args *args)
{
	enum export_format format;
	call->quiet = args->quiet;
	if (args->output)
		PC_TRY(check_drawable(args->output));
	PC_TRY(choose_format(args, &format));
	PC_TRY(check_options(args, format));
	const char *path = args->output ?: formats[format].default_path;
	bool to_stdout = strcmp(path, "-") == 0;
	if (to_stdout && formats[format].binary && isatty(STDOUT_FILENO))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("name a file with -o, or use a pipe"),
			"this format is not text, and the output is a terminal");
	PC_TRY(format == EXPORT_PERF ? write_perf(call, args, path) :
				       load_and_write(call, args, format, path));
	warn_of_misleading_name(path, format, call->notes);
	if (!to_stdout)
		notes_add(call->notes, NOTE_INFO, "wrote %s", path);
	return NULL;
}

struct pc_error *export_comparison(const struct profile *before, uint32_t before_event,
	const struct profile *after, uint32_t after_event, const char *path)
{
	const struct export_job job = { after, after_event, .baseline = before,
		.baseline_event = before_event };
	PC_TRY(check_drawable(path));
	vec_for_each (input, &before->inputs)
		PC_TRY(check_not_input(path, *input));
	return write_profile(
		&job, has_ending(path, ".svg") ? export_flame_svg : export_flame_page, path);
}
