/* Counts samples into one worker's tables, folding what does not fit under a cap. */
#include "profile/tally_state.h"

#include "perfdata/header.h"
#include "perfdata/timeline.h"
#include "profile/off_cpu.h"

enum { LEAST_CAP = 1 << 20 };

static inline struct spot spot_of(const struct frame *frame)
{
	if (PC_UNLIKELY(frame->object == OBJECT_NONE))
		return (struct spot){ frame->address, OBJECT_UNMAPPED + frame->mode };
	return (struct spot){ frame->offset - frame->is_return, frame->object };
}

static inline uint32_t add_frame(struct tally *tally, const struct frame *frame, bool is_leaf)
{
	return counts_add_spot(&tally->counts, spot_of(frame), is_leaf);
}

static uint32_t add_stand_in(struct tally *tally, uint32_t object)
{
	return counts_add_spot(&tally->counts, (struct spot){ 0, object }, true);
}

/** Sets tally->thread, to STACK_NONE if it does not fit. */
static void switch_thread(struct tally *tally, uint32_t pid, uint32_t tid, const char *comm)
{
	struct buf *key = &tally->thread_key;
	key->size = 0;
	tally->pid = pid;
	tally->tid = tid;
	bool by_name = tally->options.request->detail & PROFILE_NO_IDS;
	buf_u32(key, by_name ? UINT32_MAX : pid);
	buf_u32(key, by_name ? UINT32_MAX : tid);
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
	if (tally->thread == STACK_NONE || tally->tid != tid || tally->pid != pid ||
		(comm != tally->comm && strcmp(last->comm, comm) != 0))
		switch_thread(tally, pid, tid, comm);
	tally->comm = NULL;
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
	uint32_t other = add_stand_in(tally, OBJECT_OTHER) | STACK_IS_LEAF;
	for (uint32_t event = 0; event < tally->input->header->events.count; event++) {
		struct profile_context key = plain_context(event, tally->thread);
		if (!counts_add(
			    &tally->counts, add_context(tally, &key), other, (struct weight){ 0 }))
			return false;
	}
	return true;
}

/** Counts the depth spots in tally->chain. If whole is false, only the first is known. */
static PC_ALWAYS_INLINE struct pc_error *count_chain(struct tally *tally, uint32_t event,
	uint32_t context, uint32_t depth, bool whole, struct weight weight)
{
	uint32_t leaf = tally->chain[0] | STACK_IS_LEAF;
	if (PC_LIKELY(whole && context != STACK_NONE)) {
		uint32_t stack =
			depth == 1 ? leaf : counts_add_stack(&tally->counts, tally->chain, depth);
		if (PC_LIKELY(counts_add(&tally->counts, context, stack, weight)))
			return NULL;
	}
	PC_TRY_ALLOC(tally->options.max_bytes);
	tally->folded_samples += weight.samples;
	if (!counts_add(&tally->counts, context, leaf, weight) &&
		!counts_add(&tally->counts, event, leaf, weight))
		PC_TRY_ALLOC(counts_add(&tally->counts, event, STACK_IS_LEAF, weight));
	return NULL;
}

/** Moves the queue on by one: counts the oldest, and looks up the middle one. */
static PC_ALWAYS_INLINE struct pc_error *move_queue(
	struct tally *tally, struct tally_waiter **ret_free)
{
	struct counts *counts = &tally->counts;
	struct tally_waiter *middle =
		&tally->waiters[(tally->next_waiter + TALLY_WAITERS / 2) % TALLY_WAITERS];
	struct tally_waiter *oldest = &tally->waiters[tally->next_waiter++ % TALLY_WAITERS];
	if (middle->present) {
		middle->number = counts_add_spot(counts, middle->spot, true);
		if (middle->number != STACK_NONE)
			__builtin_prefetch(&counts->lists[COUNTS_BY_SPOT].items[middle->number]);
	}
	if (oldest->present) {
		tally->chain[0] = oldest->number;
		PC_TRY(count_chain(tally, oldest->event, oldest->context, 1, true, oldest->weight));
	}
	oldest->present = false;
	*ret_free = oldest;
	return NULL;
}

