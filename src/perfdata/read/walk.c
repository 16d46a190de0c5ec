/* Feeds a recording to the merger, and so walks it in time order.
 *
 * The index knows each chunk's earliest time. Chunks are loaded in that order, so the start of the
 * next one is a mark for the whole recording, and only chunks that overlap in time are held at
 * once. The records that the index keeps in memory join them in slices, without a copy.
 */
#include "perfdata/order/by_thread.h"
#include "perfdata/read/index.h"

#define KEPT_SLICE 4096

struct record_walk {
	const struct recording *recording;
	unsigned flags;
	struct time_merger *merger;
	VEC(const struct chunk *) waiting; /* the latest first */
	size_t next_kept;
};

/** The filling of one block, which any thread may do. */
struct load {
	const struct record_walk *walk;
	const struct chunk *chunk; /* or NULL for a slice of the kept records */
	size_t first_kept, kept_end;
	struct record_block *block;
	struct pc_error *error;
};

static uint64_t chunk_start(const struct chunk *chunk, unsigned flags)
{
	if (flags & WALK_SAMPLES_ONLY)
		return chunk->info.samples ? chunk->info.first_time : TIME_MARK_END;
	return chunk->walk_from;
}

static int compare_starts(const void *a, const void *b, void *flags)
{
	uint64_t first = chunk_start(*(const struct chunk *const *)a, *(unsigned *)flags);
	uint64_t second = chunk_start(*(const struct chunk *const *)b, *(unsigned *)flags);
	return PC_COMPARE(second, first);
}

struct pc_error *record_walk_create(
	const struct recording *recording, unsigned flags, struct record_walk **ret)
{
	PC_SCOPED(record_walk) struct record_walk *walk = calloc(1, sizeof(*walk));
	PC_TRY_ALLOC(walk);
	PC_TRY(time_merger_create(1, &walk->merger));
	walk->recording = recording;
	walk->flags = flags;
	if (flags & WALK_SAMPLES_ONLY)
		walk->next_kept = recording->index->kept.count;
	vec_for_each (chunk, &recording->index->chunks)
		if (chunk_start(chunk, flags) != TIME_MARK_END)
			PC_TRY_ALLOC(vec_push(&walk->waiting, chunk));
	if (walk->waiting.count)
		qsort_r(walk->waiting.items, walk->waiting.count, VEC_ITEM_SIZE(&walk->waiting),
			compare_starts, &flags);
	*ret = PC_MOVE(walk);
	return NULL;
}

void record_walk_destroy(struct record_walk *walk)
{
	if (!walk)
		return;
	time_merger_destroy(walk->merger);
	vec_deinit(&walk->waiting);
	free(walk);
}

static uint64_t next_chunk_time(const struct record_walk *walk)
{
	size_t count = walk->waiting.count;
	return count ? chunk_start(walk->waiting.items[count - 1], walk->flags) : TIME_MARK_END;
}

static uint64_t next_kept_time(const struct record_walk *walk)
{
	const struct recording_index *index = walk->recording->index;
	return walk->next_kept < index->kept.count ? index->kept.items[walk->next_kept].time :
						     TIME_MARK_END;
}

/** Nothing that is still to be loaded is older. */
static uint64_t next_load_time(const struct record_walk *walk)
{
	return PC_MIN(next_chunk_time(walk), next_kept_time(walk));
}

/** Something must be left to load. */
static struct pc_error *plan_load(struct record_walk *walk, struct load *ret)
{
	*ret = (struct load){ walk, .block = time_merger_lend_block(walk->merger) };
	PC_TRY_ALLOC(ret->block);
	if (next_chunk_time(walk) < next_kept_time(walk)) {
		ret->chunk = walk->waiting.items[--walk->waiting.count];
		return NULL;
	}
	ret->first_kept = walk->next_kept;
	ret->kept_end = PC_MIN(walk->next_kept + KEPT_SLICE, walk->recording->index->kept.count);
	walk->next_kept = ret->kept_end;
	return NULL;
}

