/* A tally's life: its tables and their cap, what is folded or waits, and adding one to another.
 */
#include "profile/tally_state.h"

#include "perfdata/header.h"
#include "profile/data_places.h"

enum { LEAST_CAP = 1 << 20, THREAD_KEY_BYTES = 256, FIELD_KEY_BYTES = 1 << 16 };

uint32_t tally_add_thread(struct tally *tally, uint32_t pid, uint32_t tid, const char *comm)
{
	struct buf *key = &tally->thread_key;
	bool by_name = tally->options.request->detail & PROFILE_NO_IDS;
	key->size = 0;
	buf_u32(key, by_name ? UINT32_MAX : pid);
	buf_u32(key, by_name ? UINT32_MAX : tid);
	buf_puts(key, comm);
	if (key->failed || !vec_reserve(&tally->last_seen_ns, 1))
		return INTERN_NONE;
	uint32_t thread = intern_add(&tally->threads, key->bytes, key->size);
	if (thread == tally->last_seen_ns.count)
		tally->last_seen_ns.items[tally->last_seen_ns.count++] = 0;
	return thread;
}

uint32_t tally_add_context(struct tally *tally, const struct profile_context *key)
{
	return key->thread == INTERN_NONE ? INTERN_NONE :
					    intern_add(&tally->contexts, key, sizeof(*key));
}

/** Under a cap, context number E and spot 0 are kept for what else event E has no room for. */
static bool reserve_other(struct tally *tally)
{
	uint32_t thread = tally_add_thread(tally, UINT32_MAX, UINT32_MAX, "[other]");
	uint32_t other = tally_add_stand_in(tally, OBJECT_OTHER) | STACK_IS_LEAF;
	for (uint32_t event = 0; event < tally->input->header->events.count; event++) {
		struct profile_context key = tally_plain_context(event, thread);
		if (!counts_add(&tally->counts, tally_add_context(tally, &key), other,
			    (struct weight){ 0 }))
			return false;
	}
	return true;
}

struct pc_error *tally_fold(
	struct tally *tally, uint32_t event, uint32_t context, uint32_t leaf, struct weight weight)
{
	leaf |= STACK_IS_LEAF;
	PC_TRY_ALLOC(tally->options.max_bytes);
	tally->folded_samples += weight.samples;
	if (!counts_add(&tally->counts, context, leaf, weight) &&
		!counts_add(&tally->counts, event, leaf, weight))
		PC_TRY_ALLOC(counts_add(&tally->counts, event, STACK_IS_LEAF, weight));
	return NULL;
}

static inline struct pc_error *count_waiting_stack(struct tally *tally)
{
	const struct tally_stack *stack = &tally->waiting;
	if (!stack->depth)
		return NULL;
	uint32_t number = counts_add_stack(&tally->counts, stack->spots, stack->depth, stack->hash);
	if (PC_LIKELY(counts_add(&tally->counts, stack->context, number, stack->weight)))
		return NULL;
	tally->stacks_are_full |= number == INTERN_NONE;
	return tally_fold(tally, stack->event, stack->context, stack->spots[0], stack->weight);
}

struct pc_error *tally_count_chain(struct tally *tally, uint32_t event, uint32_t context,
	uint32_t depth, bool whole, struct weight weight)
{
	uint32_t *spots = tally->chain;
	if (PC_UNLIKELY(!whole || context == INTERN_NONE))
		return tally_fold(tally, event, context, spots[0], weight);
	if (depth == 1)
		return counts_add(&tally->counts, context, spots[0] | STACK_IS_LEAF, weight) ?
			NULL :
			tally_fold(tally, event, context, spots[0], weight);
	PC_TRY(count_waiting_stack(tally));
	uint32_t hash = intern_prefetch(&tally->counts.stacks, spots, depth * sizeof(*spots));
	tally->chain = tally->waiting.spots;
	tally->waiting = (struct tally_stack){ spots, depth, hash, event, context, weight };
	return NULL;
}

/** Counts leaves whose spot is new, or was first met in another context. */
static struct pc_error *count_other_leaves(
	struct tally *tally, const uint32_t *stacks, size_t count)
{
	struct counts *counts = &tally->counts;
	for (size_t i = 0; i < count; i++) {
		uint32_t known =
			key_index_probe(&counts->other_index, stacks[i], tally->leaves[i].context)
				->number;
		if (known != INTERN_NONE)
			__builtin_prefetch(&counts->lists[COUNTS_OTHER].items[known]);
	}
	for (size_t i = 0; i < count; i++)
		PC_TRY_ALLOC(counts_add(
			counts, tally->leaves[i].context, stacks[i], tally->leaves[i].weight));
	return NULL;
}