/** Field by field: a wide copy of what was just stored in pieces would stall the CPU. */
static PC_ALWAYS_INLINE struct pc_error *queue_leaf(struct tally *tally, struct spot spot,
	uint32_t event, uint32_t context, struct weight weight)
{
	const struct key_index *index = &tally->counts.spot_index;
	struct tally_waiter *waiter;
	__builtin_prefetch(&index->slots[key_index_home(index, spot.offset, spot.object)]);
	PC_TRY(move_queue(tally, &waiter));
	waiter->spot.offset = spot.offset;
	waiter->spot.object = spot.object;
	waiter->weight = weight;
	waiter->event = event;
	waiter->context = context;
	waiter->present = true;
	return NULL;
}

struct pc_error *tally_flush(struct tally *tally)
{
	struct tally_waiter *unused;
	for (size_t i = 0; i < TALLY_WAITERS; i++)
		PC_TRY(move_queue(tally, &unused));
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
	*out++ = add_frame(tally, &leaf, true);
	bool whole = tally->chain[0] != STACK_NONE;
	for (; whole && frame < end; frame++) {
		*out = add_frame(tally, frame, false);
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

static inline uint32_t context_of(
	struct tally *tally, const struct sample *sample, uint32_t event, int cpu, uint32_t state)
{
	const struct profile_request *request = tally->options.request;
	const struct profile_context *last = &tally->context_key;
	bool varies =
		request->time_bucket_ns || request->detail & (PROFILE_DATA | PROFILE_TOPOLOGY);
	if (PC_LIKELY(!varies && tally->context != STACK_NONE && last->thread == tally->thread &&
		    last->event == event && last->state == state &&
		    last->cpu == (request->detail & PROFILE_CPUS ? cpu : -1)))
		return tally->context;
	struct profile_context key = plain_context(event, tally->thread);
	key.state = state;
	add_details(tally, sample, cpu, &key);
	return add_context(tally, &key);
}

struct pc_error *tally_add(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, uint32_t event, int cpu)
{
	struct weight weight = { sample->count, sample->period };
	uint32_t state = STATE_RUNNING;
	const struct off_cpu *off_cpu = tally->input->off_cpu;
	bool has_stack = true;
	if (PC_UNLIKELY(off_cpu && event == off_cpu->event)) {
		const struct absence *absence = off_cpu_find(off_cpu, sample);
		if (!absence)
			return NULL;
		weight.period = absence->length_ns;
		state = absence->state;
		has_stack = absence->sampled;
	}
	weight_add(&tally->events[event].seen, weight);
	tally->first_ns = PC_MIN(tally->first_ns, sample->time);
	tally->last_ns = PC_MAX(tally->last_ns, sample->time);
	const char *comm = resolver_comm(resolver, sample);
	see_thread(tally, sample->pid, sample->tid, comm, sample->time);
	tally->comm = tally->input->recording ? comm : NULL;
	if (tally->thread_hidden)
		return NULL;
	uint32_t context = context_of(tally, sample, event, cpu, state);

	if (PC_UNLIKELY(!has_stack)) {
		tally->chain[0] = add_stand_in(tally, OBJECT_NO_STACK);
	} else if (tally->options.request->detail & PROFILE_STACKS) {
		return count_stack(tally, resolver, sample, event, context, weight);
	} else {
		struct frame leaf = resolver_place(resolver, sample, sample->cpumode, sample->ip);
		if (tally->options.lags)
			return queue_leaf(tally, spot_of(&leaf), event, context, weight);
		tally->chain[0] = add_frame(tally, &leaf, true);
	}
	return count_chain(tally, event, context, 1, true, weight);
}

struct pc_error *tally_create(
	const struct input *input, const struct tally_options *options, struct tally **ret)
{
	PC_SCOPED(tally) struct tally *tally = calloc(1, sizeof(*tally));
	PC_TRY_ALLOC(tally);
	tally->input = input;
	tally->options = *options;
	tally->first_ns = UINT64_MAX;
	tally->thread = tally->context = STACK_NONE;
	tally->events = calloc(input->header->events.count + 1, sizeof(*tally->events));
	size_t share = options->max_bytes ?
		(PC_MAX(options->max_bytes, LEAST_CAP) - sizeof(*tally)) / 16 :
		0;
	tally->threads.max_bytes = tally->contexts.max_bytes = share;
	PC_TRY_ALLOC(tally->events && counts_init(&tally->counts, 13 * share));
	PC_TRY_ALLOC(!share || reserve_other(tally));
	*ret = PC_MOVE(tally);
	return NULL;
}

void tally_destroy(struct tally *tally)
{
	if (!tally)
		return;
	counts_deinit(&tally->counts);
	stack_table_deinit(&tally->threads);
	stack_table_deinit(&tally->contexts);
	vec_deinit(&tally->last_seen_ns);
	buf_deinit(&tally->thread_key);
	free(tally->events);
	free(tally);
}

void tally_clear(struct tally *tally)
{
	counts_clear(&tally->counts);
	memset(tally->waiters, 0, sizeof(tally->waiters));
	stack_table_clear(&tally->threads);
	stack_table_clear(&tally->contexts);
	memset(tally->events, 0, tally->input->header->events.count * sizeof(*tally->events));
	tally->last_seen_ns.count = 0;
	tally->first_ns = UINT64_MAX;
	tally->last_ns = tally->folded_samples = 0;
	tally->thread = tally->context = STACK_NONE;
	if (tally->options.max_bytes)
		reserve_other(tally);
}

/** The other tally's numbers, as this one knows them. Each is looked up once. */
struct absorbing {
	const struct tally *other;
	uint32_t *spots, *contexts; /* plus 1; 0 until it has been found room for */
};

static uint32_t absorb_context(struct tally *tally, const struct absorbing *from, uint32_t number)
{
	const struct tally *other = from->other;
	if (!from->contexts[number]) {
		struct profile_context key =
			*(const struct profile_context *)tally_item(&other->contexts, number);
		const struct tally_thread *thread = tally_item(&other->threads, key.thread);
		see_thread(tally, thread->pid, thread->tid, thread->comm,
			other->last_seen_ns.items[key.thread]);
		key.thread = tally->thread;
		from->contexts[number] = add_context(tally, &key) + 1;
	}
	return from->contexts[number] - 1;
}

static struct pc_error *absorb_count(
	struct tally *tally, const struct absorbing *from, const struct count *count)
{
	const struct counts *counts = &from->other->counts;
	const struct profile_context *key = tally_item(&from->other->contexts, count->context);
	uint32_t leaf;
	struct profile_stack stack = counts_stack(counts, count->stack, &leaf);
	bool whole = true;
	for (uint32_t i = 0; whole && i < stack.depth; i++) {
		uint32_t *spot = &from->spots[stack.frames[i]];
		if (PC_UNLIKELY(!*spot))
			*spot = 1 +
				counts_add_spot(&tally->counts,
					counts->spots.items[stack.frames[i]], i == 0);
		tally->chain[i] = *spot - 1;
		whole = *spot;
	}
	return count_chain(tally, key->event, absorb_context(tally, from, count->context),
		stack.depth, whole, count->weight);
}

struct pc_error *tally_absorb(struct tally *tally, const struct tally *other)
{
	size_t spots = other->counts.spots.count;
	PC_AUTO_FREE uint32_t *numbers =
		calloc(spots + other->contexts.count + 1, sizeof(uint32_t));
	PC_TRY_ALLOC(numbers);
	const struct absorbing from = { other, numbers, numbers + spots };

	tally->first_ns = PC_MIN(tally->first_ns, other->first_ns);
	tally->last_ns = PC_MAX(tally->last_ns, other->last_ns);
	tally->folded_samples += other->folded_samples;
	for (size_t i = 0; i < tally->input->header->events.count; i++) {
		tally->events[i].cut_samples += other->events[i].cut_samples;
		weight_add(&tally->events[i].seen, other->events[i].seen);
	}
	for (int list = 0; list < COUNT_LISTS; list++)
		vec_for_each (count, &other->counts.lists[list])
			if (count->weight.samples)
				PC_TRY(absorb_count(tally, &from, count));
	return NULL;
}
