/* Pairs objects in three rounds, each on those still single, and then functions. */
#include "profile/pairing.h"

#include "base/map.h"
#include "base/text.h"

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

/** Whether text is nothing but endings such as ".isra.0", ".cold" or ".llvm.1234". */
static bool is_clone_ending(const char *text)
{
	static const char *const words[] = { "isra", "constprop", "part", "lto_priv", "llvm",
		"__uniq", "cold", "localalias" };
	enum { NUMBERED_WORDS = 6 };
	while (*text == '.') {
		size_t length = strcspn(++text, ".]"), word = 0;
		while (word < PC_COUNT(words) &&
			(strlen(words[word]) != length || strncmp(text, words[word], length) != 0))
			word++;
		text += length;
		size_t digits = *text == '.' ? strspn(text + 1, "0123456789") : 0;
		/* In Go, "main.part" is a whole name. */
		if (word == PC_COUNT(words) || (word < NUMBERED_WORDS && !digits))
			return false;
		text += digits ? 1 + digits : 0;
	}
	return !*text || *text == ']';
}

/** V8 ends a name with ":LINE:COLUMN", which any edit above the function changes. */
static size_t length_without_position(const char *name)
{
	size_t length = strlen(name);
	for (int field = 0; field < 2; field++) {
		const char *colon = memrchr(name, ':', length);
		if (colon && colon + 1 + strspn(colon + 1, "0123456789") == name + length)
			length = (size_t)(colon - name);
	}
	return length;
}

/** The length of the part of a name that stays the same from one build to the next. */
static size_t stem_length(const char *name)
{
	/* A function without a name has only its position. */
	if (text_starts_with(name, "JS:"))
		return name[strlen("JS:")] == ' ' ? strlen(name) : length_without_position(name);
	for (const char *dot = strchr(name + !!*name, '.'); dot; dot = strchr(dot + 1, '.')) {
		if (!is_clone_ending(dot))
			continue;
		/* The demangler writes "f [clone .cold]". */
		bool bracketed = dot - name > 8 && strncmp(dot - 8, " [clone ", 8) == 0;
		return (size_t)(dot - name) - (bracketed ? 8 : 0);
	}
	return strlen(name);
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
			size_t length = stem_length(function->name);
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
		pairing->objects.items[group->number].names[side] = group->object->name;
	}
	for (size_t i = 0; i < pairing->profiles[side]->objects.count; i++)
		pairing->object_of[side][i] =
			matching->groups[side].items[pairing->object_of[side][i]].number;
	return NULL;
}

static struct pc_error *list_functions(struct pairing *pairing, enum side side)
{
	const struct profile *profile = pairing->profiles[side];
	uint32_t *number = arena_alloc(&pairing->arena, profile->functions.count, sizeof(uint32_t));
	PC_TRY_ALLOC(pairing->function_of[side] = number);
	PC_DEINIT(buf) struct buf key = { 0 };
	vec_for_each (function, &profile->functions) {
		struct paired_function paired = { function->named ? function->name : "[unknown]",
			pairing->object_of[side][function->object], function->inlined };
		key.size = 0;
		buf_u32(&key, 2 * paired.object + paired.inlined);
		buf_add(&key, paired.name, stem_length(paired.name));
		PC_TRY(buf_check(&key));
		*number = intern_add(&pairing->function_keys, key.bytes, key.size);
		PC_TRY_ALLOC(*number != INTERN_NONE);
		paired.name = intern_at(&pairing->function_keys, *number) + sizeof(uint32_t);
		if (*number++ == pairing->functions.count)
			PC_TRY_ALLOC(vec_push(&pairing->functions, paired));
	}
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
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		PC_TRY(list_objects(&matching, side));
		PC_TRY(list_functions(pairing, side));
	}
	return NULL;
}

void pairing_deinit(struct pairing *pairing)
{
	vec_deinit(&pairing->objects);
	vec_deinit(&pairing->functions);
	intern_deinit(&pairing->function_keys);
	arena_deinit(&pairing->arena);
}