/* In several passes, so that each count is on its way to the cache before it is needed. */
struct pc_error *tally_count_leaves(struct tally *tally)
{
	struct counts *counts = &tally->counts;
	uint32_t spots[TALLY_LEAVES];
	size_t count = tally->leaf_count;
	tally->leaf_count = 0;
	struct key_index index = counts->spot_index;
	struct count *firsts = counts->lists[COUNTS_BY_SPOT].items;
	for (size_t i = 0; i < count; i++) {
		const struct spot spot = { tally->leaves[i].offset, tally->leaves[i].object };
		const struct key_slot *slot = key_index_probe(&index, spot.offset, spot.object);
		spots[i] = slot->number;
		if (PC_LIKELY(key_slot_holds(slot, spot.offset, spot.object))) {
			__builtin_prefetch(&firsts[slot->number]);
			continue;
		}
		PC_TRY_ALLOC((spots[i] = counts_add_new_spot(counts, spot, true)) != INTERN_NONE);
		index = counts->spot_index;
		firsts = counts->lists[COUNTS_BY_SPOT].items;
	}
	size_t others = 0;
	for (size_t i = 0; i < count; i++) {
		const struct tally_leaf *leaf = &tally->leaves[i];
		if (PC_LIKELY(firsts[spots[i]].context == leaf->context)) {
			weight_add(&firsts[spots[i]].weight, leaf->weight);
			continue;
		}
		spots[others] = spots[i] | STACK_IS_LEAF;
		__builtin_prefetch(&counts->other_index.slots[key_index_home(
			&counts->other_index, spots[others], leaf->context)]);
		tally->leaves[others++] = *leaf;
	}
	return count_other_leaves(tally, spots, others);
}

struct pc_error *tally_flush(struct tally *tally)
{
	PC_TRY(tally_count_branches(tally));
	PC_TRY(tally_count_accesses(tally));
	PC_TRY(count_waiting_stack(tally));
	tally->waiting.depth = 0;
	return tally_count_leaves(tally);
}

static bool take_all_memory(struct tally *tally)
{
	size_t share = (PC_MAX(tally->options.max_bytes, LEAST_CAP) - sizeof(*tally)) / 16;
	size_t bit_bytes = pc_ceil_pow2(share / 32);
	tally->chain_bit_count = 8 * bit_bytes;
	/* Fields can make a context of nearly every sample. */
	size_t for_fields = tally->options.request->fields.keys.count ? 3 * share : 0;
	if (for_fields &&
		!(intern_init_fixed(&tally->field_keys, for_fields) &&
			buf_room(&tally->field_key, FIELD_KEY_BYTES)))
		return false;
	return (tally->chain_bits = calloc(1, bit_bytes)) &&
		counts_init(&tally->counts, 13 * share - 2 * for_fields) &&
		intern_init_fixed(&tally->threads, share) &&
		intern_init_fixed(&tally->contexts, share * 3 / 2 + for_fields) &&
		vec_reserve(&tally->last_seen_ns, tally->threads.entries.capacity + 1) &&
		buf_room(&tally->thread_key, THREAD_KEY_BYTES) && reserve_other(tally);
}

static void start_empty(struct tally *tally)
{
	tally->first_ns = UINT64_MAX;
	tally->last_ns = tally->folded_samples = tally->leaf_count = 0;
	tally->chain = tally->chains[0];
	tally->waiting = (struct tally_stack){ tally->chains[1] };
	for (struct tally_task *task = tally->tasks; task < tally->tasks + TALLY_TASKS; task++) {
		task->until = 0;
		task->thread = INTERN_NONE;
	}
}

static struct pc_error *prepare_for_hardware(struct tally *tally)
{
	const struct profile_traits blank = { 0 };
	PC_TRY_ALLOC(intern_add(&tally->traits, &blank, sizeof(blank)) != INTERN_NONE);
	PC_TRY_ALLOC(
		tally->recent_accesses = calloc(RECENT_ACCESSES, sizeof(struct recent_access)));
	PC_TRY_ALLOC(tally->accesses = calloc(TALLY_ACCESSES, sizeof(struct tally_access)));
	tally->line_bytes = data_line_bytes(tally->input);
	if (tally->options.request->detail & PROFILE_PLACES)
		PC_TRY(data_places_create(tally->input, tally->options.input, &tally->places));
	return NULL;
}

