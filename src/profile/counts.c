/* Grows a tally's tables, within their shares of a cap. */
#include "profile/counts.h"

#include "base/pages.h"

enum { FIRST_SLOTS = 1024 };

static bool grow_index(struct key_index *index)
{
	struct key_index grown = *index;
	grown.slot_count = PC_MAX(2 * index->slot_count, FIRST_SLOTS);
	grown.slots = pages_prefer_huge(calloc(grown.slot_count, sizeof(struct key_slot)));
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < index->slot_count; i++)
		if (index->slots[i].number)
			*key_index_probe(&grown, index->slots[i].wide, index->slots[i].narrow) =
				index->slots[i];
	free(index->slots);
	*index = grown;
	return true;
}

/** Gives a new key the next number. Keys that only whole stacks need get half of the room. */
static uint32_t add_key(struct key_index *index, uint64_t wide, uint32_t narrow, bool for_leaf)
{
	if (index->used >= (for_leaf ? index->most : index->most / 2) ||
		(index->used >= index->slot_count / 2 && !grow_index(index)))
		return STACK_NONE;
	*key_index_probe(index, wide, narrow) =
		(struct key_slot){ wide, narrow, (uint32_t)++index->used };
	return (uint32_t)index->used - 1;
}

static bool reserve_count(struct count_vec *list)
{
	return list->count < list->capacity ||
		(vec_reserve(list, 1) && pages_prefer_huge(list->items));
}

uint32_t counts_add_new_spot(struct counts *counts, struct spot spot, bool is_leaf)
{
	struct count_vec *list = &counts->lists[COUNTS_BY_SPOT];
	if (list->count >= counts->spot_index.most || !vec_reserve(&counts->spots, 1) ||
		!reserve_count(list))
		return STACK_NONE;
	uint32_t number = add_key(&counts->spot_index, spot.offset, spot.object, is_leaf);
	if (number != STACK_NONE) {
		counts->spots.items[counts->spots.count++] = spot;
		list->items[list->count++] = (struct count){ number | STACK_IS_LEAF, STACK_NONE };
	}
	return number;
}

uint32_t counts_add_stack(struct counts *counts, const uint32_t *spots, uint32_t depth)
{
	struct count_vec *list = &counts->lists[COUNTS_BY_STACK];
	if (list->count >= counts->most_stacks || !reserve_count(list))
		return stack_table_find(&counts->stacks, spots, depth * sizeof(uint32_t));
	uint32_t number = stack_table_add(&counts->stacks, spots, depth * sizeof(uint32_t));
	if (number == list->count)
		list->items[list->count++] = (struct count){ number, STACK_NONE };
	return number;
}

bool counts_add_other(struct counts *counts, uint32_t context, uint32_t stack, struct weight weight)
{
	struct count_vec *list = &counts->lists[COUNTS_OTHER];
	uint32_t number = key_index_probe(&counts->other_index, stack, context)->number - 1;
	if (number == STACK_NONE) {
		if (list->count >= counts->other_index.most || !reserve_count(list))
			return false;
		number = add_key(&counts->other_index, stack, context, stack & STACK_IS_LEAF);
		if (number == STACK_NONE)
			return false;
		list->items[list->count++] = (struct count){ stack, context };
	}
	weight_add(&list->items[number].weight, weight);
	return true;
}

/** Arrays double, so only a power of two fills them. */
static size_t items_within(size_t bytes, size_t item_size)
{
	return pc_ceil_pow2(bytes / item_size + 1) / 2;
}

bool counts_init(struct counts *counts, size_t max_bytes)
{
	counts->spot_index.most = counts->other_index.most = counts->most_stacks = INT32_MAX;
	if (max_bytes) {
		size_t key_size = 2 * sizeof(struct key_slot) + sizeof(struct count);
		counts->spot_index.most =
			items_within(max_bytes / 2, key_size + sizeof(struct spot));
		counts->other_index.most = items_within(max_bytes / 4, key_size);
		counts->most_stacks = items_within(max_bytes / 12, sizeof(struct count));
		counts->stacks.max_bytes = max_bytes - counts->most_stacks * sizeof(struct count) -
			counts->spot_index.most * (key_size + sizeof(struct spot)) -
			counts->other_index.most * key_size;
	}
	return grow_index(&counts->spot_index) && grow_index(&counts->other_index);
}

static void clear_index(struct key_index *index)
{
	memset(index->slots, 0, index->slot_count * sizeof(struct key_slot));
	index->used = 0;
}

void counts_clear(struct counts *counts)
{
	clear_index(&counts->spot_index);
	clear_index(&counts->other_index);
	stack_table_clear(&counts->stacks);
	counts->spots.count = 0;
	for (int list = 0; list < COUNT_LISTS; list++)
		counts->lists[list].count = 0;
}

void counts_deinit(struct counts *counts)
{
	free(counts->spot_index.slots);
	free(counts->other_index.slots);
	stack_table_deinit(&counts->stacks);
	vec_deinit(&counts->spots);
	for (int list = 0; list < COUNT_LISTS; list++)
		vec_deinit(&counts->lists[list]);
}
