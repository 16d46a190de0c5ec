/* Tells apart functions whose names would read alike.
 *
 * Names with one brief form get their parameters, if those differ. Names that still agree get a
 * tag: their variants if those differ, and else the source files of the static ones. What agrees
 * even then is one function: its clones, the kinds of one constructor, or its versions in a
 * library.
 */
#include "symbols/names/namesakes.h"

#include "base/text.h"
#include "symbols/names/demangle.h"
#include "symbols/symtab.h"

/* A hundred bytes of a hostile name can grow to 64 KiB, and a ring can have any number of names. */
enum { RING_TEXT_LIMIT = 64 << 20 };

struct pc_error *namesakes_link(uint32_t *keys, size_t count)
{
	struct slot {
		uint32_t key, first; /* 1 + its number, or 0 if the slot is free */
	};
	size_t capacity = count + count / 2 + 1;
	PC_AUTO_FREE struct slot *slots = calloc(capacity, sizeof(*slots));
	PC_TRY_ALLOC(slots && capacity <= UINT32_MAX);
	for (uint32_t number = 0; number < count; number++) {
		enum { LOOK_AHEAD = 16 };
		if (number + LOOK_AHEAD < count)
			__builtin_prefetch(&slots[keys[number + LOOK_AHEAD] * capacity >> 32]);
		uint32_t key = keys[number];
		if (key == NAMESAKES_ALONE) {
			keys[number] = number;
			continue;
		}
		size_t at = key * capacity >> 32;
		while (slots[at].first && slots[at].key != key)
			at = at + 1 < capacity ? at + 1 : 0;
		if (!slots[at].first)
			slots[at] = (struct slot){ key, number + 1 };
		uint32_t first = slots[at].first - 1;
		keys[number] = keys[first];
		keys[first] = number;
	}
	return NULL;
}

/** A name while it is being told apart. */
struct draft {
	struct namesake *name;
	const char *text;     /* so far */
	const char *identity; /* what it is being compared by */
	uint64_t owner;	      /* of a static function, alike only for its clones; else 0 */
};

struct run {
	struct draft *items;
	size_t count;
};

static int compare_drafts(const void *a, const void *b)
{
	const struct draft *x = a, *y = b;
	return strcmp(x->identity, y->identity) ?:
		PC_COMPARE(x->owner, y->owner)	?:
						  PC_COMPARE(x->name->number, y->name->number);
}

/** Takes the leading drafts of one identity off a sorted run. */
static struct run take_alike(struct run *rest)
{
	struct run alike = { rest->items, 1 };
	while (alike.count < rest->count &&
		strcmp(alike.items->identity, alike.items[alike.count].identity) == 0)
		alike.count++;
	*rest = (struct run){ rest->items + alike.count, rest->count - alike.count };
	return alike;
}

static bool all_alike(struct run sorted)
{
	return strcmp(sorted.items->identity, sorted.items[sorted.count - 1].identity) == 0;
}

static struct pc_error *sort_by_form(struct run run, enum name_form form, struct arena *arena)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	vec_for_each (draft, &run) {
		text.size = 0;
		if (arena->total_bytes <= RING_TEXT_LIMIT)
			demangle_symbol(draft->name->raw, form, &text);
		draft->identity = arena_string(arena, buf_string(&text));
		PC_TRY_ALLOC(draft->identity && !text.failed);
	}
	vec_sort(&run, compare_drafts);
	return NULL;
}

static struct pc_error *add_tag(struct draft *draft, const char *tag, struct arena *arena)
{
	const char *stub = text_ends_with(draft->text, "@plt") ? "@plt" : "";
	PC_TRY_ALLOC(draft->text = arena_printf(arena, "%.*s{%s}%s",
			     (int)(strlen(draft->text) - strlen(stub)), draft->text, tag, stub));
	return NULL;
}

