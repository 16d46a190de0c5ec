/* Merges the stacks and counts of all tallies, split by hash so that every step is parallel.
 *
 * A named stack is known by 96 bits of its hash: among a billion, the odds that any two agree are
 * below one in 10^11. The order of those hashes is the profile's order, whatever the jobs.
 */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/parallel.h"
#include "profile/merge.h"

enum { SLICE_ITEMS = 16384, SHARD_ITEMS = 256, SHARD_BITS_LIMIT = 12 };

struct digest {
	uint64_t high;
	uint32_t low;
	bool hidden; /* by the filter on objects and symbols */
};

/** One count of one tally, on its way to an entry. */
struct item {
	uint64_t high;
	uint32_t low, context;
	uint32_t source, stack;
	const struct weight *weight;
};

/** A part of one source: of its digests, and later of its counts. */
struct slice {
	uint32_t source;
	size_t first, end;
};

struct shard {
	size_t first_item, end_item;
	size_t first_stack, first_entry; /* at first, their counts */
};

struct stacker {
	struct u32_vec frames;
	struct arena arena;
} __attribute__((aligned(PC_CACHE_LINE)));

struct stacking {
	struct merge *merge;
	struct digest **digests; /* by source: those of its stacks, then those of its leaves */
	VEC(struct slice) slices;
	unsigned shard_bits;
	size_t *positions; /* by slice and shard: how many items, then where they go */
	struct item *items;
	struct shard *shards;
	struct stacker *stackers;
};

static void stacking_deinit(struct stacking *stacking)
{
	struct merge *merge = stacking->merge;
	for (size_t i = 0; stacking->digests && i < merge->sources.count; i++)
		free(stacking->digests[i]);
	for (unsigned i = 0; stacking->stackers && i < merge->jobs; i++) {
		vec_deinit(&stacking->stackers[i].frames);
		arena_adopt(&merge->profile->arena, &stacking->stackers[i].arena);
	}
	free(stacking->digests);
	vec_deinit(&stacking->slices);
	free(stacking->positions);
	free(stacking->items);
	free(stacking->shards);
	free(stacking->stackers);
}

/** Replaces what out holds with the profile's frames for one stack of a tally. */
static bool translate(const struct merge *merge, const struct merge_source *source, uint32_t number,
	struct u32_vec *out)
{
	uint32_t leaf;
	struct profile_stack spots = tally_stack(source->tally, number, &leaf);
	out->count = 0;
	if (!vec_reserve(out, spots.depth))
		return false;
	for (uint32_t i = 0; i < spots.depth; i++) {
		struct frame_run run = source->runs[spots.frames[i]];
		if (PC_LIKELY(run.count == 1))
			out->items[out->count++] = run.first;
		else if (!vec_append(out, merge->run_frames.items + run.first, run.count) ||
			!vec_reserve(out, spots.depth))
			return false;
	}
	if (!(merge->profile->detail & PROFILE_STACKS))
		out->count = 1;
	return true;
}

static struct pc_error *digest_slice(void *context, size_t number, unsigned worker)
{
	const struct stacking *stacking = context;
	const struct merge *merge = stacking->merge;
	const struct sample_filter *filter = merge->request->filter;
	const struct slice *slice = &stacking->slices.items[number];
	const struct merge_source *source = &merge->sources.items[slice->source];
	struct u32_vec *frames = &stacking->stackers[worker].frames;
	uint32_t stacks = source->tally->stacks.count;
	for (uint32_t i = (uint32_t)slice->first; i < slice->end; i++) {
		PC_TRY_ALLOC(translate(
			merge, source, i < stacks ? i : (i - stacks) | STACK_IS_LEAF, frames));
		XXH128_hash_t hash = XXH3_128bits(frames->items, frames->count * sizeof(uint32_t));
		stacking->digests[slice->source][i] = (struct digest){ hash.high64,
			(uint32_t)hash.low64,
			filter && !profile_keeps_frame(merge->profile, filter, frames->items[0]) };
	}
	return NULL;
}

