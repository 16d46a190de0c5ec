/* Merges records into time order.
 *
 * Records lie in blocks, in the order in which they were given. A block is divided where time goes
 * backwards, as it does between two rings' shares of a stream. The pieces are runs, and a heap of
 * runs gives the order, so nothing is ever sorted. Runs whose time has not come sink to the bottom
 * of the heap, and a step moves only past those that overlap: about one for each source. A block is
 * used again when its last run has ended.
 *
 * Pushed records gather in an open block for each source, whose bytes may still move. The open
 * blocks are closed, and their runs join the heap, only when one of their records is ready.
 *
 * The marks are the leaves of a binary tree in which each node holds the lesser of its children.
 */
#include "perfdata/order/merger.h"

#include "base/parallel.h"

/** An open block is closed at this size, so that it does not outlast its first records by much. */
#define OPEN_BLOCK_BYTES ((size_t)256 << 10)

/** time_merger_cut() looks at one record in so many. */
#define CUT_STRIDE 32

/** A stretch has at least so many records for each of its runs, if as many are ready. */
#define CUT_RECORDS_PER_RUN 16

struct open_block {
	struct record_block *block; /* or NULL */
	bool listed;		    /* in open_sources */
};

struct time_merger {
	size_t source_count;
	uint64_t *marks; /* the tree: the root is at 1, and the leaves start at source_count */

	struct open_block *open; /* by source */
	VEC(size_t) open_sources;
	uint64_t open_oldest; /* the least time that was pushed since all were last closed */

	struct run_heap runs, probes;
	VEC(struct record_block *) blocks; /* all that exist */
	struct record_block *spare;
	struct record_block *ended; /* its run ended with the record that was given out last */
};

struct pc_error *time_merger_create(size_t sources, struct time_merger **ret)
{
	PC_SCOPED(time_merger) struct time_merger *merger = calloc(1, sizeof(*merger));
	PC_TRY_ALLOC(merger);
	merger->source_count = sources;
	merger->open_oldest = TIME_MARK_END;
	PC_TRY_ALLOC(merger->marks = calloc(sources, 2 * sizeof(*merger->marks)));
	PC_TRY_ALLOC(merger->open = calloc(sources, sizeof(*merger->open)));
	PC_TRY_ALLOC(vec_reserve(&merger->open_sources, sources));
	*ret = PC_MOVE(merger);
	return NULL;
}

void time_merger_destroy(struct time_merger *merger)
{
	if (!merger)
		return;
	vec_for_each (block, &merger->blocks) {
		buf_deinit(&(*block)->bytes);
		vec_deinit(&(*block)->records);
		vec_deinit(&(*block)->breaks);
		free(*block);
	}
	vec_deinit(&merger->blocks);
	vec_deinit(&merger->runs);
	vec_deinit(&merger->probes);
	vec_deinit(&merger->open_sources);
	free(merger->open);
	free(merger->marks);
	free(merger);
}

void time_merger_mark(struct time_merger *merger, size_t source, uint64_t time)
{
	uint64_t *marks = merger->marks;
	size_t node = merger->source_count + source;
	for (marks[node] = time; node > 1; node /= 2)
		marks[node / 2] = PC_MIN(marks[node], marks[node ^ 1]);
}

uint64_t time_merger_ready_before(const struct time_merger *merger)
{
	return merger->marks[1];
}

uint64_t time_merger_oldest(const struct time_merger *merger)
{
	uint64_t closed = merger->runs.count ? merger->runs.items[0].time : TIME_MARK_END;
	return PC_MIN(closed, merger->open_oldest);
}

static inline bool is_ready(const struct time_merger *merger, uint64_t time)
{
	return time < merger->marks[1] || merger->marks[1] == TIME_MARK_END;
}

static inline bool run_precedes(const struct record_run *a, const struct record_run *b)
{
	return PC_LIKELY(a->time != b->time) ? a->time < b->time :
					       placed_precedes(a->next, b->next);
}

static struct pc_error *heap_push(struct run_heap *heap, struct record_run run)
{
	PC_TRY_ALLOC(vec_reserve(heap, 1));
	struct record_run *runs = heap->items;
	size_t at = heap->count++;
	run.time = run.next->time;
	for (; at && run_precedes(&run, &runs[(at - 1) / 2]); at = (at - 1) / 2)
		runs[at] = runs[(at - 1) / 2];
	runs[at] = run;
	return NULL;
}

/* A copy of the whole run would have to wait for the narrower stores that have just changed it. */
static PC_ALWAYS_INLINE void move_run(struct record_run *to, const struct record_run *from)
{
	to->time = from->time;
	to->next = from->next;
	to->end = from->end;
	to->block = from->block;
}