/** Whether the walk takes this record from its chunk. */
static inline bool is_walked(const struct record_walk *walk, const struct perf_record *record)
{
	const struct recording *recording = walk->recording;
	if (PC_LIKELY(record->type == PERF_RECORD_SAMPLE))
		return !recording->totals.stray_samples ||
			perf_header_sample_event(&recording->header, record) != HEADER_NO_EVENT;
	return !(walk->flags & WALK_SAMPLES_ONLY) && record_is_kernel(record->type) &&
		!record_describes_tasks(record->type);
}

static struct pc_error *fill_block(const struct load *load)
{
	const struct record_walk *walk = load->walk;
	const struct recording *recording = walk->recording;
	struct record_block *block = load->block;

	if (!load->chunk) {
		PC_TRY_ALLOC(
			vec_append(&block->records, recording->index->kept.items + load->first_kept,
				load->kept_end - load->first_kept));
		return NULL;
	}
	PC_TRY(chunk_load(recording, load->chunk, walk->flags & WALK_AS_STORED, &block->bytes));
	uint64_t position = load->chunk->position;
	record_for_each (record, block->bytes.bytes, block->bytes.size) {
		if (is_walked(walk, record))
			PC_TRY_ALLOC(record_block_add(block,
				&(struct placed_record){ *record,
					record_time(recording, record, position), position }));
		position += record->size;
	}
	return NULL;
}

struct pc_error *record_walk_next(struct record_walk *walk, const struct placed_record **ret)
{
	for (;;) {
		PC_TRY(time_merger_next(walk->merger, ret));
		if (PC_LIKELY(*ret) || next_load_time(walk) == TIME_MARK_END)
			return NULL;
		struct load load;
		PC_TRY(plan_load(walk, &load));
		PC_TRY(fill_block(&load));
		PC_TRY(time_merger_add_block(walk->merger, load.block));
		time_merger_mark(walk->merger, 0, next_load_time(walk));
	}
}

/* An error waits in the load, so that the records before it are still worked on. */
static struct pc_error *run_load(void *context, size_t item, unsigned worker)
{
	struct load *load = (struct load *)context + item;
	load->error = fill_block(load);
	return NULL;
}

/** Runs one wave, and loads more blocks in it if the next would otherwise be empty. */
static struct pc_error *run_wave(
	struct record_walk *walk, struct waves *waves, struct load *loads, size_t load_limit)
{
	PC_SCOPED(pc_error) struct pc_error *unread = NULL;
	size_t count = 0;
	bool dry;

	PC_TRY(waves_cut(waves, &dry));
	while (dry && count < load_limit && next_load_time(walk) != TIME_MARK_END)
		PC_TRY(plan_load(walk, &loads[count++]));
	struct pc_error *error = waves_run(waves, count, run_load, loads);
	for (size_t at = 0; at < count; at++)
		unread = pc_error_first(unread, loads[at].error);
	PC_TRY(error);
	if (unread)
		return waves_drain(waves) ?: PC_MOVE(unread);
	for (size_t at = 0; at < count; at++)
		PC_TRY(time_merger_add_block(walk->merger, loads[at].block));
	time_merger_mark(walk->merger, 0, next_load_time(walk));
	return NULL;
}

struct pc_error *recording_run_waves(const struct recording *recording, unsigned flags,
	struct thread_pool *pool, const struct wave_work *work)
{
	size_t load_limit = 2 * (size_t)thread_pool_jobs(pool);
	PC_SCOPED(record_walk) struct record_walk *walk = NULL;
	PC_SCOPED(waves) struct waves *waves = NULL;
	PC_AUTO_FREE struct load *loads = calloc(load_limit, sizeof(*loads));

	PC_TRY_ALLOC(loads);
	PC_TRY(record_walk_create(recording, flags, &walk));
	PC_TRY(waves_create(walk->merger, pool, work, &waves));
	while (next_load_time(walk) != TIME_MARK_END)
		PC_TRY(run_wave(walk, waves, loads, load_limit));
	return waves_drain(waves);
}

struct pc_error *recording_visit_by_thread(const struct recording *recording, unsigned flags,
	struct thread_pool *pool, const struct thread_work *work)
{
	PC_SCOPED(thread_split) struct thread_split *split = NULL;
	PC_TRY(thread_split_create(work, pool, &split));
	const struct wave_work dealing = thread_split_work(split);
	return recording_run_waves(recording, flags, pool, &dealing);
}
