/* Tries each kind of event on a typed name: breakpoint, generic, PMU, tracepoint, vendor. */
#include "sys/event/resolve.h"

#include <limits.h>
#include <linux/hw_breakpoint.h>

#include "base/nearest.h"
#include "base/text.h"
#include "sys/event/catalog.h"
#include "sys/event/fallback.h"
#include "sys/event/generic.h"
#include "sys/event/probe.h"
#include "sys/event/terms.h"
#include "sys/event/tracepoint.h"
#include "sys/event/vendor_name.h"

/* The longest name before the terms. Two of these fit in a path. */
#define HEAD_LIMIT 512

struct lookup {
	struct event_source *source;
	const char *text;
	const struct typed_event *typed;
	struct spec_vec *out;
	size_t first; /* of this event's specs in out */

	char name[HEAD_LIMIT];	/* the head without modifiers, once that is known */
	struct slice place;	/* where name is in the text */
	struct slice modifiers; /* those of the head */
	struct event_spec blank;
};

static bool found_any(const struct lookup *lookup)
{
	return lookup->out->count > lookup->first;
}

/* Takes the head's first length bytes as the name, and what follows the colon as modifiers. */
static void split_head(struct lookup *lookup, size_t length)
{
	struct slice head = lookup->typed->head;
	size_t used = PC_MIN(length + 1, head.length);
	lookup->place = (struct slice){ head.at, length };
	lookup->modifiers = (struct slice){ head.at + used, head.length - used };
	slice_copy(lookup->place, lookup->name, sizeof(lookup->name));
}

static struct pc_error *add(struct lookup *lookup, struct event_spec spec)
{
	PC_TRY(modifiers_apply(lookup->text, lookup->modifiers, true, &spec));
	PC_TRY(modifiers_apply(lookup->text, lookup->typed->modifiers, true, &spec));
	if (spec.kind == EVENT_HARDWARE && !(spec.given & EVENT_GIVEN_GUEST))
		spec.attr.exclude_guest = 1;
	if (spec.kind == EVENT_TOOL) {
		spec.unit = "ns";
	} else if (event_is_clock(&spec.attr)) {
		spec.unit = "msec";
		spec.scale = 1e-6;
	}
	PC_TRY_ALLOC(vec_push(lookup->out, spec));
	return NULL;
}

static struct pc_error *add_with_terms(struct lookup *lookup, struct event_spec spec)
{
	PC_TRY(terms_apply(lookup->source, lookup->text, NULL, lookup->typed->terms, &spec));
	return add(lookup, spec);
}

static struct pc_error *read_access(struct lookup *lookup, struct slice letters, uint32_t *ret)
{
	*ret = 0;
	for (size_t i = 0; i < letters.length; i++) {
		const char *const kinds = "rwx", *kind = strchr(kinds, letters.at[i]);
		*ret |= kind ? 1U << (kind - kinds) : HW_BREAKPOINT_INVALID;
	}
	if (*ret > HW_BREAKPOINT_X)
		return syntax_error(lookup->text, letters, PC_NO_REMEDY,
			"a breakpoint's access is r, w, rw or x");
	*ret = *ret ?: HW_BREAKPOINT_RW;
	return NULL;
}

/* mem:ADDRESS[/LENGTH][:ACCESS][:MODIFIERS] */
static struct pc_error *find_breakpoint(struct lookup *lookup)
{
	struct slice rest = lookup->typed->head;
	slice_cut(&rest, ':');
	struct slice length = slice_cut(&rest, ':'), address = slice_cut(&length, '/');
	struct slice access =
		modifiers_are_valid(rest) ? (struct slice){ 0 } : slice_cut(&rest, ':');
	lookup->modifiers = rest;

	struct event_spec spec = lookup->blank;
	spec.kind = EVENT_BREAKPOINT;
	spec.attr.type = PERF_TYPE_BREAKPOINT;
	PC_TRY(read_access(lookup, access, &spec.attr.bp_type));
	uint64_t at, bytes = 4;
#ifdef __x86_64__
	if (spec.attr.bp_type == HW_BREAKPOINT_X)
		bytes = sizeof(long);
#endif
	if (!slice_number(address, 0, &at))
		return syntax_error(lookup->text, address,
			PC_REMEDY("write it as mem:0xADDRESS[/LENGTH][:ACCESS]"),
			"a breakpoint needs an address");
	if (length.length && (!slice_number(length, 0, &bytes) || bytes < 1 || bytes > 8))
		return syntax_error(lookup->text, length, PC_NO_REMEDY,
			"a breakpoint's length is from 1 to 8 bytes");
	spec.attr.bp_addr = at;
	spec.attr.bp_len = bytes;
	return add_with_terms(lookup, spec);
}

