/* Counts samples into a tally: each adds its measure to the count of its context and its stack.
 *
 * The request decides which keys make a context, in tally_context_key(), and whether a stack is
 * more than its leaf. measure_of() is what a sample adds. Everything else here is for speed.
 *
 * There are two specialised loops, each of which hands what it cannot do to the general way:
 *
 * - tally_add_records() serves a request for nothing but threads and addresses. It reads the fields
 *   that it needs straight from the records, and keeps its sums in registers.
 * - count_plain_stack() places a call chain and numbers its frames in one pass, if the kernel wrote
 *   all of the chain and no limit cuts it.
 */
#include "profile/tally_task.h"

#include "base/hash.h"
#include "perfdata/header.h"
#include "perfdata/record_iter.h"
#include "profile/unwinder.h"

/* With only these, a context changes only when the event or the CPU does. */
#define STEADY_DETAILS (DETAILS_OF_ADDRESSES | PROFILE_CPUS)

enum { RECORDS_AHEAD_BYTES = 1024, SPOTS_AHEAD_BYTES = 256, SHORT_CHAIN = 6, CACHED_SLOTS = 16384 };

static inline struct weight measure_of(const struct sample *sample)
{
	return (struct weight){ sample->count, sample->period };
}

static uint32_t find_context(struct tally *tally, struct tally_task *task,
	const struct sample *sample, uint32_t event, int cpu)
{
	struct profile_context key = tally_context_key(tally, sample, event, task->thread, cpu);
	task->event = event;
	task->cpu = cpu;
	return tally_context_of_task(tally, task, &key);
}

static inline uint32_t context_of(struct tally *tally, struct tally_task *task,
	const struct sample *sample, uint32_t event, int cpu)
{
	const struct profile_request *request = tally->options.request;
	if (PC_LIKELY(task->context != INTERN_NONE && task->event == event && task->cpu == cpu &&
		    !(request->detail & ~STEADY_DETAILS) && !request->time_bucket_ns))
		return task->context;
	return find_context(tally, task, sample, event, cpu);
}

static inline unsigned most_frames(const struct tally *tally)
{
	return tally->options.request->max_stack ?: RESOLVE_DEPTH_LIMIT;
}

/** Places a stack, and counts it if it is cut. */
static inline struct frames see_stack(
	struct tally *tally, struct resolver *resolver, const struct sample *sample, uint32_t event)
{
	struct frames frames = resolver_chain(resolver, sample, most_frames(tally));
	if (frames.cut)
		tally->events[event].cut_samples[frames.cut] += sample->count;
	return frames;
}

/** Whether the processor noted the sample's address itself, some time before the interrupt. IBS's
 * own events have the flag without the attr's level, and PEBS at level 1 the reverse. */
static inline bool is_precise(const struct tally *tally, const struct sample *sample)
{
	return sample->ip &&
		(sample->misc & PERF_RECORD_MISC_EXACT_IP ||
			tally->input->header->events.items[sample->event].attr.precise_ip);
}

/** Whether the program ran on from the sample's own frame to the first of its chain. */
static bool has_skid(const struct tally *tally, const struct sample *sample,
	const struct frame *leaf, const struct frame *first)
{
	if (leaf->address == first->address || !is_precise(tally, sample))
		return false;
	return leaf->mode == first->mode ||
		(leaf->mode == PERF_RECORD_MISC_KERNEL &&
			!tally->input->header->events.items[sample->event]
				 .attr.exclude_callchain_kernel);
}

static struct pc_error *count_any_stack(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, uint32_t event, uint32_t context)
{
	struct frames frames = see_stack(tally, resolver, sample, event);
	const struct frame *frame = frames.items, *end = frame + frames.count;

	/* The leaf is the sample's own address. A chain can start past it, or, where the kernel's
	 * part is left out, in user space. */
	struct frame leaf = *frame;
	if (PC_UNLIKELY(leaf.address != sample->ip && sample->ip))
		leaf = resolver_place(resolver, sample, sample->cpumode, sample->ip);
	/* The kernel calls no user code: it was entered between the sample and the interrupt. */
	if (leaf.mode == PERF_RECORD_MISC_USER)
		while (frame < end && frame->mode == PERF_RECORD_MISC_KERNEL)
			frame++;

