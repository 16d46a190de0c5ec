/* The inside of a tally, for the code in profile/ that fills and merges tallies. */
#pragma once

#include "profile/stacks.h"
#include "profile/tally.h"

/** Numbers that stand in for an object. Those below OBJECT_UNMAPPED are the input's own. */
enum {
	OBJECT_UNMAPPED = 1 << 30, /* plus the frame's mode */
	OBJECT_OTHER = OBJECT_UNMAPPED + 8,
	OBJECT_NO_STACK,
};

/** An instruction that has no name yet. */
struct spot {
	uint64_t offset;
	uint32_t object;
	uint32_t number; /* in the tally's cache, plus 1; 0 in its table */
};

struct tally_thread {
	uint32_t pid, tid;
	char comm[];
};

/** A stack of one frame is not stored: its number is the frame's, with this bit. */
#define STACK_IS_LEAF (1U << 31)

/** A free slot has no samples and no key. */
struct tally_count {
	uint32_t stack, context_plus_1;
	struct weight weight;
};

struct tally_event {
	struct weight seen; /* what filters hide included */
	uint64_t cut_samples;
};

enum { TALLY_CACHED_SPOTS = 1 << 14 };

struct tally {
	const struct input *input;
	struct tally_options options;

	struct stack_table spots;    /* of struct spot */
	struct stack_table stacks;   /* of numbers in spots */
	struct stack_table threads;  /* of struct tally_thread */
	struct stack_table contexts; /* of struct profile_context, with the input's event numbers */
	struct u64_vec last_seen_ns; /* by thread */
	struct tally_count *counts;
	size_t count_slots, counts_used, max_count_slots;

	struct tally_event *events;
	uint64_t first_ns, last_ns, folded_samples;

	/* The previous sample's, which the next one mostly shares. */
	struct buf thread_key;
	uint32_t thread, context;
	bool thread_hidden;
	struct profile_context context_key;

	struct spot cached_spots[TALLY_CACHED_SPOTS];
	uint32_t chain[RESOLVE_DEPTH_LIMIT + 1];
};

static inline const void *tally_item(const struct stack_table *table, uint32_t number)
{
	size_t size;
	return stack_table_at(table, number, &size);
}

/** Borrows the numbers of a stack's spots. *leaf is room for a stack of one. */
static inline struct profile_stack tally_stack(
	const struct tally *tally, uint32_t stack, uint32_t *leaf)
{
	if (stack & STACK_IS_LEAF) {
		*leaf = stack & ~STACK_IS_LEAF;
		return (struct profile_stack){ leaf, 1 };
	}
	size_t size;
	const uint32_t *spots = stack_table_at(&tally->stacks, stack, &size);
	return (struct profile_stack){ spots, (uint32_t)(size / sizeof(uint32_t)) };
}