static struct pc_error *find_generic(struct lookup *lookup)
{
	struct event_spec spec = lookup->blank;
	if (!generic_find(lookup->place, &spec))
		return NULL;
	if (spec.kind == EVENT_HARDWARE)
		PC_TRY(source_load_pmus(lookup->source));
	if (spec.kind != EVENT_HARDWARE || lookup->source->core_count < 2)
		return add_with_terms(lookup, spec);

	vec_for_each (pmu, &lookup->source->pmus) {
		if (!pmu->core)
			continue;
		struct event_spec part = spec;
		pmu_bind(pmu, &part);
		if (spec.attr.type != PERF_TYPE_RAW) {
			part.attr.type = spec.attr.type;
			part.attr.config |= (uint64_t)pmu->type << 32;
		}
		PC_TRY(add_with_terms(lookup, part));
	}
	return NULL;
}

/* Of several PMUs, those that take the terms count; if none does, the first one's error stands. */
static struct pc_error *find_on_pmus(struct lookup *lookup)
{
	struct event_source *source = lookup->source;
	bool exact = false, any_core = strcmp(lookup->name, "cpu") == 0;
	vec_for_each (pmu, &source->pmus)
		exact |= strcmp(pmu->name, lookup->name) == 0;

	PC_SCOPED(pc_error) struct pc_error *refusal = NULL;
	vec_for_each (pmu, &source->pmus) {
		if (exact ? strcmp(pmu->name, lookup->name) != 0 :
			    !(any_core ? pmu->core : pmu_is_box_of(pmu, lookup->name)))
			continue;
		struct event_spec spec = lookup->blank;
		pmu_bind(pmu, &spec);
		struct pc_error *error =
			terms_apply(source, lookup->text, pmu, lookup->typed->terms, &spec);
		if (error && error->code != PC_ERROR_USAGE)
			return error;
		if (error)
			refusal = pc_error_first(refusal, error);
		else
			PC_TRY(add(lookup, spec));
	}
	return found_any(lookup) ? NULL : PC_MOVE(refusal);
}

static struct pc_error *add_named(struct lookup *lookup, const struct pmu *pmu)
{
	struct event_spec spec = lookup->blank;
	pmu_bind(pmu, &spec);
	PC_TRY(terms_apply_to_event(
		lookup->source, lookup->text, pmu, lookup->place, lookup->typed->terms, &spec));
	return add(lookup, spec);
}

/* A name that the cores have means theirs alone, although a cache's PMU may use it too. */
static struct pc_error *find_listed(struct lookup *lookup)
{
	for (int core = 1; core >= 0 && !found_any(lookup); core--)
		vec_for_each (pmu, &lookup->source->pmus)
			if (pmu->core == core && terms_names_event(pmu, lookup->place))
				PC_TRY(add_named(lookup, pmu));
	return NULL;
}

static struct pc_error *add_if_vendor_has(struct lookup *lookup, const struct pmu *pmu)
{
	PC_DEINIT(vendor_meaning) struct vendor_meaning meaning = { 0 };
	PC_TRY(vendor_name_find(lookup->source, pmu, lookup->place, &meaning));
	return meaning.found ? add_named(lookup, pmu) : NULL;
}

/* The head up to its first colon. */
static struct slice first_part(const struct lookup *lookup)
{
	struct slice head = lookup->typed->head;
	return slice_cut(&head, ':');
}

static struct pc_error *find_in_tables(struct lookup *lookup)
{
	struct event_source *source = lookup->source;
	split_head(lookup, vendor_name_length(lookup->typed->head));
	if (lookup->modifiers.length && !modifiers_are_valid(lookup->modifiers))
		return NULL;
	vec_for_each (pmu, &source->pmus)
		if (pmu->core)
			PC_TRY(add_if_vendor_has(lookup, pmu));
	if (found_any(lookup))
		return NULL;
	struct table_event event;
	PC_TRY(tables_find_uncore_event(source, first_part(lookup), &event));
	const struct pmu *first = event.name ? table_event_first_box(source, &event) : NULL;
	vec_for_each (pmu, &source->pmus)
		if (first && pmus_are_one_family(first, pmu))
			PC_TRY(add_if_vendor_has(lookup, pmu));
	return NULL;
}