	uint32_t *out = tally->chain;
	*out++ = counts_add_spot(&tally->counts, spot_of(&leaf), true);
	bool whole = tally->chain[0] != INTERN_NONE;
	if (frame < end && has_skid(tally, sample, &leaf, frame)) {
		*out = tally_add_stand_in(tally, OBJECT_SKID);
		whole &= *out++ != INTERN_NONE;
	} else if (frame < end && leaf.mode == frame->mode) {
		frame++;
	} else if (frames.count == most_frames(tally)) {
		end--;
	}
	for (; whole && frame < end; frame++) {
		*out = counts_add_spot(&tally->counts, spot_of(frame), false);
		whole = *out++ != INTERN_NONE;
	}
	return tally_count_chain(
		tally, event, context, (uint32_t)(out - tally->chain), whole, measure_of(sample));
}

/** The longest chain, marks included, that no limit has cut or will. */
static inline uint32_t most_plain_entries(const struct tally *tally, uint32_t event)
{
	uint32_t recorded = stack_frame_limit(&tally->input->header->events.items[event].attr);
	return PC_MIN(recorded, PC_MIN(most_frames(tally), RESOLVE_DEPTH_LIMIT));
}

/** Whether the chain is whole, and starts with the sample's own mode. A mark at its end may
 * tell of a cut. */
static inline bool has_plain_stack(const struct sample *sample, uint32_t most_entries)
{
	const loose_u64 *chain = sample->callchain;
	if (sample->depth < 2 || sample->depth > most_entries || sample_is_raw(sample))
		return false;
	bool starts_right = sample->cpumode == PERF_RECORD_MISC_USER ?
		chain[0] == (uint64_t)PERF_CONTEXT_USER :
		sample->cpumode == PERF_RECORD_MISC_KERNEL &&
			chain[0] == (uint64_t)PERF_CONTEXT_KERNEL;
	return starts_right && !callchain_is_context(chain[1]) &&
		!callchain_is_context(chain[sample->depth - 1]);
}

/** Numbers addresses from *at on, as long as the range holds them and their spots are known. */
static PC_ALWAYS_INLINE uint32_t *number_known_returns(const struct key_index *spot_index,
	const struct address_range *range, const loose_u64 **at, const loose_u64 *end,
	uint32_t *out)
{
	const struct key_index index = *spot_index;
	const struct address_range in = *range;
	const loose_u64 *next = *at;
	for (; next < end && range_holds(&in, *next); next++) {
		uint64_t offset = *next + (in.delta - 1);
		const struct key_slot *slot = key_index_probe(&index, offset, in.object);
		if (PC_UNLIKELY(!key_slot_holds(slot, offset, in.object)))
			break;
		*out++ = slot->number;
	}
	*at = next;
	return out;
}

/** Once a capped tally is full, placing a chain is wasted unless its stack is there already. So
 * until then each chain sets a bit, chosen by its hash, and afterwards one whose bit is clear is
 * folded at once. That keeps a lane cheap just when it has the most samples. */
static inline bool may_have_room_for(struct tally *tally, const struct sample *sample)
{
	size_t bit = hash_bytes(sample->callchain, sample->depth * sizeof(uint64_t)) &
		(tally->chain_bit_count - 1);
	if (!tally->stacks_are_full)
		tally->chain_bits[bit / 64] |= 1ULL << bit % 64;
	return tally->chain_bits[bit / 64] >> bit % 64 & 1;
}

