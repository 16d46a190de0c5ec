/* The inside of a tally, for the code in profile/ that fills and merges tallies. */
#pragma once

#include "profile/counts.h"
#include "profile/tally.h"

/** Numbers that stand in for an object. Those below OBJECT_UNMAPPED are the input's own. */
enum {
	OBJECT_UNMAPPED = 1 << 30, /* plus the frame's mode */
	OBJECT_OTHER = OBJECT_UNMAPPED + 8,
	OBJECT_NO_STACK,
	OBJECT_SKID, /* between a precise address and a later call chain: see merge_skid.c */
};

struct tally_thread {
	uint32_t pid, tid;
	char comm[];
};

struct tally_event {
	struct weight seen;		 /* what filters hide included */
	uint64_t cut_samples[CUT_KINDS]; /* by cause */
	uint64_t recorded_samples;	 /* with PROFILE_OWN_MEASURES */

	/* With PROFILE_DERIVED. */
	__uint128_t seen_weight;  /* the periods of seen, which may have wrapped there */
	__uint128_t seen_latency; /* with LATENCY_FRACTION_BITS */
	struct weight_faults weight_faults;
};

enum { TALLY_TASKS = 64, TALLY_RANGES = 4, TALLY_LEAVES = 64 };

/** All that was looked up for a thread's last sample, which its next one mostly shares. */
struct tally_task {
	uint32_t pid, tid;
	uint64_t from, until, epoch; /* for how long it holds: see resolver_epoch() */
	uint32_t thread;	     /* INTERN_NONE if it does not fit */
	bool hidden;		     /* by the filter */

	uint32_t context; /* for the next two; INTERN_NONE if there is none to be used again */
	uint32_t event;
	int32_t cpu;

	unsigned misses;
	struct address_range user[TALLY_RANGES], kernel[TALLY_RANGES];
};

/** A sample without callers, which waits for its part of the tables to reach the cache. */
struct tally_leaf {
	uint64_t offset;
	uint32_t object, context;
	struct weight weight;
};

/** The last sample with callers, which waits likewise. */
struct tally_stack {
	uint32_t *spots;
	uint32_t depth; /* 0 if none waits */
	uint32_t hash, event, context;
	struct weight weight;
};

enum { RECENT_ACCESSES = 4096, TALLY_ACCESSES = 32 };

/** An access without callers, which waits for its part of the tables to reach the cache. */
struct tally_access {
	struct profile_traits traits;
	struct profile_context context; /* its traits have no number yet */
	struct spot spot;
	struct weight weight;
};

/** A context of memory accesses, with all that decides it. A zeroed one matches no sample. */
struct recent_access {
	uint64_t source;
	uint64_t who, how; /* the thread and the place; the event and whether it was timed */
	uint64_t data_page_bytes, code_page_bytes;
	uint32_t context;
};

struct tally {
	const struct input *input;
	struct tally_options options;

	struct counts counts;
	struct intern threads;	     /* of struct tally_thread */
	struct intern contexts;	     /* of struct profile_context, with the input's event numbers */
	struct u64_vec last_seen_ns; /* by thread */

	/* Only with PROFILE_HARDWARE. Here a context's source is a spot. */
	struct intern traits; /* of struct profile_traits */
	struct branch_counts *branches;
	struct data_places *places;
	struct recent_access *recent_accesses;
	struct tally_access *accesses;
	size_t access_count;
	uint32_t line_bytes;

	struct tally_event *events;
	uint64_t first_ns, last_ns, folded_samples;

	struct buf thread_key;
	struct tally_task tasks[TALLY_TASKS]; /* by tid */
	size_t leaf_count;
	struct tally_leaf leaves[TALLY_LEAVES];
	/* Only under a cap: see may_have_room_for(). */
	uint64_t *chain_bits;
	size_t chain_bit_count; /* a power of two */
	bool stacks_are_full;

	struct tally_stack waiting;
	uint32_t *chain; /* room for the next stack; it takes turns with waiting.spots */
	uint32_t chains[2][RESOLVE_DEPTH_LIMIT + 2];

	/* Only with PROFILE_DERIVED. Here a context's fields are the number of their key, plus 1.
	 */
	struct intern field_keys; /* see tally_fields.c */
	struct buf field_key;
	size_t parallelism_hint;
};

static inline const struct tally_thread *tally_thread_at(const struct tally *tally, uint32_t number)
{
	return (const struct tally_thread *)intern_at(&tally->threads, number);
}

static inline const struct profile_context *tally_context_at(
	const struct tally *tally, uint32_t number)
{
	return (const struct profile_context *)intern_at(&tally->contexts, number);
}

/** A context that tells nothing apart but these two. */
static inline struct profile_context tally_plain_context(uint32_t event, uint32_t thread)
{
	return (struct profile_context){ .event = event,
		.thread = thread,
		.cpu = -1,
		.socket = -1,
		.die = -1,
		.core = -1,
		.node = -1 };
}

/* These give a number, or INTERN_NONE for what does not fit. */
uint32_t tally_add_thread(struct tally *tally, uint32_t pid, uint32_t tid, const char *comm);
uint32_t tally_add_context(struct tally *tally, const struct profile_context *key);

/** Sets *ret to what a context has for these fields. False if they do not fit. */
static inline bool tally_add_field_key(
	struct tally *tally, const void *key, size_t size, uint32_t *ret)
{
	*ret = intern_add(&tally->field_keys, key, size) + 1;
	return *ret != 0;
}

static inline uint32_t tally_add_stand_in(struct tally *tally, uint32_t object)
{
	return counts_add_spot(&tally->counts, (struct spot){ 0, object }, true);
}

static inline void tally_see_thread(struct tally *tally, uint32_t thread, uint64_t time_ns)
{
	if (thread != INTERN_NONE && time_ns > tally->last_seen_ns.items[thread])
		tally->last_seen_ns.items[thread] = time_ns;
}

/** Counts what does not fit for its leaf's spot, or else for "[other]". */
PC_CHECKED struct pc_error *tally_fold(
	struct tally *tally, uint32_t event, uint32_t context, uint32_t leaf, struct weight weight);

/** Counts the depth spots in tally->chain. If whole is false, only the first is known. */
PC_CHECKED struct pc_error *tally_count_chain(struct tally *tally, uint32_t event, uint32_t context,
	uint32_t depth, bool whole, struct weight weight);

/** Counts the samples in tally->leaves. */
PC_CHECKED struct pc_error *tally_count_leaves(struct tally *tally);

/** Moves the samples in tally->accesses on to tally->leaves. */
PC_CHECKED struct pc_error *tally_count_accesses(struct tally *tally);

/** Moves what tally_add_branches() has gathered into the counts, with the cycles as periods. */
PC_CHECKED struct pc_error *tally_count_branches(struct tally *tally);
void branch_counts_destroy(struct branch_counts *branches);

/** Counts all the samples that wait. The tables are complete only after this. */
PC_CHECKED struct pc_error *tally_flush(struct tally *tally);