/** Moves the first run down until neither of its children precedes it. */
static PC_ALWAYS_INLINE void heap_sink_first(struct run_heap *heap)
{
	struct record_run *runs = heap->items, *hole = runs;
	const struct record_run run = { runs->time, runs->next, runs->end, { runs->block } };
	const size_t count = heap->count;
	for (size_t at = 1; at < count; at = 2 * at + 1) {
		at += at + 1 < count && run_precedes(&runs[at + 1], &runs[at]);
		if (!run_precedes(&runs[at], &run))
			break;
		move_run(hole, &runs[at]);
		hole = &runs[at];
	}
	if (hole != runs)
		move_run(hole, &run);
}

static struct record_run heap_pop(struct run_heap *heap)
{
	const struct record_run first = heap->items[0];
	heap->items[0] = heap->items[--heap->count];
	heap_sink_first(heap);
	return first;
}

/** Moves the first run on by count records, which must leave it some. */
static PC_ALWAYS_INLINE void heap_advance(struct run_heap *heap, size_t count)
{
	struct record_run *run = heap->items;
	run->next += count;
	run->time = run->next->time;
	heap_sink_first(heap);
}

struct record_block *time_merger_lend_block(struct time_merger *merger)
{
	struct record_block *block = merger->spare;
	if (block) {
		merger->spare = block->next_spare;
		block->bytes.size = block->records.count = block->breaks.count = 0;
	} else if (vec_reserve(&merger->blocks, 1) &&
		(block = parallel_states(1, sizeof(*block)))) {
		merger->blocks.items[merger->blocks.count++] = block;
	}
	return block;
}

static void release_block(struct time_merger *merger, struct record_block *block)
{
	if (--block->users)
		return;
	block->next_spare = merger->spare;
	merger->spare = block;
}

struct pc_error *time_merger_add_block(struct time_merger *merger, struct record_block *block)
{
	const struct placed_record *records = block->records.items;
	block->users = 1;
	for (size_t at = 0, start = 0; start < block->records.count; at++) {
		size_t end =
			at < block->breaks.count ? block->breaks.items[at] : block->records.count;
		PC_TRY(heap_push(&merger->runs,
			(struct record_run){
				.next = records + start, .end = records + end, .block = block }));
		block->users++;
		start = end;
	}
	release_block(merger, block);
	return NULL;
}

static struct pc_error *close_block(struct time_merger *merger, struct open_block *open)
{
	struct record_block *block = PC_MOVE(open->block);
	if (!block)
		return NULL;
	const uint8_t *bytes = (const uint8_t *)block->bytes.bytes;
	vec_for_each (placed, &block->records) {
		placed->record.bytes = bytes;
		bytes += placed->record.size;
	}
	return time_merger_add_block(merger, block);
}

static struct pc_error *close_all_blocks(struct time_merger *merger)
{
	merger->open_oldest = TIME_MARK_END;
	while (merger->open_sources.count) {
		struct open_block *open =
			&merger->open[merger->open_sources.items[--merger->open_sources.count]];
		open->listed = false;
		PC_TRY(close_block(merger, open));
	}
	return NULL;
}

static inline struct pc_error *admit_ready_blocks(struct time_merger *merger)
{
	if (PC_LIKELY(!merger->open_sources.count) || !is_ready(merger, merger->open_oldest))
		return NULL;
	return close_all_blocks(merger);
}

struct pc_error *time_merger_push(
	struct time_merger *merger, size_t source, const struct placed_record *placed)
{
	struct open_block *open = &merger->open[source];
	if (PC_UNLIKELY(!open->block)) {
		PC_TRY_ALLOC(open->block = time_merger_lend_block(merger));
		if (!open->listed)
			merger->open_sources.items[merger->open_sources.count++] = source;
		open->listed = true;
	}
	struct buf *bytes = &open->block->bytes;
	PC_TRY_ALLOC(buf_room(bytes, placed->record.size) && record_block_add(open->block, placed));
	buf_add(bytes, placed->record.bytes, placed->record.size);
	merger->open_oldest = PC_MIN(merger->open_oldest, placed->time);
	return bytes->size >= OPEN_BLOCK_BYTES ? close_block(merger, open) : NULL;
}

struct pc_error *time_merger_next(struct time_merger *merger, const struct placed_record **ret)
{
	struct run_heap *runs = &merger->runs;

