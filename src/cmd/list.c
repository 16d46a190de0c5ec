/* percore list: the events that this machine has, and what this user can do with each. */
#include <fnmatch.h>

#include "base/text.h"
#include "capture/probes/search.h"
#include "cmd/command.h"
#include "cmd/pager.h"
#include "symbols/probe/usdt.h"
#include "sys/event/resolve.h"
#include "sys/event/tables/tables.h"
#include "sys/event/tables/update.h"
#include "sys/event/tracepoint.h"
#include "sys/machine.h"
#include "view/metric_list.h"

struct list_args {
	bool json, names, details, all, no_descriptions, long_descriptions, deprecated, update;
	const char *tables, *unit, *core_type;
	struct update_request request;
};

struct listing {
	const struct list_args *args;
	struct event_source source;
	struct event_list parsed;
	struct string_vec patterns;
	struct string_vec files; /* whose USDT sites are wanted: PATH, or PATH:PATTERN */
	unsigned sections;	 /* a bit for each that was named */
	struct metric_list_options metrics;
	struct event_table table;
	size_t hidden;
	bool knows_tracepoints;
	enum event_access tracepoint_access;
	const char *probed_pmu; /* the latest whose access a table's event has shown */
	enum event_access pmu_access;
};

static void listing_deinit(struct listing *listing)
{
	event_source_deinit(&listing->source);
	event_list_deinit(&listing->parsed);
	vec_deinit(&listing->patterns);
	vec_deinit(&listing->files);
}

static bool matches(const char *pattern, const char *name)
{
	if (!name)
		return false;
	return strpbrk(pattern, "*?[") ? fnmatch(pattern, name, FNM_CASEFOLD) == 0 :
					 strcasestr(name, pattern) != NULL;
}

static bool is_on_wanted_pmu(const struct listing *listing, const struct catalog_entry *entry)
{
	const char *unit = listing->args->unit, *type = listing->args->core_type;
	vec_for_each (pmu, &listing->source.pmus) {
		bool is_its = entry->of_cores && !entry->from_table ?
			pmu->core :
			entry->pmu && strcmp(pmu->name, entry->pmu) == 0;
		if (!is_its)
			continue;
		return (!unit || pmu_is_box_of(pmu, unit)) &&
			(!type || !pmu->core || pmu_is_core_type(pmu, type));
	}
	return !unit || (entry->pmu && strcasestr(entry->pmu, unit));
}

static bool is_wanted(const struct listing *listing, const struct catalog_entry *entry)
{
	const struct list_args *args = listing->args;
	if ((entry->deprecated && !args->deprecated) || !is_on_wanted_pmu(listing, entry) ||
		(entry->repeated && args->names && !args->unit && !args->core_type))
		return false;
	vec_for_each (pattern, &listing->patterns)
		if (matches(*pattern, entry->name) || matches(*pattern, entry->alias))
			return true;
	return !listing->patterns.count;
}

