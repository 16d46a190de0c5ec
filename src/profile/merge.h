/* The steps from tallies to a profile, for the code in profile/. Each fills in its part of the
 * profile, and the tables that lead from a tally's numbers to the profile's. */
#pragma once

#include "base/map.h"
#include "base/parallel.h"
#include "profile/tally_state.h"

/** The frames of one spot, innermost first: several if functions were inlined there. */
struct frame_run {
	uint32_t first, count; /* in merge->run_frames */
};

struct merge_source {
	const struct tally *tally;
	struct frame_run *runs;	   /* by spot; only with PROFILE_INLINES */
	uint32_t *frames;	   /* by spot: the first of its run */
	uint32_t *contexts;	   /* by the tally's context */
	uint32_t *traits, *places; /* by the tally's own numbers; only with PROFILE_HARDWARE */
	uint32_t *fields;	   /* by what the tally's contexts have; only with PROFILE_FIELDS */
	uint32_t skid_spot;	   /* that of OBJECT_SKID, or INTERN_NONE */
};

struct merge {
	struct profile *profile;
	const struct profile_request *request;
	struct thread_pool *pool;
	VEC(struct merge_source) sources;
	struct u32_vec run_frames;
	struct map calls; /* the pairs of functions in any chain; only if a stack has skid */
	struct arena scratch;
};

/** Objects, functions and frames: here each distinct address gets its name. */
PC_CHECKED struct pc_error *merge_frames(struct merge *merge);

/** Traits and places. */
PC_CHECKED struct pc_error *merge_hardware(struct merge *merge);

/** Columns and sets of fields. It follows merge_frames(). */
PC_CHECKED struct pc_error *merge_fields(struct merge *merge);

/** Events, threads and contexts. It follows those three. */
PC_CHECKED struct pc_error *merge_contexts(struct merge *merge);

/** The columns and weights of the events. Errors: PC_ERROR_LIMIT if the weights overflow. */
PC_CHECKED struct pc_error *merge_field_events(struct merge *merge);

/** Prepares for merge_has_skid() and merge_join_skid(). It follows merge_frames(). */
PC_CHECKED struct pc_error *merge_find_calls(struct merge *merge);

/** Whether a tally's stack is a precise address with a call chain that starts elsewhere. */
static inline bool merge_has_skid(const struct merge_source *source, struct profile_stack spots)
{
	return spots.depth > 1 && spots.frames[1] == source->skid_spot;
}

/** Which spots of such a stack are the callers of its first. */
struct skid_join {
	uint32_t first, count;
	bool is_past_call; /* the first is in the calling function, but maybe not at that call */
};

struct skid_join merge_join_skid(
	const struct merge *merge, const struct merge_source *source, struct profile_stack spots);

/** The frame of the function into which a spot's other frames were inlined. */
static inline uint32_t merge_outermost_frame(
	const struct merge *merge, const struct merge_source *source, uint32_t spot)
{
	if (!source->runs)
		return source->frames[spot];
	return merge->run_frames.items[source->runs[spot].first + source->runs[spot].count - 1];
}

/** Stacks and entries. It follows all of the above. */
PC_CHECKED struct pc_error *merge_stacks(struct merge *merge);

/** Whether the request allows merge_stacks_unordered() in place of merge_stacks(), and gains. */
bool merge_prefers_unordered(const struct merge *merge);
PC_CHECKED struct pc_error *merge_stacks_unordered(struct merge *merge);

/** After merge_stacks_unordered(): joins equal entries, and puts them in the order of contexts. */
PC_CHECKED struct pc_error *merge_join_entries(struct merge *merge);

/** The last step for branches: moves the cycles out of the entries' periods, and drops the entries
 * of which the branch filter keeps neither end. */
PC_CHECKED struct pc_error *merge_finish_branches(struct merge *merge);

/** Gives the profile's lists of stacks, of their frames and of entries these lengths. */
PC_CHECKED struct pc_error *merge_size_stacks(
	struct profile *profile, size_t stacks, size_t frames, size_t entries);

/** Adds *count to *sum, and leaves in it what the sum was before. */
static inline void merge_count_to_start(size_t *count, size_t *sum)
{
	*sum += *count;
	*count = *sum - *count;
}
