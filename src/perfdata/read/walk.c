/* Walks a recording in time order.
 *
 * A chunk is loaded when the walk reaches its earliest record. It is cut where time goes backwards,
 * as between two rings' shares, and a heap merges those runs. Nothing is sorted.
 */
#include "perfdata/read/index.h"

struct window {
	struct buf bytes;
	uint64_t position;
	size_t runs; /* that are not finished */
	struct window *next_spare;
};

/** Records of one window in rising time. */
struct run {
	uint64_t time, position; /* of the next one */
	struct window *window;
	size_t end;
};

struct record_walk {
	const struct recording *recording;
	unsigned flags;
	VEC(const struct chunk *) waiting; /* the latest first */
	VEC(struct run) heap;
	VEC(struct window *) windows;
	struct window *spare;
	size_t next_kept;
	struct placed_record current;
};

static uint64_t chunk_start(const struct chunk *chunk, unsigned flags)
{
	if (flags & WALK_SAMPLES_ONLY)
		return chunk->info.samples ? chunk->info.first_time : UINT64_MAX;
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
	walk->recording = recording;
	walk->flags = flags;
	if (flags & WALK_SAMPLES_ONLY)
		walk->next_kept = recording->index->kept.count;
	vec_for_each (chunk, &recording->index->chunks)
		if (chunk_start(chunk, flags) != UINT64_MAX)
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
	vec_for_each (window, &walk->windows) {
		buf_deinit(&(*window)->bytes);
		free(*window);
	}
	vec_deinit(&walk->windows);
	vec_deinit(&walk->waiting);
	vec_deinit(&walk->heap);
	free(walk);
}

static inline bool run_precedes(const struct run *a, const struct run *b)
{
	return a->time != b->time ? a->time < b->time : a->position < b->position;
}

static struct pc_error *heap_push(struct record_walk *walk, struct run run)
{
	PC_TRY_ALLOC(vec_reserve(&walk->heap, 1));
	struct run *heap = walk->heap.items;
	size_t at = walk->heap.count++;
	for (; at && run_precedes(&run, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = run;
	run.window->runs++;
	return NULL;
}

static inline void heap_replace_top(struct record_walk *walk, struct run run)
{
	struct run *heap = walk->heap.items;
	size_t at = 0;
	for (size_t child = 1; child < walk->heap.count; child = 2 * at + 1) {
		child += child + 1 < walk->heap.count &&
			run_precedes(&heap[child + 1], &heap[child]);
		if (!run_precedes(&heap[child], &run))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = run;
}

/** Whether the walk takes this record from its chunk. */
static inline bool is_walked(const struct record_walk *walk, const struct perf_record *record)
{
	const struct recording *recording = walk->recording;
	if (PC_LIKELY(record->type == PERF_RECORD_SAMPLE))
		return !recording->totals.stray_samples ||
			perf_header_sample_event(&recording->header, record) != HEADER_NO_EVENT;
	return !(walk->flags & WALK_SAMPLES_ONLY) && record_is_kernel(record->type) &&
		!record_is_kept(record->type);
}

static struct window *take_window(struct record_walk *walk)
{
	struct window *window = walk->spare;
	if (window) {
		walk->spare = window->next_spare;
		return window;
	}
	window = vec_reserve(&walk->windows, 1) ? calloc(1, sizeof(*window)) : NULL;
	if (window)
		walk->windows.items[walk->windows.count++] = window;
	return window;
}

static struct pc_error *load_chunk(struct record_walk *walk, const struct chunk *chunk)
{
	struct window *window = take_window(walk);
	PC_TRY_ALLOC(window);
	window->position = chunk->position;
	PC_TRY(chunk_load(walk->recording, chunk, walk->flags & WALK_AS_STORED, &window->bytes));

	struct run run = { .window = window };
	uint64_t previous = 0;
	record_for_each (record, window->bytes.bytes, window->bytes.size) {
		if (!is_walked(walk, record))
			continue;
		size_t at = (size_t)((const char *)record->bytes - window->bytes.bytes);
		uint64_t time = record_time(walk->recording, record, chunk->position + at);
		if (time < previous)
			PC_TRY(heap_push(walk, run));
		if (time < previous || !run.end) {
			run.time = time;
			run.position = chunk->position + at;
		}
		run.end = at + record->size;
		previous = time;
	}
	return run.end ? heap_push(walk, run) : NULL;
}

/** Makes the earliest run's next record the current one. */
static inline void take_from_heap(struct record_walk *walk)
{
	struct run run = walk->heap.items[0];
	struct window *window = run.window;
	size_t at = run.position - window->position;
	struct perf_record record = perf_record_at(window->bytes.bytes + at);

	walk->current = (struct placed_record){ record, run.time, run.position };
	for (at += record.size; at < run.end; at += record.size) {
		record = perf_record_at(window->bytes.bytes + at);
		if (is_walked(walk, &record)) {
			run.position = window->position + at;
			run.time = record_time(walk->recording, &record, run.position);
			heap_replace_top(walk, run);
			return;
		}
	}
	heap_replace_top(walk, walk->heap.items[--walk->heap.count]);
	if (!--window->runs) {
		window->next_spare = walk->spare;
		walk->spare = window;
	}
}

struct pc_error *record_walk_next(struct record_walk *walk, const struct placed_record **ret)
{
	const struct recording_index *index = walk->recording->index;

	while (walk->waiting.count) {
		const struct chunk *chunk = walk->waiting.items[walk->waiting.count - 1];
		if (walk->heap.count && chunk_start(chunk, walk->flags) > walk->heap.items[0].time)
			break;
		walk->waiting.count--;
		PC_TRY(load_chunk(walk, chunk));
	}

	*ret = NULL;
	if (walk->next_kept < index->kept.count &&
		(!walk->heap.count ||
			index->kept.items[walk->next_kept].time <= walk->heap.items[0].time)) {
		*ret = &index->kept.items[walk->next_kept++];
	} else if (walk->heap.count) {
		take_from_heap(walk);
		*ret = &walk->current;
	}
	return NULL;
}
