/* Runs of numbers, and their sorting into dictionary order. Threads: one at a time. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/** One stack from its root, and the tips of a flame tree that have it. */
struct flame_path {
	uint32_t *steps; /* none is 0 */
	uint32_t length;
	uint32_t first_tip, tip_count;
	uint32_t key; /* the sort's own */
};

/** A path comes before those that it is the start of. */
PC_CHECKED struct pc_error *flame_paths_sort(struct flame_path *paths, size_t count);