/* A table has thousands of events, so the first that opens stands for the rest of its PMU. */
static void examine_table_event(struct listing *listing, struct event_row *row)
{
	const struct catalog_entry *entry = row->entry;
	bool known = entry->pmu && entry->pmu == listing->probed_pmu;
	row->access = known ? listing->pmu_access : ACCESS_UNSUPPORTED;
	if (!entry->pmu || (known && !listing->args->details))
		return;
	PC_DEINIT(buf) struct buf text = { 0 };
	buf_printf(&text, "%s/%s/", entry->pmu, entry->name);
	listing->parsed.count = 0;
	if (pc_failed(
		    event_list_parse_from(&listing->parsed, &listing->source, buf_string(&text)))) {
		row->access = ACCESS_UNSUPPORTED;
		return;
	}
	row->spec = listing->parsed.items;
	if (known)
		return;
	row->access = listing->pmu_access = event_access_probe(row->spec);
	listing->probed_pmu = row->access == ACCESS_UNSUPPORTED ? NULL : entry->pmu;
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
	if (listing->args->long_descriptions && entry->long_description)
		shown.description = entry->long_description;
	if (listing->args->no_descriptions)
		shown.description = NULL;
	struct event_row row = { &shown };
	if (entry->from_table)
		examine_table_event(listing, &row);
	else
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

/* The sites of one name are one event, which is described by the first. */
static struct pc_error *add_sites(struct listing *listing, const char *path, const char *pattern,
	const struct probe_file *file)
{
	struct arena *arena = listing->source.arena;
	PC_DEINIT(vec) struct usdt_sites sites = { 0 };
	PC_TRY(usdt_sites_read(file, &sites));
	PC_SCOPED(pc_error)
	struct pc_error *refusal = probe_check_access(listing->source.sys_root, PROBE_FAMILY_USDT);
	enum event_access access = !refusal ? ACCESS_FULL :
		refusal->os_errno	    ? ACCESS_DENIED :
					      ACCESS_UNSUPPORTED;
	for (size_t at = 0, count; at < sites.count; at += count) {
		const struct usdt_site *site = &sites.items[at];
		for (count = 1; at + count < sites.count && !strcmp(site->name, site[count].name) &&
			!strcmp(site->provider, site[count].provider);)
			count++;
		const char *own = arena_printf(arena, "%s:%s", site->provider, site->name);
		PC_TRY_ALLOC(own);
		PC_DEINIT(buf) struct buf text = { 0 };
		if (count > 1)
			buf_printf(&text, "[%zu sites] ", count);
		buf_printf(&text, "%s%s", site->semaphore_offset ? "[semaphore] " : "",
			site->arguments);
		const struct catalog_entry entry = { CATALOG_USDT,
			arena_printf(arena, "usdt:%s:%s", path, own),
			.description = listing->args->no_descriptions ? NULL : buf_string(&text) };
		PC_TRY_ALLOC(entry.name);
		if ((matches(pattern, own) || matches(pattern, site->name)) &&
			is_wanted(listing, &entry))
			event_table_add(&listing->table, &(struct event_row){ &entry, access });
	}
	return NULL;
}

static struct pc_error *add_file(struct listing *listing, const char *word)
{
	const struct sys_roots roots = SYS_ROOTS_HOST;
	const struct capture_target nothing = { 0 };
	PC_DEINIT(probe_search) struct probe_search search = PROBE_SEARCH(&roots, &nothing, NULL);
	PC_DEINIT(vec) struct searched_files files = { 0 };
	size_t length = strcspn(word, ":");
	const char *path = arena_text(listing->source.arena, word, length);
	PC_TRY_ALLOC(path);
	PC_TRY(probe_search_path(&search, path, &files));
	return add_sites(
		listing, path, word + length + (word[length] == ':'), files.items[0]->file);
}

/* A file is named as usdt:PATH, by a path alone, or by any word after "usdt". */
static struct pc_error *take_word(struct listing *listing, const char *word)
{
	enum catalog_section section;
	struct stat status;
	bool has_prefix = strncasecmp(word, "usdt:", strlen("usdt:")) == 0;
	if (event_table_find_section(word, &section)) {
		listing->sections |= 1U << section;
	} else if (has_prefix || (listing->sections >> CATALOG_USDT & 1 && !listing->files.count) ||
		(strchr(word, '/') && stat(word, &status) == 0 && S_ISREG(status.st_mode))) {
		listing->sections |= 1U << CATALOG_USDT;
		PC_TRY_ALLOC(vec_push(&listing->files, word + (has_prefix ? strlen("usdt:") : 0)));
	} else if (!metric_list_take_word(word, &listing->metrics)) {
		PC_TRY_ALLOC(vec_push(&listing->patterns, word));
	}
	return NULL;
}

static bool wants_metric(void *listing, const char *name, const struct pmu *pmu)
{
	return is_wanted(
		listing, &(struct catalog_entry){ .name = name, .pmu = pmu ? pmu->name : NULL });
}

static struct pc_error *add_sections(struct listing *listing, const struct notes *notes)
{
	bool has_metrics = listing->metrics.metrics || listing->metrics.groups;
	for (enum catalog_section section = 0; section < CATALOG_SECTIONS; section++) {
		if ((listing->sections || has_metrics) && !(listing->sections >> section & 1))
			continue;
		PC_SCOPED(pc_error)
		struct pc_error *error =
			catalog_visit(&listing->source, section, add_entry, listing);
		if (error && error->code != PC_ERROR_UNSUPPORTED)
			return PC_MOVE(error);
		if (error)
			notes_add(notes, NOTE_INFO, "%s; %s", error->message, error->remedy);
	}
	vec_for_each (file, &listing->files)
		PC_TRY(add_file(listing, *file));
	size_t hidden_metrics = 0;
	if (has_metrics)
		PC_TRY(metric_list_put(
			&listing->table, &listing->source, &listing->metrics, &hidden_metrics));
	if (hidden_metrics)
		notes_add(notes, NOTE_INFO,
			"%zu metric%s that cannot be computed here %s left out; --all says why",
			hidden_metrics, hidden_metrics == 1 ? "" : "s",
			hidden_metrics == 1 ? "is" : "are");
	event_table_finish(&listing->table);
	if (listing->hidden == 1)
		notes_add(notes, NOTE_INFO,
			"1 event that this machine cannot count is left out; --all shows it");
	else if (listing->hidden)
		notes_add(notes, NOTE_INFO,
			"%zu events that this machine cannot count are left out; --all shows them",
			listing->hidden);
	else if (!listing->table.count && !hidden_metrics)
		notes_add(notes, NOTE_INFO, "no %s matches",
			has_metrics		     ? "metric" :
				listing->files.count ? "USDT site" :
						       "event");
	bool has_vendor = !listing->sections || listing->sections >> CATALOG_VENDOR & 1;
	const char *advice = has_vendor ? tables_advice(&listing->source) : NULL;
	if (advice && listing->source.core_count)
		notes_add(notes, NOTE_INFO, "%s", advice);
	return NULL;
}

static struct pc_error *check_options(struct listing *listing, bool has_operands)
{
	const struct list_args *args = listing->args;
	bool has_core_type = false;
	PC_TRY(source_load_pmus(&listing->source));
	vec_for_each (pmu, &listing->source.pmus)
		has_core_type |= args->core_type && pmu_is_core_type(pmu, args->core_type);
	const struct option_rule rules[] = {
		{ !args->update && (args->request.cpu || args->request.mirror),
			"--cpu and --mirror say what --update downloads", "add --update" },
		{ args->update &&
				(has_operands || args->json || args->names || args->unit ||
					args->core_type),
			"--update lists no events", "run 'percore list' after it" },
		{ args->tables && !*args->tables, "--tables needs the name of a folder" },
		{ args->core_type && !has_core_type, "--cputype names no core type of this machine",
			"give a core's PMU, such as core or atom; 'percore list pmu' shows them" },
	};
	return options_check(rules, PC_COUNT(rules));
}

static struct pc_error *run(struct invocation *call, void *parsed)
{
	const struct list_args *args = parsed;
	PC_DEINIT(buf) struct buf out = { 0 };
	PC_DEINIT(listing)
	struct listing listing = {
		.args = args,
		.source = { SYS_ROOTS_HOST.sys, call->arena, .tables_folder = args->tables },
		.metrics = { .all = args->all,
			.no_descriptions = args->no_descriptions,
			.wants = wants_metric,
			.context = &listing },
		.table = { args->json	    ? EVENT_TABLE_JSON :
				args->names ? EVENT_TABLE_NAMES :
					      EVENT_TABLE_TEXT,
			args->details, { .out = &out } },
	};
	PC_TRY(check_options(&listing, *call->operands));
	if (args->update)
		return tables_update(&listing.source, &args->request, call->notes, &out) ?:
			command_print(&out);
	for (char **word = call->operands; *word; word++)
		PC_TRY(take_word(&listing, *word));
	if (listing.sections >> CATALOG_USDT & 1 && !listing.files.count)
		notes_add(call->notes, NOTE_INFO,
			"USDT sites belong to a program or a library: write percore list usdt:PATH");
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
		.parse = option_flag,
		.offset = offsetof(struct list_args, long_descriptions),
		.help = "show the vendor's longer descriptions" },
	{ .name = "deprecated",
		.parse = option_flag,
		.offset = offsetof(struct list_args, deprecated),
		.help = "also show the events that the vendor has deprecated" },
	{ .name = "unit",
		.arg = "PMU",
		.parse = option_string,
		.offset = offsetof(struct list_args, unit),
		.help = "show only the events of this PMU, or family of boxes" },
	{ .name = "cputype",
		.arg = "TYPE",
		.parse = option_string,
		.offset = offsetof(struct list_args, core_type),
		.help = "leave out the events of other core types than this, such as core or atom" },
	{ 0 },
};

