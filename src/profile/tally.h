/* One worker's counts, by context and by stack of unnamed frames, and the profile made of several.
 *
 * A scan has a tally for each job. A live lane has two, and swaps them at each refresh.
 * Threads: one at a time for each tally.
 */
#pragma once

#include "profile/profile.h"
#include "profile/resolve.h"

struct record_iter;
struct tally;

struct tally_options {
	const struct profile_request *request; /* borrowed; its time_buckets is not read */
	uint32_t input;			       /* the position of its input in the profile */
	/** 0, or a cap. Near it a new stack is folded to its leaf; at it, into "[other]". A tally
	 * with a cap allocates nothing once it is made. */
	size_t max_bytes;
};

PC_CHECKED struct pc_error *tally_create(
	const struct input *input, const struct tally_options *options, struct tally **ret);
void tally_destroy(struct tally *tally);
PC_DEFINE_SCOPED(tally)

/** Counts a sample of the event with that position in the input's header, unless the filter on
 * threads hides it. cpu is -1 if it is unknown. Always give one tally the same resolver. Under a
 * cap it cannot fail. */
PC_CHECKED struct pc_error *tally_add(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, uint32_t event, int cpu);

/** The same for time off the CPU, whose length in ns is the sample's period. Without has_stack it
 * counts for "[no stack]". */
PC_CHECKED struct pc_error *tally_add_wait(struct tally *tally, struct resolver *resolver,
	const struct sample *sample, enum thread_state state, bool has_stack);

/* For a request with PROFILE_HARDWARE these take the place of tally_add(): the first with
 * PROFILE_BRANCHES, the second without. Such a tally has no cap, and cannot be absorbed or cleared.
 */
PC_CHECKED struct pc_error *tally_add_branches(
	struct tally *tally, struct resolver *resolver, const struct sample *sample);
PC_CHECKED struct pc_error *tally_add_access(
	struct tally *tally, struct resolver *resolver, const struct sample *sample);

/** For a request with PROFILE_DERIVED this takes the place of tally_add(). */
PC_CHECKED struct pc_error *tally_add_derived(
	struct tally *tally, struct resolver *resolver, const struct sample *sample, int cpu);

/** Whether the request asks no more of a sample than its thread, its addresses and its period. */
bool tally_takes_records(const struct tally *tally);

/** For a tally that takes records: counts samples without decoding the fields that it has no use
 * for. It stops before the first record that needs more, such as a thread's first: decode that one
 * for tally_add(), and call this again. The samples must carry their times. */
PC_CHECKED struct pc_error *tally_add_records(
	struct tally *tally, struct resolver *resolver, struct record_iter *records);

/** Adds all of other, which has the same input and request, under tally's own cap. */
PC_CHECKED struct pc_error *tally_absorb(struct tally *tally, struct tally *other);

/** Whether it was given no sample since it was made or cleared. */
bool tally_is_empty(const struct tally *tally);

/** Empties it, and keeps its memory. It takes time in step with what it held. */
void tally_clear(struct tally *tally);

/** Merges and names tallies, whose counts it leaves as they are. The inputs must outlive the
 * profile. */
PC_CHECKED struct pc_error *profile_build(struct input *const *inputs, size_t input_count,
	struct tally *const *tallies, size_t tally_count, const struct profile_request *request,
	struct profile **ret);
