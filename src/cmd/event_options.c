/* Gathers -e, --filter and -G in order, and makes a list of events from them. */
#include "cmd/event_options.h"

#include "base/text.h"

static struct pc_error *add_word(const struct option_use *use, void *field, struct event_word word)
{
	struct event_options *options = field;
	PC_TRY(option_own_vec(use, &options->words));
	PC_TRY_ALLOC(vec_push(&options->words, word));
	return NULL;
}

static struct pc_error *add_events(const struct option_use *use, void *field)
{
	return add_word(use, field, (struct event_word){ EVENT_WORD_EVENTS, use->text });
}

static struct pc_error *add_filter(const struct option_use *use, void *field)
{
	return add_word(use, field, (struct event_word){ EVENT_WORD_FILTER, use->text });
}

static struct pc_error *add_cgroups(const struct option_use *use, void *field)
{
	return add_word(use, field, (struct event_word){ EVENT_WORD_CGROUPS, use->text });
}

const struct option_spec event_option_specs[] = {
	{ .name = "event",
		.letter = 'e',
		.arg = "EVENTS",
		.parse = add_events,
		.complete = COMPLETE_EVENT,
		.help = "events, with commas between; see 'percore list'",
		.manual =
			"An event is a name such as cycles:u, a raw code such as r1a8, "
			"PMU/TERM=VALUE/, a tracepoint such as sched:sched_switch, or a breakpoint "
			"such as mem:0x1000:w. Events between braces are counted together. A probe is "
			"uprobe:PATH:FUNCTION, uretprobe:PATH:FUNCTION, kprobe:FUNCTION, "
			"kretprobe:FUNCTION or usdt:PATH:PROVIDER:NAME, and needs root." },
	{ .name = "filter",
		.arg = "EXPRESSION",
		.parse = add_filter,
		.help = "keep only the matching hits of the tracepoints in the -e before it" },
	{ .name = "cgroup",
		.letter = 'G',
		.arg = "NAMES",
		.parse = add_cgroups,
		.help = "watch only this cgroup, or one cgroup for each event" },
	{ .name = "all-user",
		.parse = option_flag,
		.offset = offsetof(struct event_options, all_user),
		.help = "restrict every event to user space" },
	{ .name = "all-kernel",
		.parse = option_flag,
		.offset = offsetof(struct event_options, all_kernel),
		.help = "restrict every event to the kernel" },
	{ 0 },
};

bool event_options_name_events(const struct event_options *options)
{
	vec_for_each (word, &options->words)
		if (word->kind == EVENT_WORD_EVENTS)
			return true;
	return false;
}

/* Of the PMUs beside the cores' own, only AMD's IBS watches instructions. */
static bool tells_modes_apart(const struct event_spec *spec)
{
	if (spec->kind == EVENT_OTHER_PMU)
		return text_starts_with(spec->pmu ?: "", "ibs_");
	return spec->kind != EVENT_UNCORE;
}

static struct pc_error *restrict_all(const struct event_options *options, struct event_list *list)
{
	if (options->all_user && options->all_kernel)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("give one of them, or neither"),
			"--all-user and --all-kernel exclude each other");
	if (!options->all_user && !options->all_kernel)
		return NULL;
	vec_for_each (spec, list) {
		if (!tells_modes_apart(spec))
			continue;
		if (options->all_user ?
				spec->attr.exclude_user :
				spec->attr.exclude_kernel && (spec->given & EVENT_GIVEN_PRIVILEGE))
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("leave out the option, or the event's modifier"),
				"--all-%s contradicts the event %s",
				options->all_user ? "user" : "kernel", spec->name);
		spec->attr.exclude_kernel = options->all_user;
		spec->attr.exclude_user = options->all_kernel;
		spec->attr.exclude_hv = 1;
		spec->given |= EVENT_GIVEN_PRIVILEGE;
	}
	return NULL;
}

/* The kernel would let such a probe count nothing, or count it all the same. */
static struct pc_error *check_modes_of_probes(const struct event_list *list)
{
	vec_for_each (spec, list) {
		bool in_kernel = event_is_kernel_probe(spec);
		if (spec->kind == EVENT_PROBE &&
			(in_kernel ? spec->attr.exclude_kernel : spec->attr.exclude_user))
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("leave out the modifier, or --all-user and --all-kernel"),
				"%s is hit only in %s, which is left out", spec->name,
				in_kernel ? "the kernel" : "user space");
	}
	return NULL;
}

struct pc_error *event_options_build(const struct event_options *options, const char *sys_root,
	const char *defaults, const char *more, struct event_list *list)
{
	if (defaults && !event_options_name_events(options))
		PC_TRY(event_list_parse(list, sys_root, defaults));
	const char *early_cgroups = NULL;
	vec_for_each (word, &options->words) {
		if (word->kind == EVENT_WORD_EVENTS)
			PC_TRY(event_list_parse(list, sys_root, word->text));
		else if (word->kind == EVENT_WORD_FILTER)
			PC_TRY(event_list_filter(list, word->text));
		else if (list->count)
			PC_TRY(event_list_set_cgroups(list, word->text));
		else if (early_cgroups)
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("put each -G after the -e that it is for"),
				"there are two -G before any event");
		else
			early_cgroups = word->text;
	}
	/* Events that options imply are in the cgroup of the last one that was typed. */
	size_t typed = list->count;
	if (more)
		PC_TRY(event_list_parse(list, sys_root, more));
	for (size_t i = typed; typed && i < list->count; i++)
		list->items[i].cgroup = list->items[typed - 1].cgroup;
	if (early_cgroups)
		PC_TRY(event_list_set_cgroups(list, early_cgroups));
	PC_TRY(restrict_all(options, list));
	return check_modes_of_probes(list) ?: event_list_regroup(list, sys_root);
}
