/* What `percore diff` prints. Threads: any. */
#pragma once

#include "base/parallel.h"
#include "profile/comparison.h"

struct comparisons {
	VEC_FIELDS(struct comparison);
};

struct diff_options {
	double percent_limit; /* hides rows that are below this share on both sides */
	double fail_above;    /* a percentage of the total before; negative if there is none */
	struct thread_pool *pool;
	bool quiet, color;
};

/** Tells whether a change of this comparison is real, and a rise of more than fail_above. */
bool diff_fails(const struct comparison *comparison, const struct change *change,
	const struct diff_options *options);

/* Both need one comparison or more, of one pairing. */
PC_CHECKED struct pc_error *diff_put_text(
	const struct comparisons *comparisons, const struct diff_options *options, struct buf *out);
PC_CHECKED struct pc_error *diff_put_json(
	const struct comparisons *comparisons, const struct diff_options *options, struct buf *out);
