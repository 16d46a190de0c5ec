/* The inside of a tally, for the code in profile/ that fills and merges tallies. */
#pragma once

#include "profile/counts.h"
#include "profile/tally.h"

/** Numbers that stand in for an object. Those below OBJECT_UNMAPPED are the input's own. */
enum {
	OBJECT_UNMAPPED = 1 << 30, /* plus the frame's mode */
	OBJECT_OTHER = OBJECT_UNMAPPED + 8,
	OBJECT_NO_STACK,
};

struct tally_thread {
	uint32_t pid, tid;
	char comm[];
};

struct tally_event {
	struct weight seen; /* what filters hide included */
	uint64_t cut_samples;
};

/** A sample without callers, waiting for its part of the tables to reach the cache. */
struct tally_waiter {
	struct spot spot;
	struct weight weight;
	uint32_t event, context;
	uint32_t number; /* of the spot, from half way through its wait */
	bool present;
};

enum { TALLY_WAITERS = 16 };

struct tally {
	const struct input *input;
	struct tally_options options;

	struct counts counts;
	struct stack_table threads;  /* of struct tally_thread */
	struct stack_table contexts; /* of struct profile_context, with the input's event numbers */
	struct u64_vec last_seen_ns; /* by thread */

	struct tally_event *events;
	uint64_t first_ns, last_ns, folded_samples;

	/* The previous sample's, which the next one mostly shares. */
	uint32_t pid, tid;
	const char *comm; /* NULL for live tasks, whose names are freed and their room reused */
	struct buf thread_key;
	uint32_t thread, context;
	bool thread_hidden;
	struct profile_context context_key;

	struct tally_waiter waiters[TALLY_WAITERS];
	unsigned next_waiter;
	uint32_t chain[RESOLVE_DEPTH_LIMIT + 1];
};

static inline const void *tally_item(const struct stack_table *table, uint32_t number)
{
	size_t size;
	return stack_table_at(table, number, &size);
}
