/* The tables on a sample's path: unnamed frames, stacks of them, and weights by context and stack.
 *
 * For the code in profile/. Threads: one writer, or any number of readers.
 */
#pragma once

#include "base/intern.h"
#include "profile/profile.h"

/** An instruction that has no name yet. */
struct spot {
	uint64_t offset;
	uint32_t object;
};

/** A stack of one frame is not stored: its number is its spot's, with this bit. */
#define STACK_IS_LEAF (1U << 31)

struct count {
	uint32_t stack;
	uint32_t context; /* INTERN_NONE while the count is unused */
	struct weight weight;
};

struct count_vec {
	VEC_FIELDS(struct count);
};

/** Numbers keys of 96 bits. It is asked once for each frame, which is too often for base/intern.h:
 * here a key lies in its slot, so that a look-up is one multiplication and one cache miss. */
struct key_index {
	struct key_slot {
		uint64_t wide;
		uint32_t narrow, number; /* both are INTERN_NONE in a free slot, and in no other */
	} * slots;
	size_t slot_count, most;
	unsigned shift; /* from a hash to a slot */
};

/** Most stacks occur in one context only, so the first count of each needs no look-up. */
enum count_list { COUNTS_BY_SPOT, COUNTS_BY_STACK, COUNTS_OTHER, COUNT_LISTS };

struct counts {
	VEC(struct spot) spots;
	struct key_index spot_index, other_index;
	struct intern stacks; /* of the numbers of spots */
	struct count_vec lists[COUNT_LISTS];
	bool fixed; /* under a cap: all the memory is there from the start */
};

/** Starts zeroed tables. Unless max_bytes is 0 they take that much address space now, touch it as
 * they fill, and never allocate again. False without memory. */
PC_CHECKED bool counts_init(struct counts *counts, size_t max_bytes);
void counts_clear(struct counts *counts);
void counts_deinit(struct counts *counts);

/* Each of these fails, with INTERN_NONE or false, at the cap or without memory. Under a cap, what
 * whole stacks need runs out first, and leaves still fit. */

static inline size_t key_index_home(const struct key_index *index, uint64_t wide, uint32_t narrow)
{
	return (wide + ((uint64_t)narrow << 40)) * 0x9e3779b97f4a7c15ULL >> index->shift;
}

static inline bool key_slot_holds(const struct key_slot *slot, uint64_t wide, uint32_t narrow)
{
	return slot->wide == wide && slot->narrow == narrow;
}

static inline struct key_slot *key_index_probe(
	const struct key_index *index, uint64_t wide, uint32_t narrow)
{
	struct key_slot *slot = &index->slots[key_index_home(index, wide, narrow)];
	while (PC_UNLIKELY(!key_slot_holds(slot, wide, narrow)) && slot->number != INTERN_NONE)
		if (++slot == index->slots + index->slot_count)
			slot = index->slots;
	return slot;
}

PC_CHECKED uint32_t counts_add_new_spot(struct counts *counts, struct spot spot, bool is_leaf);

PC_CHECKED static inline uint32_t counts_add_spot(
	struct counts *counts, struct spot spot, bool is_leaf)
{
	const struct key_slot *slot =
		key_index_probe(&counts->spot_index, spot.offset, spot.object);
	return PC_LIKELY(key_slot_holds(slot, spot.offset, spot.object)) ?
		slot->number :
		counts_add_new_spot(counts, spot, is_leaf);
}

/** The number of a stack of depth spots, 2 or more. hash is intern_prefetch()'s. */
PC_CHECKED uint32_t counts_add_stack(
	struct counts *counts, const uint32_t *spots, uint32_t depth, uint32_t hash);

PC_CHECKED bool counts_add_other(
	struct counts *counts, uint32_t context, uint32_t stack, struct weight weight);

/** Either number may be INTERN_NONE, which fails. */
PC_CHECKED static inline bool counts_add(
	struct counts *counts, uint32_t context, uint32_t stack, struct weight weight)
{
	if (PC_UNLIKELY(context == INTERN_NONE || stack == INTERN_NONE))
		return false;
	struct count *first =
		&counts->lists[stack & STACK_IS_LEAF ? COUNTS_BY_SPOT : COUNTS_BY_STACK]
			 .items[stack & ~STACK_IS_LEAF];
	if (first->context != context && first->context != INTERN_NONE)
		return counts_add_other(counts, context, stack, weight);
	first->context = context;
	weight_add(&first->weight, weight);
	return true;
}

/** Borrows the numbers of a stack's spots. *leaf is room for a stack of one. */
static inline struct profile_stack counts_stack(
	const struct counts *counts, uint32_t stack, uint32_t *leaf)
{
	if (stack & STACK_IS_LEAF) {
		*leaf = stack & ~STACK_IS_LEAF;
		return (struct profile_stack){ leaf, 1 };
	}
	const struct interned *spots = &counts->stacks.entries.items[stack];
	return (struct profile_stack){ (const uint32_t *)spots->bytes,
		spots->size / sizeof(uint32_t) };
}

static inline bool count_is_empty(const struct count *count)
{
	return !count->weight.samples && !count->weight.period;
}
