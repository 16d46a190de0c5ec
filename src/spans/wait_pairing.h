/* Pairs each thread's leaving a CPU with its return, and never invents time. It does no I/O.
 *
 * It takes the moves of any set of threads in time order, and keeps a few words and one sample for
 * each thread. Threads: one at a time for each pairing.
 */
#pragma once

#include "spans/blind_spots.h"

enum move_kind {
	MOVE_FORK,
	MOVE_SAMPLE, /* its stack was taken, and it is about to leave */
	MOVE_SLEEP,
	MOVE_PREEMPT,
	MOVE_RETURN,
	MOVE_MIGRATE, /* follows a return, if it has been given another CPU since it last ran */
	MOVE_EXIT,
};

struct move {
	enum move_kind kind;
	uint32_t pid, tid, cpu;
	uint32_t source;	     /* the caller's to choose */
	struct placed_record placed; /* the record is needed only for a sample, and is copied */
};

struct paired_wait {
	const struct move *start; /* its sample, if it has one */
	uint64_t from_ns, to_ns;
	bool is_preempted, is_unknown;
};

/** What the moves can be trusted to show. */
struct pairing_sight {
	struct blind_spots blind, pauses; /* settled; the pauses are in both */
	bool has_samples;		  /* a sample comes before each leaving */
	bool misses_cpus;		  /* threads may run on CPUs that are not watched */
	bool has_migrations;
};

/** Set the first three fields, and leave the rest zero. */
struct wait_pairing {
	const struct pairing_sight *sight;
	struct pc_error *(*emit)(void *context, const struct paired_wait *wait);
	void *context;
	struct map thread_by_tid;
	VEC(struct paired_thread) threads;
};

PC_CHECKED struct pc_error *wait_pairing_take(
	struct wait_pairing *pairing, const struct move *move);

/** Ends the waits that are still open. No move is later than end_ns. */
PC_CHECKED struct pc_error *wait_pairing_finish(struct wait_pairing *pairing, uint64_t end_ns);
void wait_pairing_deinit(struct wait_pairing *pairing);
