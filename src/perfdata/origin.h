/* Where and how a recording was made, whether its timeline or its header tells it.
 *
 * Threads: immutable once read, so any number of readers.
 */
#pragma once

#include "perfdata/recording.h"
#include "perfdata/timeline.h"

struct origin {
	struct host host;
	const char *recorder;		 /* its version; may be NULL */
	struct string_vec command_line;	 /* the recorder's own */
	struct timeline *timeline;	 /* without entries if another program made the recording */
	const struct topology *topology; /* of every CPU that was seen; never NULL */
	uint64_t clock_ns, wall_ns;	 /* one moment on both clocks; wall_ns is 0 if unknown */

	struct topology *from_header;
	struct arena arena;
};

/** Fills in a zeroed origin, which borrows from the recording. A malformed topology in the header
 * is a warning, and is then left empty. */
PC_CHECKED struct pc_error *origin_read(
	const struct recording *recording, const struct notes *notes, struct origin *origin);
void origin_deinit(struct origin *origin);

/** A sample's time in ns since 1970, or 0 if the recording does not tell. */
static inline uint64_t origin_wall_ns(const struct origin *origin, uint64_t time_ns)
{
	return origin->wall_ns ? origin->wall_ns + (time_ns - origin->clock_ns) : 0;
}
