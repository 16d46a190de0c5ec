/* percore list: the events that this machine has, and what this user can do with each. */
#include <fnmatch.h>

#include "cmd/command.h"
#include "cmd/pager.h"
#include "sys/event/resolve.h"
#include "sys/event/tracepoint.h"
#include "sys/machine.h"
#include "view/event_table.h"

struct list_args {
	bool json, names, details, all, no_descriptions;
};

struct listing {
	const struct list_args *args;
	struct event_source source;
	struct event_list parsed;
	struct string_vec patterns;
	unsigned sections; /* a bit for each that was named */
	struct event_table table;
	size_t hidden;
	bool knows_tracepoints;
	enum event_access tracepoint_access;
};

static void listing_deinit(struct listing *listing)
{
	event_source_deinit(&listing->source);
	event_list_deinit(&listing->parsed);
	vec_deinit(&listing->patterns);
}

static bool matches(const char *pattern, const char *name)
{
	if (!name)
		return false;
	return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0 :
					 strcasestr(name, pattern) != NULL;
}

static bool is_wanted(const struct listing *listing, const struct catalog_entry *entry)
{
	vec_for_each (pattern, &listing->patterns)
		if (matches(*pattern, entry->name) || matches(*pattern, entry->alias))
			return true;
	return !listing->patterns.count;
}

/* An event that waits for a value cannot be tried, and gets the benefit of the doubt. */
static void examine(struct listing *listing, struct event_row *row)
{
	/* Closing a tracepoint takes tens of milliseconds, so the first stands for all. */
	bool tracepoint = row->entry->section == CATALOG_TRACEPOINT;
	bool known = tracepoint && listing->knows_tracepoints;
	row->access = tracepoint ? listing->tracepoint_access : ACCESS_UNSUPPORTED;
	if (known && !listing->args->details)
		return;
	listing->parsed.count = 0;
	if (pc_failed(
		    event_list_parse_from(&listing->parsed, &listing->source, row->entry->name))) {
		if (row->entry->terms && strstr(row->entry->terms, "=?"))
			row->access = ACCESS_FULL;
		else
			row->access = tracepoint ? ACCESS_DENIED : ACCESS_UNSUPPORTED;
		return;
	}
	row->spec = listing->parsed.items;
	if (known)
		return;
	vec_for_each (spec, &listing->parsed) {
		enum event_access access = event_access_probe(spec);
		row->access = PC_MAX(row->access, access);
	}
	if (tracepoint) {
		listing->knows_tracepoints = true;
		listing->tracepoint_access = row->access;
	}
}

static struct pc_error *add_entry(void *context, const struct catalog_entry *entry)
{
	struct listing *listing = context;
	if (!is_wanted(listing, entry))
		return NULL;
	struct catalog_entry shown = *entry;
	if (listing->args->no_descriptions)
		shown.description = NULL;
	struct event_row row = { &shown };
	examine(listing, &row);
	/* Some events of a PMU open only in a certain group, so what the kernel lists is kept. */
	if (row.access == ACCESS_UNSUPPORTED && entry->section != CATALOG_PMU &&
		!listing->args->all) {
		listing->hidden++;
		return NULL;
	}
	PC_DEINIT(buf) struct buf format = { 0 };
	if (listing->args->details && row.spec && row.spec->tracepoint &&
		!pc_failed(tracepoint_format(&listing->source, row.spec->tracepoint, &format)))
		row.format = buf_string(&format);
	event_table_add(&listing->table, &row);
	return NULL;
}

static struct pc_error *add_sections(struct listing *listing, const struct notes *notes)
{
	for (enum catalog_section section = 0; section < CATALOG_SECTIONS; section++) {
		if (listing->sections && !(listing->sections >> section & 1))
			continue;
		PC_SCOPED(pc_error)
		struct pc_error *error =
			catalog_visit(&listing->source, section, add_entry, listing);
		if (error && error->code != PC_ERROR_UNSUPPORTED)
			return PC_MOVE(error);
		if (error)
			notes_add(notes, NOTE_INFO, "%s; %s", error->message, error->remedy);
	}
	event_table_finish(&listing->table);
	if (listing->hidden)
		notes_add(notes, NOTE_INFO,
			"%zu events that this machine cannot count are left out; --all shows them",
			listing->hidden);
	else if (!listing->table.count)
		notes_add(notes, NOTE_INFO, "no event matches");
	return NULL;
}

static struct pc_error *run(struct invocation *call, void *parsed)
{
	const struct list_args *args = parsed;
	PC_DEINIT(buf) struct buf out = { 0 };
	PC_DEINIT(listing)
	struct listing listing = {
		.args = args,
		.source = { SYS_ROOTS_HOST.sys, call->arena },
		.table = { args->json	    ? EVENT_TABLE_JSON :
				args->names ? EVENT_TABLE_NAMES :
					      EVENT_TABLE_TEXT,
			args->details, { .out = &out } },
	};
	for (char **word = call->operands; *word; word++) {
		enum catalog_section section;
		if (event_table_find_section(*word, &section))
			listing.sections |= 1U << section;
		else
			PC_TRY_ALLOC(vec_push(&listing.patterns, *word));
	}
	call->quiet = args->names;
	PC_TRY(add_sections(&listing, call->notes));
	PC_DEINIT(pager) struct pager pager = { 0 };
	pager_start(&pager);
	return pager_excuse(&pager, command_print(&out));
}

static const struct option_spec options[] = {
	{ .name = "json",
		.letter = 'j',
		.parse = option_flag,
		.offset = offsetof(struct list_args, json),
		.help = "print a JSON array" },
	{ .name = "raw-dump",
		.parse = option_flag,
		.offset = offsetof(struct list_args, names),
		.help = "print only the names" },
	{ .name = "details",
		.parse = option_flag,
		.offset = offsetof(struct list_args, details),
		.help = "also show how each event is encoded, and the fields of tracepoints" },
	{ .name = "all",
		.parse = option_flag,
		.offset = offsetof(struct list_args, all),
		.help = "also show the events that this machine cannot count" },
	{ .name = "desc",
		.letter = 'd',
		.parse = option_opposite_flag,
		.offset = offsetof(struct list_args, no_descriptions),
		.help = "show descriptions, which is the default; --no-desc hides them" },
	{ .name = "long-desc",
		.letter = 'v',
		.parse = option_no_effect,
		.help = "no effect: descriptions are never shortened" },
	{ 0 },
};

static const struct option_group groups[] = { { "Options", options }, { 0 } };

const struct command cmd_list = {
	.name = "list",
	.summary = "show the events that this machine has, and that this user can open",
	.usage = "[OPTIONS] [KIND | PATTERN]...",
	.description =
		"A kind is hw, cache, sw, tool, pmu, vendor or tracepoint. A pattern is a part of a name, "
		"or a whole one with * and ?.\n\n"
		"-e also takes raw codes (r1a8), the terms of a PMU (cpu/event=0xa8,umask=1/) and "
		"breakpoints (mem:0x1000:w).",
	.examples = "percore list\npercore list 'sched:*'\npercore list --details sched_switch\n"
		    "percore list --json hw cache",
	.syntax = { .groups = groups, .absent = "deprecated cputype unit debug o,output" },
	.takes_operands = true,
	.args_size = sizeof(struct list_args),
	.run = run,
};
