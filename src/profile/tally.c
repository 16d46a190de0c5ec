/* Counts samples into one worker's tables, folding what does not fit under a cap. */
#include "profile/tally_state.h"

#include "perfdata/header.h"
#include "perfdata/timeline.h"
#include "profile/off_cpu.h"

enum { FIRST_COUNT_SLOTS = 1024, LEAST_CAP = 1 << 20 };

static inline struct tally_count *probe_count(
	const struct tally *tally, uint32_t context, uint32_t stack)
{
	size_t mask = tally->count_slots - 1;
	for (size_t at = hash_u64((uint64_t)context << 32 | stack) & mask;; at = (at + 1) & mask) {
		struct tally_count *count = &tally->counts[at];
		if ((count->stack == stack && count->context_plus_1 == context + 1) ||
			!count->context_plus_1)
			return count;
	}
}

static bool grow_counts(struct tally *tally)
{
	size_t old_slots = tally->count_slots,
	       slots = old_slots ? old_slots * 2 : FIRST_COUNT_SLOTS;
	struct tally_count *grown = calloc(slots, sizeof(*grown));
	if (!grown)
		return false;
	PC_AUTO_FREE struct tally_count *old = tally->counts;
	tally->counts = grown;
	tally->count_slots = slots;
	for (size_t i = 0; i < old_slots; i++)
		if (old[i].context_plus_1)
			*probe_count(tally, old[i].context_plus_1 - 1, old[i].stack) = old[i];
	return true;
}

static bool make_room_for_count(struct tally *tally, uint32_t stack)
{
	/* Under a cap, whole stacks leave a third of the room to leaves. */
	size_t eighths = stack & STACK_IS_LEAF ? 6 : 4;
	if (tally->counts_used >= tally->max_count_slots / 8 * eighths)
		return false;
	return tally->counts_used < tally->count_slots / 8 * 6 || grow_counts(tally);
}

static inline bool add_count(
	struct tally *tally, uint32_t context, uint32_t stack, struct weight weight)
{
	if (PC_UNLIKELY(context == STACK_NONE || stack == STACK_NONE))
		return false;
	struct tally_count *count = probe_count(tally, context, stack);
	if (PC_UNLIKELY(!count->context_plus_1)) {
		if (!make_room_for_count(tally, stack))
			return false;
		count = probe_count(tally, context, stack);
		*count = (struct tally_count){ stack, context + 1 };
		tally->counts_used++;
	}
	weight_add(&count->weight, weight);
	return true;
}

/** The spot's number, or STACK_NONE. */
static inline uint32_t add_spot(struct tally *tally, uint32_t object, uint64_t offset)
{
	struct spot *cached =
		&tally->cached_spots[(offset * 0x9e3779b97f4a7c15ULL >> 40) % TALLY_CACHED_SPOTS];
	if (PC_UNLIKELY(cached->offset != offset || cached->object != object || !cached->number)) {
		*cached = (struct spot){ offset, object };
		cached->number = stack_table_add(&tally->spots, cached, sizeof(*cached)) + 1;
	}
	return cached->number - 1;
}

static inline uint32_t add_frame(struct tally *tally, const struct frame *frame)
{
	if (PC_UNLIKELY(frame->object == OBJECT_NONE))
		return add_spot(tally, OBJECT_UNMAPPED + frame->mode, frame->address);
	return add_spot(tally, frame->object, frame->offset - frame->is_return);
}

/** Callers stop short of the cap on spots, so that leaves still fit. */
static bool has_room_for_callers(const struct tally *tally)
{
	return !tally->spots.max_bytes ||
		stack_table_bytes(&tally->spots) < tally->spots.max_bytes / 2;
}

/** Sets tally->thread, to STACK_NONE if it does not fit. */
static void switch_thread(struct tally *tally, uint32_t pid, uint32_t tid, const char *comm)
{
	struct buf *key = &tally->thread_key;
	key->size = 0;
	buf_u32(key, pid);
	buf_u32(key, tid);
	buf_puts(key, comm);
	buf_repeat(key, 0, 4 - key->size % 4);
	const struct sample_filter *filter = tally->options.request->filter;
	tally->thread_hidden = filter && !filter_keeps_thread(filter, pid, tid, comm);
	tally->thread = STACK_NONE;
	if (key->failed || !vec_reserve(&tally->last_seen_ns, 1))
		return;
	tally->thread = stack_table_add(&tally->threads, key->bytes, key->size);
	if (tally->thread == tally->last_seen_ns.count)
		tally->last_seen_ns.items[tally->last_seen_ns.count++] = 0;
}