/* Each match is an event of its own, named with whatever was typed after the pattern. */
static struct pc_error *find_tracepoints(struct lookup *lookup)
{
	char system[HEAD_LIMIT];
	struct slice event = slice_of(lookup->name);
	slice_copy(slice_cut(&event, ':'), system, sizeof(system));
	PC_DEINIT(vec) struct string_vec names = { 0 };
	PC_TRY(tracepoint_match(lookup->source, system, event.at, &names));
	vec_for_each (name, &names) {
		struct event_spec spec = lookup->blank;
		uint64_t id;
		PC_TRY(tracepoint_id(lookup->source, *name, &id));
		spec.kind = EVENT_TRACEPOINT;
		spec.attr.type = PERF_TYPE_TRACEPOINT;
		spec.attr.config = id;
		spec.tracepoint = *name;
		spec.primary = (uint32_t)lookup->out->count;
		spec.name = arena_printf(
			lookup->source->arena, "%s%s", *name, spec.name + lookup->place.length);
		PC_TRY_ALLOC(spec.name);
		PC_TRY(add_with_terms(lookup, spec));
	}
	return NULL;
}

/* Says why a name that the tables have was not found there. NULL if they lack it. */
static struct pc_error *explain_table_event(struct lookup *lookup)
{
	struct event_source *source = lookup->source;
	struct slice name = first_part(lookup), head = lookup->typed->head;
	struct table_event event = { 0 };
	vec_for_each (pmu, &source->pmus)
		if (pmu->core && !event.name)
			PC_TRY(tables_find_core_event(source, pmu, name, &event));
	if (!source->core_count)
		PC_TRY(tables_find_core_event(source, NULL, name, &event));
	if (!event.name)
		PC_TRY(tables_find_uncore_event(source, name, &event));
	if (!event.name)
		return NULL;
	size_t used = PC_MIN(vendor_name_length(head) + 1, head.length);
	struct slice rest = { head.at + used, head.length - used };
	if (rest.length && !modifiers_are_valid(rest))
		return vendor_unknown_suffix(lookup->text, rest);
	return syntax_error(lookup->text, name,
		PC_REMEDY("a virtual machine may hide it, or the kernel may be too old for it"),
		"'%.*s' needs the PMU %s%s, which the kernel does not list", SLICE_ARGS(name),
		*event.families ? "uncore_" : "of the cores", event.families);
}

static struct pc_error *add_encoded(
	struct lookup *lookup, const struct perf_event_attr *attr, const struct pmu *pmu)
{
	struct event_spec spec = lookup->blank;
	spec.attr = *attr;
	spec.attr.size = lookup->blank.attr.size;
	spec.kind = attr->type == PERF_TYPE_SOFTWARE ? EVENT_SOFTWARE : EVENT_HARDWARE;
	if (pmu)
		pmu_bind(pmu, &spec);
	if (attr->exclude_user || attr->exclude_kernel)
		spec.given |= EVENT_GIVEN_PRIVILEGE;
	return add_with_terms(lookup, spec);
}

/* An uncore's name means every box of its family, unless one is named, as in skx_unc_imc2::NAME. */
static struct pc_error *find_in_fallback(struct lookup *lookup)
{
	struct vendor_encoding found;
	PC_SCOPED(pc_error)
	struct pc_error *error = fallback_encode(lookup->source, lookup->name, &found);
	if (error) {
		PC_TRY(explain_table_event(lookup));
		return fallback_lacks_name(error) ?
			NULL :
			syntax_mark(PC_MOVE(error), lookup->text, lookup->place);
	}
	const struct pmu *named = NULL;
	vec_for_each (pmu, &lookup->source->pmus)
		if (pmu->type == found.attr.type)
			named = pmu;
	if (!named || strstr(lookup->name, "::"))
		return add_encoded(lookup, &found.attr, named);
	vec_for_each (pmu, &lookup->source->pmus)
		if (pmus_are_one_family(named, pmu))
			PC_TRY(add_encoded(lookup, &found.attr, pmu));
	return NULL;
}

