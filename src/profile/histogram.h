/* A profile's samples, grouped into rows by sort keys.
 *
 * Threads: immutable once built. It borrows the profile.
 */
#pragma once

#include "base/parallel.h"
#include "profile/sort.h"

/** Narrows a histogram, and its totals. A zeroed one keeps everything. */
struct zoom {
	bool by_pid, by_tid, by_cpu, by_object;
	uint32_t pid, tid;
	int32_t cpu;
	uint32_t object, object_count; /* keeps the samples whose leaf is in one of this run */
};

/** Whether the context is of the zoom's process, thread and CPU. */
bool zoom_keeps(const struct zoom *zoom, const struct profile *profile,
	const struct profile_context *context);

struct histogram_options {
	struct sort_order order;
	const uint32_t *events; /* a column for each; NULL puts all events in one column */
	uint32_t event_count;
	bool by_state;	   /* instead, those events share a column for each enum thread_state */
	bool children;	   /* a sample also counts, once, for each row among its callers */
	bool sort_by_self; /* although children are counted */
	const uint32_t
		*function_groups; /* NULL, or by function: a number that SORT_SYMBOL goes by */
	struct zoom zoom;
	const struct sample_filter *filter; /* NULL, or its dsos and symbols choose the rows */
	struct thread_pool *pool;
};

struct histogram_cell {
	struct weight self;
	struct weight children; /* self included; the same as self unless children are counted */
};

struct histogram_row {
	uint32_t context, frame;	    /* stand for all that the row holds: see sort.h */
	const struct histogram_cell *cells; /* by column */
	uint32_t level; /* how near to the entry point it was seen: callers win a tie */
};

struct histogram {
	const struct profile *profile;
	struct sort_order order;
	bool children;
	uint32_t column_count;
	struct weight *totals;		/* by column: the sum of self */
	VEC(struct histogram_row) rows; /* the heaviest first; ties in the order of the keys */

	/* A row is a pair of classes. Contexts or frames that the keys cannot tell apart share one.
	 */
	uint32_t *context_class; /* by context; PROFILE_NONE if it is left out */
	uint32_t *context_column;
	uint32_t *frame_class; /* by frame; PROFILE_NONE if the filter hides it */
	uint32_t frame_class_count;
	struct zoom zoom;
	struct arena arena;
};

PC_CHECKED struct pc_error *histogram_create(const struct profile *profile,
	const struct histogram_options *options, struct histogram **ret);
void histogram_destroy(struct histogram *histogram);
PC_DEFINE_SCOPED(histogram)

/** Tells whether the entry is of one of the histogram's events, and inside its zoom. */
static inline bool histogram_counts(
	const struct histogram *histogram, const struct profile_entry *entry)
{
	const struct profile *profile = histogram->profile;
	if (histogram->context_class[entry->context] == PROFILE_NONE)
		return false;
	return !histogram->zoom.by_object ||
		profile_function_of(profile, profile_stack_of(profile, entry)->frames[0])->object -
			histogram->zoom.object <
		histogram->zoom.object_count;
}

/** What tells the histogram's rows apart, for a row of any histogram of the same profile. */
static inline uint64_t histogram_row_classes(
	const struct histogram *histogram, const struct histogram_row *row)
{
	return (uint64_t)histogram->context_class[row->context] << 32 |
		histogram->frame_class[row->frame];
}

static inline int histogram_compare_rows(const struct histogram *histogram, enum sort_key key,
	const struct histogram_row *a, const struct histogram_row *b)
{
	return sort_key_is_of_frame(key) ?
		sort_key_compare(histogram->profile, key, a->frame, b->frame) :
		sort_key_compare(histogram->profile, key, a->context, b->context);
}

/** Appends what the row shows under a key, as untrusted bytes. */
static inline void histogram_format(const struct histogram *histogram,
	const struct histogram_row *row, enum sort_key key, struct buf *out)
{
	sort_key_format(histogram->profile, key, row->context, row->frame, row->cells[0].self, out);
}