	*ret = NULL;
	if (PC_UNLIKELY(merger->ended))
		release_block(merger, PC_MOVE(merger->ended));
	PC_TRY(admit_ready_blocks(merger));
	if (!runs->count || !is_ready(merger, runs->items[0].time))
		return NULL;
	*ret = runs->items[0].next;
	if (PC_LIKELY(*ret + 1 < runs->items[0].end))
		heap_advance(runs, 1);
	else
		merger->ended = heap_pop(runs).block;
	return NULL;
}

/* A cut is a merge that takes long steps. Each run that it reaches moves to the stretch whole, and
 * sends a probe ahead, CUT_STRIDE records at a time. When a probe is the earliest, the records that
 * it has passed are known to belong to the stretch. Once they are enough, the earliest record that
 * any probe or unreached run points at is the boundary. Each run is then split there by a binary
 * search, and its later part goes back to the merger. */

/** The earliest of the probes and of the runs that the cut has not reached, or NULL. */
static const struct record_run *earliest_of_cut(const struct time_merger *merger)
{
	const struct record_run *run = merger->runs.count ? merger->runs.items : NULL;
	const struct record_run *probe = merger->probes.count ? merger->probes.items : NULL;
	return !run || (probe && run_precedes(probe, run)) ? probe : run;
}

/** Sets *ret_boundary to the first record that stays, or to NULL if all that are ready go. */
static struct pc_error *find_boundary(struct time_merger *merger, size_t wanted,
	struct run_heap *reached, const struct placed_record **ret_boundary)
{
	struct run_heap *probes = &merger->probes;
	size_t sure = 0;

	*ret_boundary = NULL;
	probes->count = 0;
	for (const struct record_run *first;
		(first = earliest_of_cut(merger)) && is_ready(merger, first->time);) {
		if (sure && sure >= wanted && sure >= probes->count * CUT_RECORDS_PER_RUN) {
			*ret_boundary = first->next;
			break;
		}
		if (first != probes->items) {
			struct record_run run = heap_pop(&merger->runs);
			PC_TRY_ALLOC(vec_push(reached, run));
			run.passed = 1;
			PC_TRY(heap_push(probes, run));
		}
		struct record_run *probe = probes->items;
		sure += probe->passed;
		probe->passed = PC_MIN((size_t)(probe->end - probe->next) - 1, CUT_STRIDE);
		if (probe->passed)
			heap_advance(probes, probe->passed);
		else
			heap_pop(probes);
	}
	return NULL;
}

/** The first record of the run that stays with the merger, or its end. The very first one goes. */
static const struct placed_record *split_point(const struct time_merger *merger,
	const struct record_run *run, const struct placed_record *boundary)
{
	const struct placed_record *low = run->next + 1, *high = run->end;
	while (low < high) {
		const struct placed_record *middle = low + (high - low) / 2;
		if (boundary ? placed_precedes(middle, boundary) : is_ready(merger, middle->time))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct pc_error *time_merger_cut(
	struct time_merger *merger, size_t wanted, struct time_stretch *stretch)
{
	const struct placed_record *boundary;

	time_merger_give_back(merger, stretch);
	PC_TRY(admit_ready_blocks(merger));
	/* The runs are reached from the earliest on, so they form a heap as they are. */
	PC_TRY(find_boundary(merger, wanted, &stretch->runs, &boundary));
	vec_for_each (run, &stretch->runs) {
		struct record_run rest = *run;
		run->end = rest.next = split_point(merger, run, boundary);
		stretch->count += (size_t)(run->end - run->next);
		PC_TRY_ALLOC(vec_push(&stretch->blocks, run->block));
		if (rest.next < rest.end) {
			PC_TRY(heap_push(&merger->runs, rest));
			run->block->users++;
		}
	}
	/* Workers write to their stretches' heaps at each record, so no two may share a line. */
	PC_TRY_ALLOC(vec_reserve(&stretch->runs, PC_CACHE_LINE / sizeof(struct record_run)));
	return NULL;
}

const struct placed_record *time_stretch_next(struct time_stretch *stretch)
{
	struct run_heap *runs = &stretch->runs;
	if (!runs->count)
		return NULL;
	const struct placed_record *placed = runs->items[0].next;
	if (PC_LIKELY(placed + 1 < runs->items[0].end))
		heap_advance(runs, 1);
	else
		heap_pop(runs);
	return placed;
}

void time_merger_give_back(struct time_merger *merger, struct time_stretch *stretch)
{
	vec_for_each (block, &stretch->blocks)
		release_block(merger, *block);
	stretch->count = stretch->runs.count = stretch->blocks.count = 0;
}

void time_stretch_deinit(struct time_stretch *stretch)
{
	vec_deinit(&stretch->runs);
	vec_deinit(&stretch->blocks);
}