struct pc_error *tally_create(
	const struct input *input, const struct tally_options *options, struct tally **ret)
{
	PC_SCOPED(tally) struct tally *tally = calloc(1, sizeof(*tally));
	PC_TRY_ALLOC(tally);
	tally->input = input;
	tally->options = *options;
	start_empty(tally);
	PC_TRY_ALLOC(
		tally->events = calloc(input->header->events.count + 1, sizeof(*tally->events)));
	PC_TRY_ALLOC(options->max_bytes ? take_all_memory(tally) : counts_init(&tally->counts, 0));
	if (options->request->detail & PROFILE_HARDWARE)
		PC_TRY(prepare_for_hardware(tally));
	*ret = PC_MOVE(tally);
	return NULL;
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	counts_deinit(&tally->counts);
	intern_deinit(&tally->threads);
	intern_deinit(&tally->contexts);
	intern_deinit(&tally->traits);
	intern_deinit(&tally->field_keys);
	buf_deinit(&tally->field_key);
	branch_counts_destroy(tally->branches);
	free(tally->recent_accesses);
	free(tally->accesses);
	data_places_destroy(tally->places);
	vec_deinit(&tally->last_seen_ns);
	buf_deinit(&tally->thread_key);
	free(tally->events);
	free(tally->chain_bits);
	free(tally);
}

bool tally_is_empty(const struct tally *tally)
{
	return tally->first_ns > tally->last_ns;
}

void tally_clear(struct tally *tally)
{
	if (tally_is_empty(tally))
		return;
	counts_clear(&tally->counts);
	intern_clear(&tally->threads);
	intern_clear(&tally->contexts);
	intern_clear(&tally->field_keys);
	memset(tally->events, 0, tally->input->header->events.count * sizeof(*tally->events));
	tally->last_seen_ns.count = 0;
	start_empty(tally);
	if (!tally->options.max_bytes)
		return;
	memset(tally->chain_bits, 0, tally->chain_bit_count / 8);
	tally->stacks_are_full = false;
	reserve_other(tally);
}

/** The other tally's numbers, as this one knows them. Each is looked up once. */
struct absorbing {
	const struct tally *other;
	uint32_t *spots, *contexts; /* plus 1; 0 until it has been found room for */
};

static inline uint32_t absorb_context(
	struct tally *tally, const struct absorbing *from, uint32_t number)
{
	const struct tally *other = from->other;
	if (PC_UNLIKELY(!from->contexts[number])) {
		struct profile_context key = *tally_context_at(other, number);
		const struct tally_thread *thread = tally_thread_at(other, key.thread);
		uint64_t last_seen_ns = other->last_seen_ns.items[key.thread];
		key.thread = tally_add_thread(tally, thread->pid, thread->tid, thread->comm);
		tally_see_thread(tally, key.thread, last_seen_ns);
		const struct interned *fields =
			key.fields ? &other->field_keys.entries.items[key.fields - 1] : NULL;
		if (fields && !tally_add_field_key(tally, fields->bytes, fields->size, &key.fields))
			return INTERN_NONE;
		from->contexts[number] = tally_add_context(tally, &key) + 1;
	}
	return from->contexts[number] - 1;
}

static struct pc_error *absorb_count(
	struct tally *tally, const struct absorbing *from, const struct count *count)
{
	const struct counts *counts = &from->other->counts;
	uint32_t leaf, *spots = from->spots, *chain = tally->chain;
	struct profile_stack stack = counts_stack(counts, count->stack, &leaf);
	bool whole = true;
	for (uint32_t i = 0; i < stack.depth; i++) {
		uint32_t theirs = stack.frames[i], ours = spots[theirs] - 1;
		if (PC_UNLIKELY(ours == INTERN_NONE)) {
			ours = counts_add_spot(&tally->counts, counts->spots.items[theirs], i == 0);
			spots[theirs] = ours + 1;
			whole = ours != INTERN_NONE;
			stack.depth = whole ? stack.depth : 0;
		}
		chain[i] = ours;
	}
	return tally_count_chain(tally, tally_context_at(from->other, count->context)->event,
		absorb_context(tally, from, count->context), stack.depth, whole, count->weight);
}

struct pc_error *tally_absorb(struct tally *tally, struct tally *other)
{
	PC_TRY(tally_flush(other));
	size_t spots = other->counts.spots.count;
	PC_AUTO_FREE uint32_t *numbers =
		calloc(spots + other->contexts.entries.count + 1, sizeof(uint32_t));
	PC_TRY_ALLOC(numbers);
	const struct absorbing from = { other, numbers, numbers + spots };

	tally->first_ns = PC_MIN(tally->first_ns, other->first_ns);
	tally->last_ns = PC_MAX(tally->last_ns, other->last_ns);
	tally->folded_samples += other->folded_samples;
	for (size_t i = 0; i < tally->input->header->events.count; i++) {
		for (int cause = 0; cause < CUT_KINDS; cause++)
			tally->events[i].cut_samples[cause] += other->events[i].cut_samples[cause];
		weight_add(&tally->events[i].seen, other->events[i].seen);
		tally->events[i].seen_weight += other->events[i].seen_weight;
		weight_faults_add(&tally->events[i].weight_faults, other->events[i].weight_faults);
	}
	for (int list = 0; list < COUNT_LISTS; list++)
		vec_for_each (count, &other->counts.lists[list])
			if (count->weight.samples)
				PC_TRY(absorb_count(tally, &from, count));
	return tally_flush(tally);
}
