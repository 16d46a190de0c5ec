/* Sorting on several threads. */
#pragma once

#include "base/error.h"
#include "base/parallel.h"

typedef int compare_with_fn(const void *a, const void *b, void *context);

/** As qsort_r(), on the pool's threads. Items that compare equal end in no fixed
 * order. It takes a second copy of the items, and fails only for lack of memory. */
PC_CHECKED struct pc_error *parallel_sort(void *items, size_t count, size_t item_size,
	compare_with_fn *compare, void *context, struct thread_pool *pool);