static struct pc_error *unknown_name(struct lookup *lookup)
{
	bool as_pmu = lookup->typed->terms.at && !strchr(lookup->name, ':');
	struct pc_error *error = syntax_error(lookup->text, lookup->place,
		PC_REMEDY("'percore list' shows what this machine has"), "unknown %s '%s'",
		as_pmu ? "PMU or event" : "event", lookup->name);
	struct vendor_encoding unused;
	PC_SCOPED(pc_error) struct pc_error *vendor = vendor_encode(lookup->name, &unused);
	if (vendor && vendor->code == PC_ERROR_UNSUPPORTED)
		error = pc_error_advise(error, "see 'percore list'. Note that %s; %s",
			vendor->message, vendor->remedy);
	struct nearest nearest = { .typed = lookup->name };
	vec_for_each (pmu, &lookup->source->pmus)
		if (as_pmu)
			nearest_offer(&nearest, pmu->name, pmu->name);
	return nearest.count ? nearest_advise(&nearest, error) :
			       catalog_advise(lookup->source, lookup->name, error);
}

/* What is left may have colons of its own, so only a last part made of modifiers is taken off. */
static struct pc_error *find_tracepoint_or_vendor(struct lookup *lookup)
{
	struct slice head = lookup->typed->head;
	const char *colon = memrchr(head.at, ':', head.length);
	split_head(lookup, colon ? (size_t)(colon - head.at) : head.length);
	if (!modifiers_are_valid(lookup->modifiers) && !strchr(lookup->name, ':'))
		split_head(lookup, head.length);

	PC_SCOPED(pc_error) struct pc_error *no_tracefs = NULL;
	colon = strchr(lookup->name, ':');
	if (colon && colon[1] && !strchr(colon + 1, ':') &&
		!vendor_name_is_distinct(first_part(lookup))) {
		int fd;
		no_tracefs = source_tracefs(lookup->source, &fd);
		if (!no_tracefs)
			PC_TRY(find_tracepoints(lookup));
	}
	if (!modifiers_are_valid(lookup->modifiers))
		split_head(lookup, head.length);
	if (!found_any(lookup))
		PC_TRY(find_in_fallback(lookup));
	if (found_any(lookup))
		return NULL;
	return no_tracefs ? syntax_mark(PC_MOVE(no_tracefs), lookup->text, lookup->place) :
			    unknown_name(lookup);
}

static struct pc_error *find(struct lookup *lookup)
{
	struct slice rest = lookup->typed->head;
	split_head(lookup, slice_cut(&rest, ':').length);
	bool plain = lookup->place.length == lookup->typed->head.length;
	if (!plain && strcmp(lookup->name, "mem") == 0)
		return find_breakpoint(lookup);

	/* A system of tracepoints may be named as an event is, such as 'branch'. */
	bool could_be_system =
		memchr(rest.at, '_', rest.length) || memchr(rest.at, '*', rest.length);
	if (!could_be_system)
		PC_TRY(find_generic(lookup));
	if (found_any(lookup))
		return NULL;
	PC_TRY(source_load_pmus(lookup->source));
	if (plain && lookup->typed->terms.at)
		PC_TRY(find_on_pmus(lookup));

	/* Looking through the events of every PMU is slow where there are hundreds. */
	bool tables_first = vendor_name_is_distinct(lookup->place);
	if (!found_any(lookup) && tables_first)
		PC_TRY(find_in_tables(lookup));
	split_head(lookup, first_part(lookup).length);
	if (!found_any(lookup) && !could_be_system)
		PC_TRY(find_listed(lookup));
	if (!found_any(lookup) && !tables_first)
		PC_TRY(find_in_tables(lookup));
	return found_any(lookup) ? NULL : find_tracepoint_or_vendor(lookup);
}

struct pc_error *event_resolve(struct event_source *source, const char *text,
	const struct typed_event *typed, struct spec_vec *out)
{
	if (probe_has_prefix(typed->head.at))
		return probe_resolve(source, text, typed, out);
	if (typed->head.length >= HEAD_LIMIT)
		return syntax_error(text, typed->head, PC_NO_REMEDY,
			"an event's name is at most %d bytes long", HEAD_LIMIT - 1);
	struct lookup lookup = {
		.source = source,
		.text = text,
		.typed = typed,
		.out = out,
		.first = out->count,
		.blank = {
			.name = arena_text(source->arena, typed->whole.at, typed->whole.length),
			.attr.size = sizeof(struct perf_event_attr),
			.primary = (uint32_t)out->count,
			.unit = "",
			.scale = 1,
		},
	};
	PC_TRY_ALLOC(lookup.blank.name);
	return find(&lookup);
}