static const struct option_spec table_options[] = {
	{ .name = "update",
		.parse = option_flag,
		.offset = offsetof(struct list_args, update),
		.help = "download Intel's or Arm's tables of events and metrics for this CPU" },
	{ .name = "tables",
		.arg = "DIR",
		.parse = option_string,
		.offset = offsetof(struct list_args, tables),
		.complete = COMPLETE_FOLDER,
		.help = "read the tables in DIR, or download them there",
		.manual = "PERCORE_EVENT_TABLES does the same for every command." },
	{ .name = "cpu",
		.arg = "ID",
		.parse = option_string,
		.offset = offsetof(struct list_args, request.cpu),
		.help = "download for another CPU, such as GenuineIntel-6-8F-8 or 0x410fd4f0" },
	{ .name = "mirror",
		.arg = "URL",
		.parse = option_string,
		.offset = offsetof(struct list_args, request.mirror),
		.help = "download from this copy of the vendor's repository" },
	{ 0 },
};

static const struct option_group groups[] = { { "Options", options },
	{ "Vendors' tables", table_options }, { 0 } };

const struct command cmd_list = {
	.name = "list",
	.summary = "show the events that this machine has, and that this user can open",
	.usage = "[OPTIONS] [KIND | PATTERN | usdt:PATH]...",
	.description =
		"A kind is hw, cache, sw, tool, pmu, vendor or tracepoint. The kind metrics shows what "
		"stat -M takes; metric and metricgroup are its halves. A pattern is a part of a name, "
		"or a whole one with * and ?.\n\n"
		"usdt:PATH, or just the path of a program or library, shows its USDT sites.\n\n"
		"-e also takes raw codes (r1a8), the terms of a PMU (cpu/event=0xa8,umask=1/), "
		"breakpoints (mem:0x1000:w) and probes (uprobe:libc:malloc, kprobe:vfs_read).",
	.examples =
		"percore list\npercore list 'sched:*'\npercore list --details sched_switch\n"
		"percore list --json hw cache\npercore list metrics\npercore list usdt:python3\n"
		"percore list --update",
	.syntax = { .groups = groups, .absent = "debug o,output" },
	.takes_operands = true,
	.args_size = sizeof(struct list_args),
	.run = run,
};