static inline struct pc_error *count_plain_stack(struct tally *tally, struct tally_task *task,
	struct resolver *resolver, const struct sample *sample, uint32_t event, uint32_t context)
{
	struct counts *counts = &tally->counts;
	const loose_u64 *at = sample->callchain + 1, *end = sample->callchain + sample->depth;
	uint32_t *out = tally->chain;
	uint8_t mode = sample->cpumode;
	/* The records that follow, which in a ring have mostly left the cache. */
	for (const loose_u64 *line = at; line < end; line += PC_CACHE_LINE / sizeof(*line))
		__builtin_prefetch((const void *)((uintptr_t)line + RECORDS_AHEAD_BYTES));
	if (tally->chain_bits && sample->depth > 2 && !may_have_room_for(tally, sample)) {
		uint32_t leaf = counts_add_spot(counts, place_leaf(task, resolver, sample), true);
		return tally_fold(tally, event, context, leaf, measure_of(sample));
	}
	if (PC_UNLIKELY(*at != sample->ip)) {
		if (!is_precise(tally, sample))
			return count_any_stack(tally, resolver, sample, event, context);
		*out++ = counts_add_spot(counts, place_leaf(task, resolver, sample), true);
		*out++ = tally_add_stand_in(tally, OBJECT_SKID);
		if (tally->chain[0] == INTERN_NONE || tally->chain[1] == INTERN_NONE)
			return tally_fold(
				tally, event, context, tally->chain[0], measure_of(sample));
	}
	for (bool is_return = false; at < end;) {
		uint64_t address = *at++;
		if (callchain_is_context(address)) {
			if (address != (uint64_t)PERF_CONTEXT_USER)
				return count_any_stack(tally, resolver, sample, event, context);
			mode = PERF_RECORD_MISC_USER;
			is_return = false;
			continue;
		}
		const struct address_range *range = known_range(task, mode, address);
		struct spot spot = range ?
			(struct spot){ address + range->delta - is_return, range->object } :
			tally_place_anew(task, resolver, sample, mode, address, is_return);
		*out = counts_add_spot(counts, spot, out == tally->chain);
		if (PC_UNLIKELY(*out++ == INTERN_NONE))
			return tally_fold(
				tally, event, context, tally->chain[0], measure_of(sample));
		is_return = true;
		if (range)
			out = number_known_returns(&counts->spot_index, range, &at, end, out);
	}
	return tally_count_chain(
		tally, event, context, (uint32_t)(out - tally->chain), true, measure_of(sample));
}

static PC_ALWAYS_INLINE struct pc_error *count_stack(struct tally *tally, struct tally_task *task,
	struct resolver *resolver, const struct sample *sample, uint32_t event, uint32_t context)
{
	if (tally->options.request->detail & PROFILE_STACKS &&
		(sample->depth || sample->has_extras))
		return PC_LIKELY(
			       has_plain_stack(sample, most_plain_entries(tally, sample->event))) ?
			count_plain_stack(tally, task, resolver, sample, event, context) :
			count_any_stack(tally, resolver, sample, event, context);
	if (tally->options.request->detail & PROFILE_CUTS &&
		(sample->depth || sample->has_extras) &&
		!has_plain_stack(sample, most_plain_entries(tally, sample->event)))
		see_stack(tally, resolver, sample, event);
	struct spot leaf = place_leaf(task, resolver, sample);
	if (!tally->options.max_bytes && PC_LIKELY(context != INTERN_NONE))
		return queue_leaf(tally, leaf, context, measure_of(sample));
	tally->chain[0] = counts_add_spot(&tally->counts, leaf, true);
	return tally_count_chain(tally, event, context, 1, true, measure_of(sample));
}

struct pc_error *tally_count_stack(struct tally *tally, struct tally_task *task,
	struct resolver *resolver, const struct sample *sample, uint32_t event, uint32_t context)
{
	return count_stack(tally, task, resolver, sample, event, context);
}

struct pc_error *tally_add(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, uint32_t event, int cpu)
{
	struct tally_task *task = see_sample(tally, resolver, sample, event, measure_of(sample));
	if (task->hidden)
		return NULL;
	return count_stack(
		tally, task, resolver, sample, event, context_of(tally, task, sample, event, cpu));
}

