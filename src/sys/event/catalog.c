/* Walks the generic names, sysfs, the vendors' tables, libpfm4 and tracefs for event names. */
#include "sys/event/catalog.h"

#include <fcntl.h>

#include "base/nearest.h"
#include "sys/event/generic.h"
#include "sys/event/tables/tables.h"
#include "sys/event/tracepoint.h"
#include "sys/event/vendor.h"
#include "sys/event/vendor_name.h"

struct walk {
	struct event_source *source;
	enum catalog_section section;
	catalog_visit_fn *visit;
	void *context;
	bool has_core_table, has_uncore_table;
};

static struct pc_error *offer(const struct walk *walk, struct catalog_entry entry)
{
	entry.section = walk->section;
	return walk->visit(walk->context, &entry);
}

static struct pc_error *walk_generic(const struct walk *walk, enum event_kind kind)
{
	for (const struct generic_event *event = generic_events; event->name; event++)
		if (event->kind == kind)
			PC_TRY(offer(walk,
				(struct catalog_entry){ .name = event->name,
					.alias = event->alias,
					.description = event->description }));
	return NULL;
}

static struct pc_error *walk_caches(const struct walk *walk)
{
	char name[48];
	for (unsigned i = 0; i < GENERIC_CACHE_COUNT; i++)
		if (generic_cache_name(i, name))
			PC_TRY(offer(walk, (struct catalog_entry){ .name = name }));
	return NULL;
}

static struct pc_error *walk_pmu(const struct walk *walk, const struct pmu *pmu)
{
	PC_DEINIT(vec) struct string_vec events = { 0 };
	PC_DEINIT(buf) struct buf text = { 0 };
	PC_DEINIT(buf) struct buf terms = { 0 };
	buf_printf(&text, "%s/events", pmu->path);
	PC_TRY(source_list_folder(walk->source, AT_FDCWD, buf_string(&text), &events));
	vec_for_each (event, &events) {
		if (!pmu_is_event_file(*event) || !pmu_read(pmu, "events", *event, "", &terms))
			continue;
		text.size = 0;
		buf_printf(&text, "%s/%s/", pmu->name, *event);
		PC_TRY(offer(walk,
			(struct catalog_entry){ .name = buf_string(&text),
				.alias = *event,
				.pmu = pmu->name,
				.terms = buf_string(&terms) }));
	}
	return buf_check(&text);
}

static struct pc_error *walk_pmus(const struct walk *walk)
{
	PC_TRY(source_load_pmus(walk->source));
	vec_for_each (pmu, &walk->source->pmus)
		PC_TRY(walk_pmu(walk, pmu));
	return NULL;
}

static struct pc_error *offer_table_event(
	void *context, const struct pmu *pmu, const struct table_event *event)
{
	struct walk *walk = context;
	bool uncore = *event->families;
	*(uncore ? &walk->has_uncore_table : &walk->has_core_table) = true;
	struct table_event earlier = { 0 };
	for (const struct pmu *other = walk->source->pmus.items;
		pmu && !uncore && other < pmu && !earlier.name; other++)
		if (other->core)
			PC_TRY(tables_find_core_event(
				walk->source, other, slice_of(event->name), &earlier));
	PC_DEINIT(buf) struct buf terms = { 0 };
	bool has_terms = vendor_put_terms(walk->source, pmu, event, &terms);
	return offer(walk,
		(struct catalog_entry){
			.name = event->name,
			.pmu = pmu ? pmu->name : NULL,
			.description = event->description,
			.terms = has_terms ? buf_string(&terms) : NULL,
			.long_description =
				*event->long_description ? event->long_description : NULL,
			.from_table = true,
			.of_cores = !uncore,
			.of_core_type = pmu && pmu->core && pmu->cpus,
			.repeated = earlier.name,
			.system_wide = uncore,
			.deprecated = event->record.flags & INDEX_EVENT_DEPRECATED,
			.precise_only = event->record.flags & INDEX_EVENT_PRECISE_ONLY,
		});
}

