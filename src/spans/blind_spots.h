/* The times at which a recording may have missed what a thread did: a loss, a pause or a gap, on
 * any CPU. No span may be believed across one.
 *
 * Threads: one fills and settles it; then any number ask.
 */
#pragma once

#include "perfdata/recording.h"

struct timeline;

/** What lies strictly between the two times was not seen. */
struct blind_spot {
	uint64_t from_ns, to_ns;
	uint64_t earlier_ns; /* the length of all the spots before it, once they are settled */
};

/** A zeroed list is empty. */
struct blind_spots {
	VEC_FIELDS(struct blind_spot);
};

/** Adds the pauses that the user asked for. timeline may be NULL. */
PC_CHECKED struct pc_error *blind_spots_add_pauses(
	struct blind_spots *spots, const struct timeline *timeline);

/** Adds those, and all others. It reads the whole recording if records are missing from it. */
PC_CHECKED struct pc_error *blind_spots_add_all(struct blind_spots *spots,
	const struct recording *recording, const struct timeline *timeline);

/** Whether threads may have run on CPUs that were never watched. timeline may be NULL. */
bool blind_spots_miss_cpus(const struct perf_header *header, const struct timeline *timeline);

/** Sorts them, and joins those that overlap. The questions below need that. */
void blind_spots_settle(struct blind_spots *spots);

/** How much of the time between from_ns and to_ns was blind. */
uint64_t blind_spots_overlap(const struct blind_spots *spots, uint64_t from_ns, uint64_t to_ns);

/** When the sight that began at from_ns ended: from_ns if it is blind, UINT64_MAX if never. */
uint64_t blind_spots_clear_until(const struct blind_spots *spots, uint64_t from_ns);
