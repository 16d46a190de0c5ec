/* Grows a tally's tables, within their shares of a cap. */
#include "profile/counts.h"

#include "base/pages.h"

enum { FIRST_SLOTS = 1024, LOOK_AHEAD = 16 };

static void empty_index(struct key_index *index, size_t slot_count)
{
	index->slot_count = slot_count;
	index->shift = 64 - (unsigned)__builtin_ctzll(slot_count);
	memset(index->slots, 0xff, slot_count * sizeof(struct key_slot));
}

/** Makes the index empty and larger, for the caller to fill again from its list. So a fixed index
 * grows where it lies. */
static bool enlarge_index(struct key_index *index, bool fixed)
{
	size_t slot_count = 2 * index->slot_count;
	if (!fixed) {
		struct key_slot *slots = reallocarray(NULL, slot_count, sizeof(*slots));
		if (!slots)
			return false;
		free(index->slots);
		index->slots = pages_prefer_huge(slots);
	}
	empty_index(index, slot_count);
	return true;
}

static inline void index_key(struct key_index *index, uint64_t wide, uint32_t narrow, size_t number)
{
	*key_index_probe(index, wide, narrow) = (struct key_slot){ wide, narrow, (uint32_t)number };
}

/** Keys that only whole stacks need get half of the room. */
static bool has_room(const struct key_index *index, size_t used, bool for_leaf)
{
	return used < (for_leaf ? index->most : index->most / 2);
}

static inline bool reserve_count(struct count_vec *list)
{
	return PC_LIKELY(list->count < list->capacity) ||
		(vec_reserve(list, 1) && pages_prefer_huge(list->items));
}

static bool grow_spot_index(struct counts *counts)
{
	if (!enlarge_index(&counts->spot_index, counts->fixed))
		return false;
	struct key_index index = counts->spot_index;
	const struct spot *spots = counts->spots.items;
	for (size_t i = 0, count = counts->spots.count; i < count; i++) {
		const struct spot *later = &spots[PC_MIN(i + LOOK_AHEAD, count - 1)];
		__builtin_prefetch(
			&index.slots[key_index_home(&index, later->offset, later->object)]);
		index_key(&index, spots[i].offset, spots[i].object, i);
	}
	return true;
}

uint32_t counts_add_new_spot(struct counts *counts, struct spot spot, bool is_leaf)
{
	struct count_vec *list = &counts->lists[COUNTS_BY_SPOT];
	size_t number = list->count;
	if (!has_room(&counts->spot_index, number, is_leaf) || !vec_reserve(&counts->spots, 1) ||
		!reserve_count(list) ||
		(number >= counts->spot_index.slot_count / 2 && !grow_spot_index(counts)))
		return INTERN_NONE;
	index_key(&counts->spot_index, spot.offset, spot.object, number);
	counts->spots.items[counts->spots.count++] = spot;
	list->items[list->count++] =
		(struct count){ (uint32_t)number | STACK_IS_LEAF, INTERN_NONE };
	return (uint32_t)number;
}

uint32_t counts_add_stack(
	struct counts *counts, const uint32_t *spots, uint32_t depth, uint32_t hash)
{
	struct count_vec *list = &counts->lists[COUNTS_BY_STACK];
	if (counts->fixed ? list->count == list->capacity : !reserve_count(list))
		return intern_find(&counts->stacks, spots, depth * sizeof(uint32_t));
	uint32_t number = intern_add_hashed(&counts->stacks, spots, depth * sizeof(uint32_t), hash);
	if (number == list->count)
		list->items[list->count++] = (struct count){ number, INTERN_NONE };
	return number;
}

static bool grow_other_index(struct counts *counts)
{
	const struct count_vec *list = &counts->lists[COUNTS_OTHER];
	if (!enlarge_index(&counts->other_index, counts->fixed))
		return false;
	for (size_t i = 0; i < list->count; i++)
		index_key(&counts->other_index, list->items[i].stack, list->items[i].context, i);
	return true;
}

bool counts_add_other(struct counts *counts, uint32_t context, uint32_t stack, struct weight weight)
{
	struct count_vec *list = &counts->lists[COUNTS_OTHER];
	struct key_index *index = &counts->other_index;
	uint32_t number = key_index_probe(index, stack, context)->number;
	if (number == INTERN_NONE) {
		number = (uint32_t)list->count;
		if (!has_room(index, number, stack & STACK_IS_LEAF) || !reserve_count(list) ||
			(number >= index->slot_count / 2 && !grow_other_index(counts)))
			return false;
		index_key(index, stack, context, number);
		list->items[list->count++] = (struct count){ stack, context };
	}
	weight_add(&list->items[number].weight, weight);
	return true;
}

/** An index doubles, so only a power of two fills it. */
static size_t items_within(size_t bytes, size_t item_size)
{
	return PC_MIN(pc_ceil_pow2(bytes / item_size + 1) / 2, 1U << 30);
}

static bool init_index(struct key_index *index, size_t most, size_t slot_room)
{
	index->most = most;
	index->slots = reallocarray(NULL, PC_MAX(slot_room, FIRST_SLOTS), sizeof(struct key_slot));
	if (index->slots)
		empty_index(index, FIRST_SLOTS);
	return index->slots;
}

bool counts_init(struct counts *counts, size_t max_bytes)
{
	if (!max_bytes)
		return init_index(&counts->spot_index, INT32_MAX, 0) &&
			init_index(&counts->other_index, INT32_MAX, 0);

	size_t other_size = 2 * sizeof(struct key_slot) + sizeof(struct count);
	size_t spot_size = other_size + sizeof(struct spot);
	size_t spots = items_within(max_bytes / 2, spot_size);
	size_t others = items_within(max_bytes / 4, other_size);
	size_t stacks = items_within(max_bytes / 12, sizeof(struct count));
	counts->fixed = true;
	return init_index(&counts->spot_index, spots, 2 * spots) &&
		init_index(&counts->other_index, others, 2 * others) &&
		vec_reserve(&counts->spots, spots) &&
		vec_reserve(&counts->lists[COUNTS_BY_SPOT], spots) &&
		vec_reserve(&counts->lists[COUNTS_OTHER], others) &&
		vec_reserve(&counts->lists[COUNTS_BY_STACK], stacks) &&
		intern_init_fixed(&counts->stacks,
			max_bytes - spots * spot_size - others * other_size -
				stacks * sizeof(struct count));
}

/** It is likely to be filled as far again, so it keeps the size that this took. */
static void clear_index(struct key_index *index, size_t used)
{
	empty_index(index, PC_MAX(pc_ceil_pow2(2 * used + !used), FIRST_SLOTS));
}

void counts_clear(struct counts *counts)
{
	clear_index(&counts->spot_index, counts->spots.count);
	clear_index(&counts->other_index, counts->lists[COUNTS_OTHER].count);
	intern_clear(&counts->stacks);
	counts->spots.count = 0;
	for (int list = 0; list < COUNT_LISTS; list++)
		counts->lists[list].count = 0;
}

void counts_deinit(struct counts *counts)
{
	free(counts->spot_index.slots);
	free(counts->other_index.slots);
	intern_deinit(&counts->stacks);
	vec_deinit(&counts->spots);
	for (int list = 0; list < COUNT_LISTS; list++)
		vec_deinit(&counts->lists[list]);
}