static inline void see_thread(
	struct tally *tally, uint32_t pid, uint32_t tid, const char *comm, uint64_t time_ns)
{
	const struct tally_thread *last = (const struct tally_thread *)tally->thread_key.bytes;
	if (tally->thread == STACK_NONE || last->tid != tid || last->pid != pid ||
		strcmp(last->comm, comm) != 0)
		switch_thread(tally, pid, tid, comm);
	if (tally->thread != STACK_NONE && time_ns > tally->last_seen_ns.items[tally->thread])
		tally->last_seen_ns.items[tally->thread] = time_ns;
}

static inline uint32_t add_context(struct tally *tally, const struct profile_context *key)
{
	if (key->thread == STACK_NONE)
		return STACK_NONE;
	if (tally->context == STACK_NONE || memcmp(key, &tally->context_key, sizeof(*key)) != 0) {
		tally->context_key = *key;
		tally->context = stack_table_add(&tally->contexts, key, sizeof(*key));
	}
	return tally->context;
}

static struct profile_context plain_context(uint32_t event, uint32_t thread)
{
	return (struct profile_context){ .event = event,
		.thread = thread,
		.cpu = -1,
		.socket = -1,
		.die = -1,
		.core = -1,
		.node = -1 };
}

/** Under a cap, context number E and spot 0 are kept for what else event E has no room for. */
static bool reserve_other(struct tally *tally)
{
	switch_thread(tally, UINT32_MAX, UINT32_MAX, "[other]");
	uint32_t other = add_spot(tally, OBJECT_OTHER, 0) | STACK_IS_LEAF;
	for (uint32_t event = 0; event < tally->input->header->events.count; event++) {
		struct profile_context key = plain_context(event, tally->thread);
		if (!add_count(tally, add_context(tally, &key), other, (struct weight){ 0 }))
			return false;
	}
	return true;
}

/** Counts the depth spots in tally->chain. If whole is false, only the first is known. */
static inline struct pc_error *count_chain(struct tally *tally, uint32_t event, uint32_t context,
	uint32_t depth, bool whole, struct weight weight)
{
	uint32_t leaf = tally->chain[0] | STACK_IS_LEAF, stack = leaf;
	if (PC_LIKELY(whole)) {
		if (depth > 1)
			stack = stack_table_add(
				&tally->stacks, tally->chain, depth * sizeof(uint32_t));
		if (PC_LIKELY(add_count(tally, context, stack, weight)))
			return NULL;
	}
	PC_TRY_ALLOC(tally->options.max_bytes);
	tally->folded_samples += weight.samples;
	if (!add_count(tally, context, leaf, weight) && !add_count(tally, event, leaf, weight))
		PC_TRY_ALLOC(add_count(tally, event, STACK_IS_LEAF, weight));
	return NULL;
}

static struct pc_error *count_stack(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, uint32_t event, uint32_t context, struct weight weight)
{
	unsigned max_depth = tally->options.request->max_stack ?: RESOLVE_DEPTH_LIMIT;
	struct frames frames = resolver_chain(resolver, sample, max_depth);
	const struct frame *frame = frames.items, *end = frame + frames.count;
	if (frames.cut)
		tally->events[event].cut_samples += weight.samples;

	/* The leaf is the sample's own address. A chain can start a little past it, or, where the
	 * kernel's part is left out, in user space. */
	struct frame leaf = *frame;
	if (PC_UNLIKELY(leaf.address != sample->ip && sample->ip))
		leaf = resolver_place(resolver, sample, sample->cpumode, sample->ip);
	if (leaf.mode == frame->mode)
		frame++;
	else if (frames.count == max_depth)
		end--;

