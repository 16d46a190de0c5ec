/* The length of each wait by the position of its sample, for those who print or copy the samples in
 * time order, and so meet each before its wait has ended.
 *
 * Past 1 MiB the lengths go to a temporary file. Threads: immutable once made; each thread that
 * asks brings its own wait_length_cache.
 */
#pragma once

#include "profile/input.h"

struct wait_lengths;

/** Sets *ret to NULL if the input has no waits. */
PC_CHECKED struct pc_error *wait_lengths_create(
	const struct input *input, struct thread_pool *pool, struct wait_lengths **ret);
void wait_lengths_destroy(struct wait_lengths *lengths);

/** What one thread has read from the file. Start with { 0 }. */
struct wait_length_cache {
	struct length_page *pages;
};

void wait_length_cache_deinit(struct wait_length_cache *cache);

#define WAIT_LENGTH_UNKNOWN UINT64_MAX

/** position is that of a sample of the input's wait_event. */
PC_CHECKED struct pc_error *wait_lengths_find(const struct wait_lengths *lengths,
	struct wait_length_cache *cache, uint64_t position, uint64_t *ret_ns);