struct pc_error *tally_add_wait(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, enum thread_state state, bool has_stack)
{
	uint32_t event = sample->event;
	struct tally_task *task = see_sample(tally, resolver, sample, event, measure_of(sample));
	const struct sample_filter *filter = tally->options.request->filter;
	if (task->hidden ||
		(tally->options.request->detail & PROFILE_PARALLELISM && filter &&
			!filter_keeps_parallelism(filter, 0)))
		return NULL;
	struct profile_context key =
		tally_context_key(tally, sample, event, task->thread, (int)sample->cpu);
	key.state = (uint16_t)state;
	uint32_t context = tally_add_context(tally, &key);
	if (has_stack)
		return count_stack(tally, task, resolver, sample, event, context);
	tally->chain[0] = tally_add_stand_in(tally, OBJECT_NO_STACK);
	return tally_count_chain(tally, event, context, 1, true, measure_of(sample));
}

bool tally_takes_records(const struct tally *tally)
{
	const struct profile_request *request = tally->options.request;
	return !(request->detail & ~DETAILS_OF_ADDRESSES) && !request->time_bucket_ns &&
		!tally->options.max_bytes;
}

/** The next record, if it is a sample whose fields are all in their fixed places. */
static PC_ALWAYS_INLINE bool peek_plain_sample(const struct record_iter *records,
	const struct sample_layout *layout, struct perf_record *record, struct sample *sample)
{
	return PC_LIKELY(record_iter_peek(records, record) && record->type == PERF_RECORD_SAMPLE &&
		sample_parse_plain(layout, record, sample));
}

static PC_ALWAYS_INLINE struct spot place_leaf_of_run(
	struct tally_task *task, struct resolver *resolver, const struct sample *sample)
{
	const struct address_range *range = known_range(task, sample->cpumode, sample->ip);
	if (PC_LIKELY(range))
		return (struct spot){ sample->ip + range->delta, range->object };
	/* A copy, so that the caller's sample can stay in registers. */
	const struct sample when = { .time = sample->time, .pid = task->pid, .tid = task->tid };
	return tally_place_anew(task, resolver, &when, sample->cpumode, sample->ip, false);
}

/** Asks the cache for the spots of a short chain that is yet to be counted, and steps over it. The
 * frames of a long chain overlap their own misses, but a short one has too few. It guesses that the
 * sample is the task's, and that what no known range holds is not mapped. */
static inline void fetch_spots_ahead(const struct key_index *index, const struct tally_task *task,
	const struct sample_layout *layout, struct record_iter *ahead)
{
	struct perf_record record;
	struct sample sample;
	if (!peek_plain_sample(ahead, layout, &record, &sample))
		return;
	ahead->at += record.size;
	if (sample.depth > SHORT_CHAIN || sample.cpumode != PERF_RECORD_MISC_USER)
		return;
	for (uint32_t i = 1; i < sample.depth; i++) {
		struct spot spot = { sample.callchain[i], OBJECT_UNMAPPED + PERF_RECORD_MISC_USER };
		const struct address_range *range =
			known_range(task, PERF_RECORD_MISC_USER, spot.offset);
		if (range)
			spot = (struct spot){ spot.offset + range->delta - (i > 1), range->object };
		__builtin_prefetch(&index->slots[key_index_home(index, spot.offset, spot.object)]);
	}
}

/** Counts the samples of one task and its last event, for as long as they follow each other. It is
 * compiled once for each value of wanted: PROFILE_STACKS, PROFILE_CUTS or 0. */
