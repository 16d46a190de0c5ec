/* Counts samples chunk by chunk, and settles what the records and the timeline say of losses. */
#include "perfdata/census.h"

#include "base/parallel.h"

/* Slot 0 is for no known CPU; CPU N has slot N + 1. */
struct slot {
	struct timeline_counts counts;
	uint64_t in_lost_records, in_lost_samples;
	bool watched;
};

struct slots {
	VEC_FIELDS(struct slot);
};

struct worker {
	struct chunk_reader reader;
	struct slots slots;
	struct census_event *events;
	uint64_t raw_stacks;
	char apart[PC_CACHE_LINE];
};

struct count {
	const struct recording *recording;
	const struct census_unwinder *unwinder;
	VEC(struct worker) workers;
	struct slots slots;
};

static void count_deinit(struct count *count)
{
	vec_for_each (worker, &count->workers) {
		chunk_reader_deinit(&worker->reader);
		vec_deinit(&worker->slots);
		free(worker->events);
	}
	vec_deinit(&count->workers);
	vec_deinit(&count->slots);
}

static struct slot *slot_of(struct slots *slots, uint32_t cpu)
{
	size_t at = cpu < CPUSET_LIMIT ? cpu + 1 : 0;
	while (PC_UNLIKELY(slots->count <= at))
		if (!vec_add(slots))
			return NULL;
	slots->items[at].watched = true;
	return &slots->items[at];
}

static struct pc_error *count_stack(struct count *count, unsigned worker,
	const struct sample *sample, struct timeline_counts *counts)
{
	const struct perf_event_attr *attr =
		&count->recording->header.events.items[sample->event].attr;
	enum stack_cut cut = stack_cut_of(attr, sample->callchain, sample->depth);
	if (sample->has_extras && sample->extras.stack && sample_attr_is_raw(attr)) {
		count->workers.items[worker].raw_stacks += sample->count;
		if (count->unwinder)
			PC_TRY(count->unwinder->find_cut(
				count->unwinder->context, worker, sample, &cut));
	}
	counts->cut_stacks += cut ? sample->count : 0;
	return NULL;
}

static struct pc_error *count_chunk(void *context, size_t chunk, unsigned number)
{
	struct count *count = context;
	struct worker *worker = &count->workers.items[number];
	if (!worker->events)
		PC_TRY_ALLOC(worker->events = calloc(count->recording->header.events.count,
				     sizeof(*worker->events)));
	PC_TRY(chunk_reader_load(&worker->reader, count->recording, chunk));
	for (;;) {
		const struct sample *sample = NULL;
		PC_TRY(chunk_reader_next(&worker->reader, &sample));
		if (!sample)
			return NULL;
		struct slot *slot = slot_of(&worker->slots, sample->cpu);
		PC_TRY_ALLOC(slot);
		slot->counts.samples += sample->count;
		worker->events[sample->event].samples += sample->count;
		worker->events[sample->event].period += sample->period;
		if (sample->callchain)
			PC_TRY(count_stack(count, number, sample, &slot->counts));
	}
}

static struct pc_error *gather(
	const struct worker *worker, struct slots *slots, struct census *census)
{
	for (size_t at = 0; worker->events && at < census->events.count; at++) {
		census->events.items[at].samples += worker->events[at].samples;
		census->events.items[at].period += worker->events[at].period;
	}
	for (size_t at = 0; at < worker->slots.count; at++) {
		if (!worker->slots.items[at].watched)
			continue;
		struct slot *slot = slot_of(slots, (uint32_t)at - 1);
		PC_TRY_ALLOC(slot);
		timeline_counts_add(&slot->counts, &worker->slots.items[at].counts);
	}
	census->raw_stacks += worker->raw_stacks;
	return NULL;
}

static struct pc_error *count_loss(void *context, const struct sideband *sideband)
{
	if (sideband->kind != SIDEBAND_LOST && sideband->kind != SIDEBAND_LOST_SAMPLES)
		return NULL;
	struct slot *slot = slot_of(context, sideband->cpu);
	PC_TRY_ALLOC(slot);
	*(sideband->kind == SIDEBAND_LOST ? &slot->in_lost_records : &slot->in_lost_samples) +=
		sideband->lost.count;
	return NULL;
}

static struct pc_error *add_totals(const struct timeline *timeline, struct slots *slots)
{
	vec_for_each (entry, &timeline->entries) {
		if (entry->kind != TIMELINE_TOTALS)
			continue;
		struct slot *slot = slot_of(slots, (uint32_t)entry->cpu);
		PC_TRY_ALLOC(slot);
		struct timeline_counts counts = entry->totals.counts;
		counts.samples = counts.cut_stacks = 0;
		timeline_counts_add(&slot->counts, &counts);
	}
	return NULL;
}

/* The timeline, LOST and LOST_SAMPLES all tell of the same losses, so they are never added. A whole
 * timeline is exact; otherwise each may have missed some. */
static struct pc_error *settle(const struct slots *slots, bool exact, struct census *census)
{
	uint64_t in_timeline = 0, in_lost_records = 0, in_lost_samples = 0;
	for (size_t at = 0; at < slots->count; at++) {
		const struct slot *slot = &slots->items[at];
		struct timeline_cpu cpu = { (int)at - 1, slot->counts };
		in_timeline += slot->counts.lost;
		in_lost_records += slot->in_lost_records;
		in_lost_samples += slot->in_lost_samples;
		uint64_t in_records = PC_MAX(slot->in_lost_records, slot->in_lost_samples);
		if (!exact)
			cpu.counts.lost = PC_MAX(cpu.counts.lost, in_records);
		timeline_counts_add(&census->counts, &cpu.counts);
		if (at && slot->watched)
			PC_TRY_ALLOC(vec_push(&census->cpus, cpu));
	}
	/* perf's LOST_SAMPLES name no CPU, so the sum over CPUs would count those losses twice. */
	if (!in_timeline && !exact)
		census->counts.lost = PC_MAX(in_lost_records, in_lost_samples);
	return NULL;
}

struct pc_error *census_take(const struct recording *recording, const struct timeline *timeline,
	const struct census_unwinder *unwinder, struct thread_pool *pool, struct census *census)
{
	PC_DEINIT(count) struct count count = { .recording = recording, .unwinder = unwinder };
	while (count.workers.count < thread_pool_jobs(pool))
		PC_TRY_ALLOC(vec_add(&count.workers));
	while (census->events.count < recording->header.events.count)
		PC_TRY_ALLOC(vec_add(&census->events));
	PC_TRY(parallel_for(recording->chunk_count, pool, count_chunk, &count));
	vec_for_each (worker, &count.workers)
		PC_TRY(gather(worker, &count.slots, census));
	PC_TRY(recording_visit_sideband(recording, count_loss, &count.slots));
	PC_TRY(add_totals(timeline, &count.slots));
	bool exact = timeline_is_complete(timeline);
	census->complete = !recording->damaged && (exact || !timeline->entries.count);
	return settle(&count.slots, exact, census);
}

void census_deinit(struct census *census)
{
	vec_deinit(&census->cpus);
	vec_deinit(&census->events);
}
