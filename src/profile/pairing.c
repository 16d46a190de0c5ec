/* Pairs objects in three rounds, each on those still single, and then functions. */
#include "profile/pairing.h"

#include "base/map.h"
#include "profile/pair_functions.h"

/** The objects of one name in one profile. */
struct group {
	const struct profile_object *object; /* the first */
	uint32_t named_functions;
	uint32_t partner; /* on the other side, or PROFILE_NONE */
	uint32_t number;  /* in the pairing */
};

struct matching {
	struct pairing *pairing;
	VEC(struct group) groups[SIDE_COUNT];
};

static void matching_deinit(struct matching *matching)
{
	vec_deinit(&matching->groups[BEFORE]);
	vec_deinit(&matching->groups[AFTER]);
}

/** Until the end, object_of gives groups. */
static struct pc_error *make_groups(struct matching *matching, enum side side)
{
	struct pairing *pairing = matching->pairing;
	const struct profile *profile = pairing->profiles[side];
	uint32_t *group_of = arena_alloc(&pairing->arena, profile->objects.count, sizeof(uint32_t));
	PC_TRY_ALLOC(pairing->object_of[side] = group_of);
	vec_for_each (object, &profile->objects) {
		if (object == profile->objects.items || strcmp(object[-1].name, object->name) != 0)
			PC_TRY_ALLOC(vec_push(&matching->groups[side],
				(struct group){ object, 0, PROFILE_NONE }));
		*group_of++ = (uint32_t)matching->groups[side].count - 1;
	}
	vec_for_each (function, &profile->functions)
		matching->groups[side]
			.items[pairing->object_of[side][function->object]]
			.named_functions += function->named;
	return NULL;
}

static void pair_groups_if_free(struct matching *matching, uint32_t before, uint32_t after)
{
	struct group *old = &matching->groups[BEFORE].items[before],
		     *new = &matching->groups[AFTER].items[after];
	if (old->partner != PROFILE_NONE || new->partner != PROFILE_NONE)
		return;
	old->partner = after;
	new->partner = before;
}

/** The first group to offer a text owns it. */
struct owners {
	struct intern texts;
	struct u32_vec groups;
};

static void owners_deinit(struct owners *owners)
{
	intern_deinit(&owners->texts);
	vec_deinit(&owners->groups);
}

static bool offer(struct owners *owners, const char *text, size_t length, uint32_t group)
{
	uint32_t number = intern_add(&owners->texts, text, length);
	return number != INTERN_NONE &&
		(number < owners->groups.count || vec_push(&owners->groups, group));
}

static uint32_t owner_of(const struct owners *owners, const char *text, size_t length)
{
	uint32_t number = intern_find(&owners->texts, text, length);
	return number < owners->groups.count ? owners->groups.items[number] : PROFILE_NONE;
}

static struct pc_error *match_by_text(struct matching *matching, bool by_build_id)
{
	PC_DEINIT(owners) struct owners owners = { 0 };
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		for (uint32_t i = 0; i < matching->groups[side].count; i++) {
			const struct group *group = &matching->groups[side].items[i];
			const char *text =
				by_build_id ? group->object->build_id : group->object->name;
			if (!*text || group->partner != PROFILE_NONE)
				continue;
			if (side == BEFORE)
				PC_TRY_ALLOC(offer(&owners, text, strlen(text), i));
			else if (owner_of(&owners, text, strlen(text)) != PROFILE_NONE)
				pair_groups_if_free(
					matching, owner_of(&owners, text, strlen(text)), i);
		}
	}
	return NULL;
}

/** Counts, for each two single groups, the names of functions that both have. */
static struct pc_error *count_shared_names(const struct matching *matching, struct map *shared)
{
	PC_DEINIT(owners) struct owners owners = { 0 };
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		vec_for_each (function, &matching->pairing->profiles[side]->functions) {
			uint32_t group = matching->pairing->object_of[side][function->object];
			if (!function->named ||
				matching->groups[side].items[group].partner != PROFILE_NONE)
				continue;
			size_t length = pair_functions_stem(function->name);
			if (side == BEFORE) {
				PC_TRY_ALLOC(offer(&owners, function->name, length, group));
				continue;
			}
			uint64_t owner = owner_of(&owners, function->name, length);
			if (owner == PROFILE_NONE)
				continue;
			struct map_entry *count = map_insert(shared, owner << 32 | group, NULL);
			PC_TRY_ALLOC(count);
			count->value++;
		}
	}
	return NULL;
}

static int compare_shared(const void *a, const void *b)
{
	const struct map_entry *x = a, *y = b;
	return PC_COMPARE(y->value, x->value) ?: PC_COMPARE(x->key, y->key);
}

static struct pc_error *match_by_functions(struct matching *matching)
{
	PC_DEINIT(map) struct map shared = { 0 };
	PC_DEINIT(vec) VEC(struct map_entry) candidates = { 0 };
	PC_TRY(count_shared_names(matching, &shared));
	map_for_each (entry, &shared)
		PC_TRY_ALLOC(vec_push(&candidates, *entry));
	vec_sort(&candidates, compare_shared);
	vec_for_each (candidate, &candidates) {
		uint32_t before = (uint32_t)(candidate->key >> 32),
			 after = (uint32_t)candidate->key;
		uint32_t fewer = PC_MIN(matching->groups[BEFORE].items[before].named_functions,
			matching->groups[AFTER].items[after].named_functions);
		if (2 * candidate->value >= fewer)
			pair_groups_if_free(matching, before, after);
	}
	return NULL;
}

static struct pc_error *list_objects(struct matching *matching, enum side side)
{
	struct pairing *pairing = matching->pairing;
	vec_for_each (group, &matching->groups[side]) {
		group->number = (uint32_t)pairing->objects.count;
		if (side == AFTER && group->partner != PROFILE_NONE)
			group->number = matching->groups[BEFORE].items[group->partner].number;
		else
			PC_TRY_ALLOC(vec_add(&pairing->objects));
		struct paired_object *paired = &pairing->objects.items[group->number];
		paired->names[side] = group->object->name;
		paired->same_build = side == AFTER && group->partner != PROFILE_NONE &&
			*group->object->build_id &&
			strcmp(group->object->build_id,
				matching->groups[BEFORE].items[group->partner].object->build_id) ==
				0;
	}
	for (size_t i = 0; i < pairing->profiles[side]->objects.count; i++)
		pairing->object_of[side][i] =
			matching->groups[side].items[pairing->object_of[side][i]].number;
	return NULL;
}

struct pc_error *pairing_make(
	const struct profile *before, const struct profile *after, struct pairing *pairing)
{
	pairing->profiles[BEFORE] = before;
	pairing->profiles[AFTER] = after;
	PC_DEINIT(matching) struct matching matching = { pairing };
	for (enum side side = BEFORE; side < SIDE_COUNT; side++)
		PC_TRY(make_groups(&matching, side));
	PC_TRY(match_by_text(&matching, false));
	PC_TRY(match_by_text(&matching, true));
	PC_TRY(match_by_functions(&matching));
	for (enum side side = BEFORE; side < SIDE_COUNT; side++)
		PC_TRY(list_objects(&matching, side));
	return pair_functions(pairing);
}

void pairing_deinit(struct pairing *pairing)
{
	vec_deinit(&pairing->objects);
	vec_deinit(&pairing->functions);
	intern_deinit(&pairing->function_keys);
	arena_deinit(&pairing->arena);
}