static struct pc_error *offer_fallback(void *context, const struct vendor_entry *entry)
{
	const struct walk *walk = context;
	if (entry->core ? walk->has_core_table : walk->has_uncore_table)
		return NULL;
	return offer(walk,
		(struct catalog_entry){ .name = entry->name,
			.pmu = entry->pmu,
			.description = entry->description,
			.of_cores = entry->core });
}

/* libpfm4's names still work beside a table, but most would only repeat it. */
static struct pc_error *walk_vendor(struct walk *walk)
{
	PC_TRY(tables_visit(walk->source, offer_table_event, walk));
	if (walk->has_core_table && walk->has_uncore_table)
		return NULL;
	PC_SCOPED(pc_error) struct pc_error *error = vendor_visit(offer_fallback, walk);
	return error && error->code == PC_ERROR_UNSUPPORTED && walk->has_core_table ?
		NULL :
		PC_MOVE(error);
}

static struct pc_error *walk_tracepoints(const struct walk *walk)
{
	PC_DEINIT(vec) struct string_vec names = { 0 };
	PC_TRY(tracepoint_match(walk->source, "*", "*", &names));
	vec_for_each (name, &names)
		PC_TRY(offer(walk, (struct catalog_entry){ .name = *name }));
	return NULL;
}

struct pc_error *catalog_visit(struct event_source *source, enum catalog_section section,
	catalog_visit_fn *visit, void *context)
{
	struct walk walk = { source, section, visit, context };
	switch (section) {
	case CATALOG_HARDWARE:
		return walk_generic(&walk, EVENT_HARDWARE);
	case CATALOG_CACHE:
		return walk_caches(&walk);
	case CATALOG_SOFTWARE:
		return walk_generic(&walk, EVENT_SOFTWARE);
	case CATALOG_TOOL:
		return walk_generic(&walk, EVENT_TOOL);
	case CATALOG_PMU:
		return walk_pmus(&walk);
	case CATALOG_VENDOR:
		return walk_vendor(&walk);
	case CATALOG_TRACEPOINT:
		return walk_tracepoints(&walk);
	default:
		return NULL;
	}
}

static struct pc_error *compare_entry(void *context, const struct catalog_entry *entry)
{
	struct nearest *nearest = context;
	nearest_offer(nearest, entry->name, entry->name);
	if (entry->alias)
		nearest_offer(nearest, entry->alias, entry->pmu ? entry->name : entry->alias);
	if (entry->section == CATALOG_TRACEPOINT) {
		const char *typed = nearest->typed, *colon = strchr(typed, ':');
		const char *event = strchr(entry->name, ':') + 1;
		if (strcmp(colon ? colon + 1 : typed, event) == 0)
			nearest_offer(nearest, typed, entry->name);
	}
	return NULL;
}

static const char *vendor_advice(struct event_source *source)
{
	if (source->core_count && source_cpu_identity(source, NULL).vendor == CPU_VENDOR_AMD)
		return "AMD's events have libpfm4's names here, not perf's: see 'percore list vendor'";
	return tables_advice(source);
}

struct pc_error *catalog_advise(
	struct event_source *source, const char *typed, struct pc_error *error)
{
	struct nearest nearest = { .typed = typed };
	for (int section = 0; section < CATALOG_SECTIONS; section++) {
		/* The last two are slow to list, and so large that something is always near. */
		if (section == CATALOG_VENDOR && nearest.count &&
			!vendor_name_is_distinct(slice_of(typed)))
			return nearest_advise(&nearest, error);
		pc_error_destroy(catalog_visit(source, section, compare_entry, &nearest));
	}
	error = nearest_advise(&nearest, error);
	const char *advice = vendor_advice(source);
	if (!advice)
		return error;
	if (!error->remedy)
		return pc_error_advise(error, "%s", advice);
	return pc_error_advise(
		error, "%s%s%s", error->remedy, nearest.count ? " If not, " : "; ", advice);
}
