/* The first steps of counting any sample: its thread, its context, and the places of its addresses.
 *
 * A thread's samples nearly always share its name, its context and a few mappings, so those are
 * kept in a struct tally_task, and a sample pays for one check that they still hold.
 * For the code in profile/ that fills tallies.
 */
#pragma once

#include "perfdata/sample.h"
#include "profile/tally_state.h"

/* The details that ask nothing of a sample but its thread and its addresses. Any other, and so any
 * new one, leaves the samples to the general way. */
#define DETAILS_OF_ADDRESSES                                                                   \
	(PROFILE_STACKS | PROFILE_OFFSETS | PROFILE_LINES | PROFILE_INLINES | PROFILE_NO_IDS | \
		PROFILE_CUTS)

/** The keys that the request asks of any sample. What only some details have is left blank:
 * traits, place, fields and parallelism. */
struct profile_context tally_context_key(const struct tally *tally, const struct sample *sample,
	uint32_t event, uint32_t thread, int cpu);

/** The number of a context, which is often that of the task's last sample. */
static inline uint32_t tally_context_of_task(
	struct tally *tally, struct tally_task *task, const struct profile_context *key)
{
	if (task->context == INTERN_NONE ||
		memcmp(key, tally_context_at(tally, task->context), sizeof(*key)) != 0)
		task->context = tally_add_context(tally, key);
	return task->context;
}

void tally_fill_task(struct tally *tally, struct tally_task *task, struct resolver *resolver,
	const struct sample *sample);

/** Places an address that no known range holds, and keeps its range if it has one. */
struct spot tally_place_anew(struct tally_task *task, struct resolver *resolver,
	const struct sample *sample, uint8_t mode, uint64_t address, bool is_return);

/** Counts the sample's period for its stack, or for its leaf. */
PC_CHECKED struct pc_error *tally_count_stack(struct tally *tally, struct tally_task *task,
	struct resolver *resolver, const struct sample *sample, uint32_t event, uint32_t context);

static inline bool task_fits(const struct tally_task *task, const struct sample *sample)
{
	return task->tid == sample->tid && task->pid == sample->pid && sample->time >= task->from &&
		sample->time < task->until;
}

/** Adds the weight to the totals, and gives the sample's task. */
static PC_ALWAYS_INLINE struct tally_task *see_sample(struct tally *tally,
	struct resolver *resolver, const struct sample *sample, uint32_t event,
	struct weight weight)
{
	struct tally_task *task = &tally->tasks[sample->tid % TALLY_TASKS];
	if (PC_UNLIKELY(task->epoch != resolver_epoch(resolver) || !task_fits(task, sample)))
		tally_fill_task(tally, task, resolver, sample);
	weight_add(&tally->events[event].seen, weight);
	tally->first_ns = PC_MIN(tally->first_ns, sample->time);
	tally->last_ns = PC_MAX(tally->last_ns, sample->time);
	tally_see_thread(tally, task->thread, sample->time);
	return task;
}

static inline struct spot spot_of(const struct frame *frame)
{
	if (PC_UNLIKELY(frame->object == OBJECT_NONE))
		return (struct spot){ frame->address, OBJECT_UNMAPPED + frame->mode };
	return (struct spot){ frame->offset - frame->is_return, frame->object };
}

static inline bool range_holds(const struct address_range *range, uint64_t address)
{
	return address - range->start < range->size;
}

static PC_ALWAYS_INLINE const struct address_range *known_range(
	const struct tally_task *task, uint8_t mode, uint64_t address)
{
	const struct address_range *ranges = task->user;
	if (mode == PERF_RECORD_MISC_KERNEL)
		ranges = task->kernel;
	else if (PC_UNLIKELY(mode != PERF_RECORD_MISC_USER))
		return NULL;
#pragma GCC unroll 4
	for (size_t i = 0; i < TALLY_RANGES; i++)
		if (range_holds(&ranges[i], address))
			return &ranges[i];
	return NULL;
}

static PC_ALWAYS_INLINE struct spot place_leaf(
	struct tally_task *task, struct resolver *resolver, const struct sample *sample)
{
	const struct address_range *range = known_range(task, sample->cpumode, sample->ip);
	if (PC_LIKELY(range))
		return (struct spot){ sample->ip + range->delta, range->object };
	return tally_place_anew(task, resolver, sample, sample->cpumode, sample->ip, false);
}

static PC_ALWAYS_INLINE struct pc_error *queue_leaf(
	struct tally *tally, struct spot spot, uint32_t context, struct weight weight)
{
	const struct key_index *index = &tally->counts.spot_index;
	__builtin_prefetch(&index->slots[key_index_home(index, spot.offset, spot.object)]);
	tally->leaves[tally->leaf_count++] =
		(struct tally_leaf){ spot.offset, spot.object, context, weight };
	return PC_LIKELY(tally->leaf_count < TALLY_LEAVES) ? NULL : tally_count_leaves(tally);
}