static PC_ALWAYS_INLINE struct pc_error *count_run(struct tally *tally, struct tally_task *task,
	struct resolver *resolver, struct record_iter *ret_records, const unsigned wanted)
{
	const bool with_stacks = wanted == PROFILE_STACKS;
	const struct perf_header *header = tally->input->header;
	const struct sample_layout layout = header->events.items[task->event].layout;
	/* With all three, the thread and the time follow the address. */
	if (!layout.ip_at || layout.pid_at != layout.ip_at + 8 ||
		layout.time_at != layout.ip_at + 16 || layout.sample_type & SAMPLE_EXTRAS)
		return NULL;
	/* One id is one event, and a thread's run on one CPU has one id. */
	const size_t pid_at = layout.pid_at,
		     id_at = header->events.count > 1 && layout.id_at ? layout.id_at : pid_at;
	const uint32_t most_entries = most_plain_entries(tally, task->event),
		       context = task->context;
	struct record_iter records = *ret_records, ahead = records;
	const uint64_t id = load_u64(records.at + id_at), thread = load_u64(records.at + pid_at);
	/* The times so far. Only a sample outside them need be checked against the task's. */
	uint64_t first_ns = load_u64(records.at + layout.time_at), last_ns = first_ns;
	struct weight seen = { 0 };
	struct perf_record record;
	struct sample sample;
	while (peek_plain_sample(&records, &layout, &record, &sample) &&
		PC_LIKELY(load_u64(record.bytes + pid_at) == thread &&
			load_u64(record.bytes + id_at) == id)) {
		if (wanted &&
			(!has_plain_stack(&sample, most_entries) || sample_defers_frames(&sample)))
			break;
		if (PC_LIKELY(sample.time >= last_ns)) {
			if (PC_UNLIKELY(sample.time >= task->until))
				break;
			last_ns = sample.time;
		} else if (sample.time < first_ns) {
			if (sample.time < task->from)
				break;
			first_ns = sample.time;
		}
		records.at += record.size;
		weight_add(&seen, measure_of(&sample));
		sample.event = task->event;
		if (with_stacks && sample.depth <= SHORT_CHAIN &&
			tally->counts.spot_index.slot_count > CACHED_SLOTS) {
			ahead.at = PC_MAX(ahead.at, records.at);
			for (int i = 0; i < 2 && ahead.at - records.at < SPOTS_AHEAD_BYTES; i++)
				fetch_spots_ahead(&tally->counts.spot_index, task, &layout, &ahead);
		}
		if (with_stacks)
			PC_TRY(count_plain_stack(
				tally, task, resolver, &sample, task->event, context));
		else
			PC_TRY(queue_leaf(tally, place_leaf_of_run(task, resolver, &sample),
				context, measure_of(&sample)));
	}
	*ret_records = records;
	weight_add(&tally->events[task->event].seen, seen);
	tally->first_ns = PC_MIN(tally->first_ns, first_ns);
	tally->last_ns = PC_MAX(tally->last_ns, last_ns);
	tally_see_thread(tally, task->thread, last_ns);
	return NULL;
}

/* Apart from its caller, it has the registers to itself. */
static __attribute__((noinline)) struct pc_error *count_run_of_leaves(struct tally *tally,
	struct tally_task *task, struct resolver *resolver, struct record_iter *records)
{
	return count_run(tally, task, resolver, records, 0);
}

/* A stack that may be cut ends the run, and is counted in the general way. */
static __attribute__((noinline)) struct pc_error *count_run_of_leaves_of_whole_stacks(
	struct tally *tally, struct tally_task *task, struct resolver *resolver,
	struct record_iter *records)
{
	return count_run(tally, task, resolver, records, PROFILE_CUTS);
}

struct pc_error *tally_add_records(
	struct tally *tally, struct resolver *resolver, struct record_iter *records)
{
	const struct perf_header *header = tally->input->header;
	const uint8_t *before = NULL;
	for (struct perf_record record; records->at != before &&
		record_iter_peek(records, &record) && record.type == PERF_RECORD_SAMPLE;) {
		uint32_t event = perf_header_sample_event(header, &record);
		if (event == HEADER_NO_EVENT)
			return NULL;
		const struct sample_layout *layout = &header->events.items[event].layout;
		struct sample sample;
		if (!sample_parse_plain(layout, &record, &sample))
			return NULL;
		struct tally_task *task = &tally->tasks[sample.tid % TALLY_TASKS];
		if (!task_fits(task, &sample) || task->epoch != resolver_epoch(resolver) ||
			task->hidden || task->context == INTERN_NONE || task->event != event)
			return NULL;
		before = records->at;
		unsigned detail = sample.callchain ? tally->options.request->detail : 0;
		if (detail & PROFILE_STACKS)
			PC_TRY(count_run(tally, task, resolver, records, PROFILE_STACKS));
		else if (detail & PROFILE_CUTS)
			PC_TRY(count_run_of_leaves_of_whole_stacks(tally, task, resolver, records));
		else
			PC_TRY(count_run_of_leaves(tally, task, resolver, records));
	}
	return NULL;
}