/** Where the unit is not known, only the very same linker's name shows that there are several. */
static void find_owners(struct run run)
{
	vec_for_each (draft, &run)
		draft->identity = draft->name->raw;
	vec_sort(&run, compare_drafts);
	for (struct run rest = run; rest.count;) {
		struct run alike = take_alike(&rest);
		vec_for_each (draft, &alike) {
			const struct namesake *name = draft->name;
			if (!name->unit || !demangle_may_be_static(name->raw))
				continue;
			if (name->unit != SYMTAB_UNIT_UNKNOWN)
				draft->owner = name->unit;
			else if (alike.count > 1)
				draft->owner = (1ULL << 32) + name->number;
		}
	}
}

/** Functions of files that have one name, or none, are numbered too. */
static struct pc_error *tag_with_units(struct run run, struct arena *arena)
{
	find_owners(run);
	bool differ = false;
	vec_for_each (draft, &run) {
		differ |= draft->owner != run.items->owner;
		draft->identity = text_base_name(draft->owner ? draft->name->unit_name ?: "" : "");
	}
	vec_sort(&run, compare_drafts);
	for (struct run rest = run; differ && rest.count;) {
		struct run alike = take_alike(&rest);
		bool numbered = !*alike.items->identity ||
			alike.items->owner != alike.items[alike.count - 1].owner;
		uint64_t owner = 0;
		size_t number = 0;
		vec_for_each (draft, &alike) {
			if (!draft->owner)
				continue;
			number += draft->owner != owner;
			owner = draft->owner;
			const char *tag = numbered ?
				arena_printf(arena, "%s#%zu", draft->identity, number) :
				draft->identity;
			PC_TRY_ALLOC(tag);
			PC_TRY(add_tag(draft, tag, arena));
		}
	}
	return NULL;
}

static struct pc_error *tag_apart(struct run run, struct arena *arena)
{
	PC_TRY(sort_by_form(run, NAME_VARIANT, arena));
	if (all_alike(run))
		return tag_with_units(run, arena);
	vec_for_each (draft, &run)
		if (*draft->identity)
			PC_TRY(add_tag(draft, draft->identity, arena));
	return NULL;
}

/** The drafts have one brief form. */
static struct pc_error *tell_apart(struct run run, struct arena *arena)
{
	bool may_differ = false;
	vec_for_each (draft, &run)
		may_differ |= demangle_may_have_parameters(draft->name->raw);
	if (may_differ)
		PC_TRY(sort_by_form(run, NAME_PARAMETERS, arena));
	if (!all_alike(run))
		vec_for_each (draft, &run)
			draft->text = draft->identity;
	for (struct run rest = run; rest.count;) {
		struct run alike = take_alike(&rest);
		if (alike.count > 1)
			PC_TRY(tag_apart(alike, arena));
	}
	return NULL;
}

struct pc_error *namesakes_tell_apart(struct namesakes *list)
{
	struct run run = { arena_alloc(&list->arena, list->count, sizeof(struct draft)),
		list->count };
	PC_TRY_ALLOC(run.items);
	for (size_t i = 0; i < run.count; i++)
		run.items[i].name = &list->items[i];
	PC_TRY(sort_by_form(run, NAME_BRIEF, &list->arena));
	vec_for_each (draft, &run)
		draft->text = *draft->identity ? draft->identity : draft->name->raw;
	for (struct run rest = run; rest.count;) {
		struct run alike = take_alike(&rest);
		if (alike.count > 1)
			PC_TRY(tell_apart(alike, &list->arena));
	}
	bool too_large = list->arena.total_bytes > RING_TEXT_LIMIT;
	vec_for_each (draft, &run)
		draft->name->shown = too_large || strcmp(draft->text, draft->name->raw) == 0 ?
			draft->name->raw :
			draft->text;
	return NULL;
}

void namesakes_deinit(struct namesakes *list)
{
	vec_deinit(list);
	arena_deinit(&list->arena);
}