	uint32_t *out = tally->chain;
	*out++ = add_frame(tally, &leaf);
	bool whole = tally->chain[0] != STACK_NONE && has_room_for_callers(tally);
	for (; whole && frame < end; frame++) {
		*out = add_frame(tally, frame);
		whole = *out++ != STACK_NONE;
	}
	return count_chain(tally, event, context, (uint32_t)(out - tally->chain), whole, weight);
}

static void add_details(const struct tally *tally, const struct sample *sample, int cpu,
	struct profile_context *key)
{
	const struct profile_request *request = tally->options.request;
	const struct input *input = tally->input;
	if (request->time_bucket_ns)
		key->time_ns = sample->time - sample->time % request->time_bucket_ns;
	if (request->detail & PROFILE_CPUS)
		key->cpu = cpu;
	if (request->detail & PROFILE_DATA)
		key->data_address = sample->addr;
	if (request->detail & PROFILE_TOPOLOGY) {
		struct cpu_place place = input->timeline && !input->topology ?
			timeline_place_at(input->timeline, cpu, sample->time) :
			topology_place(input->topology, cpu);
		key->socket = place.socket;
		key->die = place.die;
		key->core = place.core;
		key->node = place.node;
	}
}

struct pc_error *tally_add(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, uint32_t event, int cpu)
{
	struct weight weight = { sample->count, sample->period };
	struct profile_context key = plain_context(event, 0);
	const struct off_cpu *off_cpu = tally->input->off_cpu;
	bool has_stack = true;
	if (PC_UNLIKELY(off_cpu && event == off_cpu->event)) {
		const struct absence *absence = off_cpu_find(off_cpu, sample);
		if (!absence)
			return NULL;
		weight.period = absence->length_ns;
		key.state = absence->state;
		has_stack = absence->sampled;
	}
	weight_add(&tally->events[event].seen, weight);
	tally->first_ns = PC_MIN(tally->first_ns, sample->time);
	tally->last_ns = PC_MAX(tally->last_ns, sample->time);
	see_thread(tally, sample->pid, sample->tid, resolver_comm(resolver, sample), sample->time);
	if (tally->thread_hidden)
		return NULL;
	key.thread = tally->thread;
	add_details(tally, sample, cpu, &key);
	uint32_t context = add_context(tally, &key);

	if (PC_UNLIKELY(!has_stack)) {
		tally->chain[0] = add_spot(tally, OBJECT_NO_STACK, 0);
	} else if (tally->options.request->detail & PROFILE_STACKS) {
		return count_stack(tally, resolver, sample, event, context, weight);
	} else {
		struct frame leaf = resolver_place(resolver, sample, sample->cpumode, sample->ip);
		tally->chain[0] = add_frame(tally, &leaf);
	}
	return count_chain(tally, event, context, 1, true, weight);
}

static void share_out_cap(struct tally *tally)
{
	size_t sixteenth = (PC_MAX(tally->options.max_bytes, LEAST_CAP) - sizeof(*tally)) / 16;
	tally->stacks.max_bytes = 6 * sixteenth;
	tally->spots.max_bytes = 4 * sixteenth;
	tally->threads.max_bytes = tally->contexts.max_bytes = sixteenth;
	size_t slots = pc_ceil_pow2(4 * sixteenth / sizeof(struct tally_count) + 1) / 2;
	tally->max_count_slots = PC_MAX(slots, FIRST_COUNT_SLOTS);
}

struct pc_error *tally_create(
	const struct input *input, const struct tally_options *options, struct tally **ret)
{
	PC_SCOPED(tally) struct tally *tally = calloc(1, sizeof(*tally));
	PC_TRY_ALLOC(tally);
	tally->input = input;
	tally->options = *options;
	tally->max_count_slots = SIZE_MAX;
	tally->first_ns = UINT64_MAX;
	tally->thread = tally->context = STACK_NONE;
	tally->events = calloc(input->header->events.count + 1, sizeof(*tally->events));
	PC_TRY_ALLOC(tally->events && grow_counts(tally));
	if (options->max_bytes) {
		share_out_cap(tally);
		PC_TRY_ALLOC(reserve_other(tally));
	}
	*ret = PC_MOVE(tally);
	return NULL;
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	stack_table_deinit(&tally->spots);
	stack_table_deinit(&tally->stacks);
	stack_table_deinit(&tally->threads);
	stack_table_deinit(&tally->contexts);
	vec_deinit(&tally->last_seen_ns);
	buf_deinit(&tally->thread_key);
	free(tally->counts);
	free(tally->events);
	free(tally);
}

