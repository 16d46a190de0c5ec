/* One worker's counts, by context and by stack of unnamed frames, and the profile made of several.
 *
 * A scan has a tally for each job. A live lane has two, and swaps them at each refresh.
 * Threads: one at a time for each tally.
 */
#pragma once

#include "profile/profile.h"
#include "profile/resolve.h"

struct tally;

struct tally_options {
	const struct profile_request *request; /* borrowed; its time_buckets is not read */
	uint32_t input;			       /* the position of its input in the profile */
	/** 0, or a cap. Near it a new stack is folded to its leaf; at it, into "[other]". */
	size_t max_bytes;
	bool lags; /* for speed, the last few samples count only at tally_flush() */
};

PC_CHECKED struct pc_error *tally_create(
	const struct input *input, const struct tally_options *options, struct tally **ret);
void tally_destroy(struct tally *tally);
PC_DEFINE_SCOPED(tally)

/** Counts a sample of the event with that position in the input's header, unless the filter on
 * threads hides it. cpu is -1 if it is unknown. Under a cap it cannot fail. */
PC_CHECKED struct pc_error *tally_add(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, uint32_t event, int cpu);

PC_CHECKED struct pc_error *tally_flush(struct tally *tally);

/** Adds all of other, which has the same input and request, under tally's own cap. */
PC_CHECKED struct pc_error *tally_absorb(struct tally *tally, const struct tally *other);

/** Empties it, and keeps its memory. */
void tally_clear(struct tally *tally);

/** Merges and names tallies, which it leaves as they are. The inputs must outlive the profile. */
PC_CHECKED struct pc_error *profile_build(struct input *const *inputs, size_t input_count,
	struct tally *const *tallies, size_t tally_count, const struct profile_request *request,
	struct profile **ret);
