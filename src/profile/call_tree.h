/* The callers or the callees of a histogram's rows, as trees of functions.
 *
 * A row's tree holds the samples that the row counts in its first column: under children, also
 * those in which it is a caller. Threads: immutable once built.
 */
#pragma once

#include "base/parallel.h"
#include "profile/histogram.h"

enum call_direction {
	CALLS_CALLERS, /* from the row's innermost frame out to the entry point */
	CALLS_CALLEES, /* from the row's outermost frame in to the leaf */
	/** perf's "caller" order: as CALLS_CALLEES, but the row's own samples from the entry point.
	 */
	CALLS_FROM_ROOT,
};

struct call_tree_options {
	enum call_direction direction;
	uint64_t min_period; /* lighter branches are left out, and cost nothing */
	double min_share;    /* so are those below this part of their parent */
	struct thread_pool *pool;
};

struct call_node {
	uint32_t function;		   /* PROFILE_NONE in the root */
	uint32_t first_child, child_count; /* consecutive nodes, the heaviest first */
	struct weight total;
	struct weight ending; /* of the chains that end here */
};

/** Node 0 is the root, which stands for the row; its children start the chains. */
struct call_tree {
	VEC_FIELDS(struct call_node);
};

/** Fills trees[i], which starts zeroed, for rows first to first + count - 1. It takes one pass over
 * the profile, so ask for many at once. Release each with vec_deinit(), after an error too. */
PC_CHECKED struct pc_error *call_trees_build(const struct histogram *histogram, size_t first,
	size_t count, const struct call_tree_options *options, struct call_tree *trees);