void tally_clear(struct tally *tally)
{
	/* Kept, a full table of spots would turn every later stack away. */
	size_t spots_cap = tally->spots.max_bytes;
	if (!has_room_for_callers(tally))
		stack_table_deinit(&tally->spots);
	tally->spots.max_bytes = spots_cap;
	stack_table_clear(&tally->spots);
	stack_table_clear(&tally->stacks);
	stack_table_clear(&tally->threads);
	stack_table_clear(&tally->contexts);
	memset(tally->cached_spots, 0, sizeof(tally->cached_spots));
	memset(tally->counts, 0, tally->count_slots * sizeof(*tally->counts));
	memset(tally->events, 0, tally->input->header->events.count * sizeof(*tally->events));
	tally->last_seen_ns.count = tally->counts_used = 0;
	tally->first_ns = UINT64_MAX;
	tally->last_ns = tally->folded_samples = 0;
	tally->thread = tally->context = STACK_NONE;
	if (tally->options.max_bytes)
		reserve_other(tally);
}

static struct pc_error *absorb_count(struct tally *tally, const struct tally *other,
	const struct tally_count *count, struct weight weight)
{
	struct profile_context key = *(const struct profile_context *)tally_item(
		&other->contexts, count->context_plus_1 - 1);
	const struct tally_thread *thread = tally_item(&other->threads, key.thread);
	see_thread(tally, thread->pid, thread->tid, thread->comm,
		other->last_seen_ns.items[key.thread]);
	key.thread = tally->thread;

	uint32_t leaf;
	struct profile_stack stack = tally_stack(other, count->stack, &leaf);
	bool whole = true;
	for (uint32_t i = 0; whole && i < stack.depth; i++) {
		const struct spot *spot = tally_item(&other->spots, stack.frames[i]);
		tally->chain[i] = i != 1 || has_room_for_callers(tally) ?
			add_spot(tally, spot->object, spot->offset) :
			STACK_NONE;
		whole = tally->chain[i] != STACK_NONE;
	}
	return count_chain(tally, key.event, add_context(tally, &key), stack.depth, whole, weight);
}

static uint64_t scale(uint64_t value, unsigned numerator, unsigned denominator)
{
	return (uint64_t)((__uint128_t)value * numerator / denominator);
}

static struct pc_error *absorb_scaled(
	struct tally *tally, const struct tally *other, unsigned numerator, unsigned denominator)
{
	tally->first_ns = PC_MIN(tally->first_ns, other->first_ns);
	tally->last_ns = PC_MAX(tally->last_ns, other->last_ns);
	tally->folded_samples += scale(other->folded_samples, numerator, denominator);
	for (size_t i = 0; i < tally->input->header->events.count; i++) {
		const struct tally_event *event = &other->events[i];
		tally->events[i].cut_samples += scale(event->cut_samples, numerator, denominator);
		tally->events[i].seen.samples += scale(event->seen.samples, numerator, denominator);
		tally->events[i].seen.period += scale(event->seen.period, numerator, denominator);
	}
	for (size_t i = 0; i < other->count_slots; i++) {
		const struct tally_count *count = &other->counts[i];
		struct weight weight = { scale(count->weight.samples, numerator, denominator),
			scale(count->weight.period, numerator, denominator) };
		if (weight.samples)
			PC_TRY(absorb_count(tally, other, count, weight));
	}
	return NULL;
}

struct pc_error *tally_absorb(struct tally *tally, const struct tally *other)
{
	return absorb_scaled(tally, other, 1, 1);
}

struct pc_error *tally_decay(struct tally *tally, unsigned numerator, unsigned denominator)
{
	PC_SCOPED(tally) struct tally *kept = NULL;
	PC_TRY(tally_create(tally->input, &tally->options, &kept));
	PC_TRY(absorb_scaled(kept, tally, numerator, denominator));
	tally_clear(tally);
	return tally_absorb(tally, kept);
}