static struct pc_error *add_slices(struct stacking *stacking, uint32_t source, size_t count)
{
	for (size_t first = 0; first < count; first += SLICE_ITEMS)
		PC_TRY_ALLOC(vec_push(&stacking->slices,
			(struct slice){ source, first, PC_MIN(first + SLICE_ITEMS, count) }));
	return NULL;
}

static struct pc_error *digest_stacks(struct stacking *stacking)
{
	const struct merge *merge = stacking->merge;
	PC_TRY_ALLOC(stacking->digests = calloc(merge->sources.count + 1, sizeof(struct digest *)));
	for (uint32_t i = 0; i < merge->sources.count; i++) {
		const struct tally *tally = merge->sources.items[i].tally;
		size_t count = (size_t)tally->stacks.count + tally->spots.count;
		PC_TRY_ALLOC(stacking->digests[i] = calloc(count + 1, sizeof(struct digest)));
		PC_TRY(add_slices(stacking, i, count));
	}
	return parallel_for(stacking->slices.count, merge->jobs, digest_slice, stacking);
}

/** Counts a slice's items by shard or, once there is room for them, puts them in place. */
static struct pc_error *deal_slice(void *context, size_t number, unsigned worker)
{
	const struct stacking *stacking = context;
	const struct slice *slice = &stacking->slices.items[number];
	const struct merge_source *source = &stacking->merge->sources.items[slice->source];
	const struct tally *tally = source->tally;
	size_t *positions = stacking->positions + (number << stacking->shard_bits);
	for (size_t i = slice->first; i < slice->end; i++) {
		const struct tally_count *count = &tally->counts[i];
		if (!count->weight.samples && !count->weight.period)
			continue;
		size_t index = count->stack & STACK_IS_LEAF ?
			(size_t)tally->stacks.count + (count->stack & ~STACK_IS_LEAF) :
			count->stack;
		const struct digest *digest = &stacking->digests[slice->source][index];
		if (digest->hidden)
			continue;
		size_t position = positions[digest->high >> (64 - stacking->shard_bits)]++;
		if (stacking->items)
			stacking->items[position] = (struct item){ digest->high, digest->low,
				source->contexts[count->context_plus_1 - 1], slice->source,
				count->stack, &count->weight };
	}
	return NULL;
}

static struct pc_error *deal_counts(struct stacking *stacking)
{
	const struct merge *merge = stacking->merge;
	size_t total = 0;
	stacking->slices.count = 0;
	for (uint32_t i = 0; i < merge->sources.count; i++) {
		total += merge->sources.items[i].tally->counts_used;
		PC_TRY(add_slices(stacking, i, merge->sources.items[i].tally->count_slots));
	}
	stacking->shard_bits = 1;
	while (stacking->shard_bits < SHARD_BITS_LIMIT &&
		total >> stacking->shard_bits > SHARD_ITEMS)
		stacking->shard_bits++;
	size_t shards = (size_t)1 << stacking->shard_bits, slices = stacking->slices.count;
	stacking->positions = calloc(slices * shards + 1, sizeof(size_t));
	stacking->shards = calloc(shards, sizeof(struct shard));
	PC_TRY_ALLOC(stacking->positions && stacking->shards);
	PC_TRY(parallel_for(slices, merge->jobs, deal_slice, stacking));

	size_t next = 0;
	for (size_t shard = 0; shard < shards; shard++) {
		stacking->shards[shard].first_item = next;
		for (size_t slice = 0; slice < slices; slice++) {
			size_t count = stacking->positions[slice * shards + shard];
			stacking->positions[slice * shards + shard] = next;
			next += count;
		}
		stacking->shards[shard].end_item = next;
	}
	PC_TRY_ALLOC(stacking->items = reallocarray(NULL, next + 1, sizeof(struct item)));
	return parallel_for(slices, merge->jobs, deal_slice, stacking);
}

