/* The one merger: turns the records of any number of sources into time order. It does no I/O.
 *
 * A source is a ring, a CPU's file or a stream. It gives records, in any order, and marks. A mark
 * says that no older record follows from that source. A record is ready once it is older than the
 * marks of all sources, so the merger holds only what lies between marks. Records that are given in
 * rising time cost the logarithm of the number of sources each.
 *
 * At equal times, records that describe tasks (see record_describes_tasks()) come before the
 * others, and then the lower position comes first. A record that breaks its source's mark is not
 * lost: it comes out next, after newer ones.
 *
 * Ready records are taken one by one, or cut off in stretches that other threads put in order.
 * Threads: a merger belongs to one thread at a time. So does each block and each stretch, and that
 * may be another thread.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "perfdata/format.h"

/** The mark of a source that has ended, or that will give nothing until it lowers its mark. */
#define TIME_MARK_END UINT64_MAX

struct time_merger;

/** Sources are numbered from 0, and there is at least one. Each starts with the mark 0. */
PC_CHECKED struct pc_error *time_merger_create(size_t sources, struct time_merger **ret);

/** Also frees every block that it has lent. */
void time_merger_destroy(struct time_merger *merger);
PC_DEFINE_SCOPED(time_merger)

/** Copies a record. Its time and position are the caller's to choose, and come back unchanged. */
PC_CHECKED struct pc_error *time_merger_push(
	struct time_merger *merger, size_t source, const struct placed_record *placed);

/** No record older than time follows from this source. A mark may be lowered, as for a CPU that
 * comes back online. */
void time_merger_mark(struct time_merger *merger, size_t source, uint64_t time);

/** The least of the marks: every record that is older is ready. */
uint64_t time_merger_ready_before(const struct time_merger *merger);

/** The time of the oldest record that it holds, ready or not; TIME_MARK_END if there is none. */
uint64_t time_merger_oldest(const struct time_merger *merger);

/** Sets *ret to the next ready record, or to NULL if there is none for now. The record is valid
 * until the next call of this function; pushes and marks may come between. */
PC_CHECKED struct pc_error *time_merger_next(
	struct time_merger *merger, const struct placed_record **ret);

/* Giving many records at once, without a copy. */

struct placed_vec {
	VEC_FIELDS(struct placed_record);
};

struct record_block {
	struct buf bytes;
	struct placed_vec records; /* they point into bytes, or to what outlives the merger */
	struct u32_vec breaks; /* the records that come before their predecessor in time order */
	size_t users;	       /* private, like next_spare */
	struct record_block *next_spare;
} __attribute__((aligned(PC_CACHE_LINE)));

/** Lends an empty block, which any one thread may fill. NULL without memory. */
PC_CHECKED struct record_block *time_merger_lend_block(struct time_merger *merger);

/** Whether a comes before b in the merger's order. */
static inline bool placed_precedes(const struct placed_record *a, const struct placed_record *b)
{
	if (PC_LIKELY(a->time != b->time))
		return a->time < b->time;
	bool a_describes = record_describes_tasks(a->record.type);
	if (a_describes != record_describes_tasks(b->record.type))
		return a_describes;
	return a->position < b->position;
}

/** Lists a record in a block, which takes fewer than 2^32. False without memory. */
PC_CHECKED static inline bool record_block_add(
	struct record_block *block, const struct placed_record *placed)
{
	size_t count = block->records.count;
	if (count && PC_UNLIKELY(placed_precedes(placed, &block->records.items[count - 1])) &&
		!vec_push(&block->breaks, (uint32_t)count))
		return false;
	return vec_push(&block->records, *placed);
}

/** Takes a lent block back, with the records that it lists. */
PC_CHECKED struct pc_error *time_merger_add_block(
	struct time_merger *merger, struct record_block *block);

/* Taking many records at once, at a cost to the merger's thread that is far below one step each. */

/** Records of one block that are in order. */
struct record_run {
	uint64_t time; /* of next */
	const struct placed_record *next, *end;
	union {
		struct record_block *block;
		size_t passed; /* in time_merger_cut() only */
	};
};

/** The earliest run is first. */
struct run_heap {
	VEC_FIELDS(struct record_run);
};

/** All the records between two points of the time order. Start with { 0 }. */
struct time_stretch {
	size_t count; /* of its records */
	struct run_heap runs;
	VEC(struct record_block *) blocks;
};

/** Gives back what stretch held, and fills it with the next ready records: with about as many as
 * wanted, or more where many sources overlap. Its count is 0 if none is ready. */
PC_CHECKED struct pc_error *time_merger_cut(
	struct time_merger *merger, size_t wanted, struct time_stretch *stretch);

/** The stretch's next record, valid until the stretch is given back; NULL after the last. */
const struct placed_record *time_stretch_next(struct time_stretch *stretch);

/** Gives back what stretch holds, and leaves it empty. */
void time_merger_give_back(struct time_merger *merger, struct time_stretch *stretch);

/** Frees the stretch's own memory. Its records stay with the merger, which may have been destroyed.
 */
void time_stretch_deinit(struct time_stretch *stretch);
