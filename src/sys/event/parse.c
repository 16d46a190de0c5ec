/* Turns a typed list into specs, with each group split into one for each PMU that it touches. */
#include "sys/event/resolve.h"
#include "sys/event/terms.h"

#define UNPLACED UINT32_MAX

/* The resolved members of one typed group, on their way into the list. */
struct placing {
	struct event_list *list;
	const char *text;
	const struct typed_group *typed;
	struct spec_vec members;
	struct u32_vec primaries; /* by a member's primary: where its first part went in the list */
};

static void placing_deinit(struct placing *placing)
{
	vec_deinit(&placing->members);
	vec_deinit(&placing->primaries);
}

/* leader is UNPLACED for the first of a group. */
static struct pc_error *place(struct placing *placing, struct event_spec spec, uint32_t *leader)
{
	struct event_list *list = placing->list;
	if (list->count >= EVENT_LIST_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT, PC_REMEDY("narrow the wildcards"),
			"more than %d events", EVENT_LIST_LIMIT);
	uint32_t index = (uint32_t)list->count, *primary = &placing->primaries.items[spec.primary];
	if (*primary == UNPLACED)
		*primary = index;
	if (*leader == UNPLACED)
		*leader = index;
	spec.primary = *primary;
	spec.leader = *leader;
	PC_TRY(modifiers_apply(placing->text, placing->typed->modifiers, *leader == index, &spec));
	PC_TRY_ALLOC(vec_push(list, spec));
	return NULL;
}

static bool same_pmu(const struct event_spec *a, const struct event_spec *b)
{
	return a->cpus && a->cpus == b->cpus;
}

/* Members that may open anywhere join the group of each core type, and count while it does. */
static struct pc_error *place_pmu_group(struct placing *placing, const struct event_spec *first)
{
	uint32_t leader = UNPLACED;
	vec_for_each (member, &placing->members) {
		bool joins = !member->cpus && member->kind != EVENT_TOOL &&
			first->kind == EVENT_HARDWARE;
		if (!joins && !same_pmu(member, first))
			continue;
		struct event_spec spec = *member;
		spec.pmu = first->pmu;
		spec.cpus = first->cpus;
		spec.cpus_path = first->cpus_path;
		PC_TRY(place(placing, spec, &leader));
	}
	return NULL;
}

static struct pc_error *place_group(struct placing *placing)
{
	vec_for_each (member, &placing->members) {
		const struct event_spec *first = placing->members.items;
		while (member->cpus && !same_pmu(first, member))
			first++;
		if (member->cpus && first == member)
			PC_TRY(place_pmu_group(placing, member));
	}
	uint32_t leader = UNPLACED;
	vec_for_each (member, &placing->members)
		if (member->kind != EVENT_TOOL &&
			placing->primaries.items[member->primary] == UNPLACED)
			PC_TRY(place(placing, *member, &leader));
	vec_for_each (member, &placing->members)
		if (member->kind == EVENT_TOOL)
			PC_TRY(place(placing, *member, &(uint32_t){ UNPLACED }));
	return NULL;
}

static struct pc_error *add_item(struct event_list *list, struct event_source *source,
	const char *text, const struct typed_group *typed)
{
	PC_DEINIT(placing) struct placing placing = { .list = list, .text = text, .typed = typed };
	vec_for_each (event, typed)
		if (placing.members.count <= EVENT_LIST_LIMIT)
			PC_TRY(event_resolve(source, text, event, &placing.members));
	for (size_t i = 0; i < placing.members.count; i++)
		PC_TRY_ALLOC(vec_push(&placing.primaries, UNPLACED));
	if (typed->braces)
		return place_group(&placing);
	vec_for_each (member, &placing.members)
		PC_TRY(place(&placing, *member, &(uint32_t){ UNPLACED }));
	return NULL;
}

struct pc_error *event_list_parse_from(
	struct event_list *list, struct event_source *source, const char *text)
{
	PC_DEINIT(vec) struct typed_group typed = { 0 };
	size_t start = list->count;
	for (const char *cursor = text; cursor;) {
		struct pc_error *error = syntax_next_group(text, &cursor, &typed) ?:
			add_item(list, source, text, &typed);
		if (error) {
			list->count = start;
			return error;
		}
	}
	list->last_start = start;
	return NULL;
}

struct pc_error *event_list_parse(struct event_list *list, const char *sys_root, const char *text)
{
	PC_DEINIT(event_source)
	struct event_source source = { sys_root, &list->arena, .finder = list->finder };
	return event_list_parse_from(list, &source, text);
}