static int compare_stacks(const struct item *x, const struct item *y)
{
	return PC_COMPARE(x->high, y->high) ?: PC_COMPARE(x->low, y->low);
}

static int compare_items(const void *a, const void *b)
{
	const struct item *x = a, *y = b;
	return compare_stacks(x, y) ?: PC_COMPARE(x->context, y->context);
}

static struct pc_error *sort_shard(void *context, size_t number, unsigned worker)
{
	const struct stacking *stacking = context;
	struct shard *shard = &stacking->shards[number];
	struct item *first = stacking->items + shard->first_item,
		    *end = stacking->items + shard->end_item;
	qsort(first, (size_t)(end - first), sizeof(*first), compare_items);
	size_t stacks = 0, entries = 0;
	for (const struct item *item = first; item < end; item++) {
		stacks += item == first || compare_stacks(item - 1, item);
		entries += item == first || compare_items(item - 1, item);
	}
	shard->first_stack = stacks;
	shard->first_entry = entries;
	return NULL;
}

static struct pc_error *lay_out(struct stacking *stacking, size_t shards)
{
	struct profile *profile = stacking->merge->profile;
	size_t stacks = 0, entries = 0;
	for (struct shard *shard = stacking->shards; shard < stacking->shards + shards; shard++) {
		stacks += shard->first_stack;
		entries += shard->first_entry;
		shard->first_stack = stacks - shard->first_stack;
		shard->first_entry = entries - shard->first_entry;
	}
	if (entries >= INT32_MAX)
		return pc_error_new(PC_ERROR_LIMIT, PC_REMEDY("narrow it with --time or --comms"),
			"the profile has over two billion distinct entries");
	PC_TRY_ALLOC(
		vec_reserve(&profile->stacks, stacks) && vec_reserve(&profile->entries, entries));
	profile->stacks.count = stacks;
	profile->entries.count = entries;
	return NULL;
}

static struct pc_error *write_shard(void *context, size_t number, unsigned worker)
{
	const struct stacking *stacking = context;
	const struct merge *merge = stacking->merge;
	struct profile *profile = merge->profile;
	struct stacker *stacker = &stacking->stackers[worker];
	const struct shard *shard = &stacking->shards[number];
	const struct item *first = stacking->items + shard->first_item;
	size_t stacks = shard->first_stack, entries = shard->first_entry;
	for (const struct item *item = first; item < stacking->items + shard->end_item; item++) {
		if (item == first || compare_stacks(item - 1, item)) {
			struct u32_vec *frames = &stacker->frames;
			PC_TRY_ALLOC(translate(
				merge, &merge->sources.items[item->source], item->stack, frames));
			const uint32_t *copy = arena_copy(
				&stacker->arena, frames->items, frames->count * sizeof(uint32_t));
			PC_TRY_ALLOC(copy);
			profile->stacks.items[stacks++] =
				(struct profile_stack){ copy, (uint32_t)frames->count };
		}
		if (item == first || compare_items(item - 1, item))
			profile->entries.items[entries++] =
				(struct profile_entry){ (uint32_t)stacks - 1, item->context };
		weight_add(&profile->entries.items[entries - 1].weight, *item->weight);
	}
	return NULL;
}

struct pc_error *merge_stacks(struct merge *merge)
{
	PC_DEINIT(stacking) struct stacking stacking = { merge };
	PC_TRY_ALLOC(stacking.stackers = parallel_states(merge->jobs, sizeof(struct stacker)));
	progress_update(merge->request->progress, "merging", 0, 3);
	PC_TRY(digest_stacks(&stacking));
	progress_update(merge->request->progress, "merging", 1, 3);
	PC_TRY(deal_counts(&stacking));
	size_t shards = (size_t)1 << stacking.shard_bits;
	PC_TRY(parallel_for(shards, merge->jobs, sort_shard, &stacking));
	PC_TRY(lay_out(&stacking, shards));
	progress_update(merge->request->progress, "merging", 2, 3);
	return parallel_for(shards, merge->jobs, write_shard, &stacking);
}
