/* The names to show for inlined functions. */
#include "symbols/names/inlined.h"

#include "symbols/names/demangle.h"
#include "symbols/names/namesakes.h"

struct inlined_names {
	const char *strings;
	size_t count;
	const uint64_t *offsets; /* of the mangled names, rising */
	uint32_t *next;		 /* see namesakes_link() */
	const char **shown;	 /* NULL until it is known */
};

struct inlined_names *inlined_names_create(const char *strings, size_t size, struct arena *arena)
{
	PC_DEINIT(vec) struct u64_vec offsets = { 0 };
	PC_DEINIT(vec) struct u32_vec keys = { 0 };
	for (size_t at = 0; at < size; at += strlen(strings + at) + 1)
		if (demangle_may_apply(strings + at) &&
			!(vec_push(&offsets, at) &&
				vec_push(&keys, (uint32_t)demangle_key(strings + at))))
			return NULL;
	struct inlined_names names = { strings, offsets.count };
	if (names.count) {
		names.offsets =
			arena_copy(arena, offsets.items, names.count * sizeof(*names.offsets));
		names.next = arena_copy(arena, keys.items, names.count * sizeof(*names.next));
		names.shown = arena_alloc(arena, names.count, sizeof(*names.shown));
		if (!names.offsets || !names.next || !names.shown ||
			pc_failed(namesakes_link(names.next, names.count)))
			return NULL;
	}
	return arena_copy(arena, &names, sizeof(names));
}

static struct pc_error *name_ring(struct inlined_names *names, uint32_t first, struct arena *arena)
{
	PC_DEINIT(namesakes) struct namesakes list = { 0 };
	uint32_t number = first;
	do {
		PC_TRY_ALLOC(vec_push(&list,
			(struct namesake){ number, names->strings + names->offsets[number] }));
		number = names->next[number];
	} while (number != first);
	PC_TRY(namesakes_tell_apart(&list));
	vec_for_each (name, &list)
		PC_TRY_ALLOC(names->shown[name->number] = arena_string(arena, name->shown));
	return NULL;
}

const char *inlined_names_show(struct inlined_names *names, const char *raw, struct arena *arena)
{
	uint64_t offset = (uintptr_t)raw - (uintptr_t)names->strings;
	const uint64_t *found = names->count ?
		bsearch(&offset, names->offsets, names->count, sizeof(offset), compare_u64) :
		NULL;
	if (found) {
		uint32_t number = (uint32_t)(found - names->offsets);
		if (!names->shown[number])
			pc_error_destroy(name_ring(names, number, arena));
		return names->shown[number];
	}
	PC_DEINIT(buf) struct buf text = { 0 };
	demangle_symbol(raw, NAME_PARAMETERS, &text);
	return text.failed ? NULL : arena_text(arena, text.bytes, text.size);
}
