/* Tells waits that delay a program from those of threads that merely idle for work.
 *
 * One wait cannot tell: a worker without a job and a client without its reply sleep alike. So the
 * rule judges a group: all waits of a period that have one cause, program and stack. docs/waits.md
 * states it for users. Threads: any.
 */
#pragma once

#include "spans/blocked/cause.h"

/** What a thread is to the user. */
enum standing {
	STANDING_CHOSEN,    /* of a command, or picked by an option */
	STANDING_BYSTANDER, /* it only runs on the machine that is watched */
	STANDING_KERNEL,
	STANDING_OWN, /* percore's, or the recorder's */
};

/** Why a group is set apart. */
enum idleness {
	IDLE_NOT,
	IDLE_OWN,
	IDLE_KERNEL,
	IDLE_BYSTANDER,
	IDLE_PARENT,
	IDLE_POOL,
	IDLE_LOOP,
	IDLE_PERIODIC,
	IDLE_PARKED,
};

/** A word for text and JSON. */
const char *idleness_word(enum idleness idleness);

/** A leader is the first thread of a chosen process, or one that -t names. */
struct idle_evidence {
	uint8_t reason;	  /* enum reason */
	uint8_t standing; /* enum standing */
	uint64_t count, total_ns;
	uint64_t from_ns, to_ns; /* of the earliest start and the latest end */
	uint64_t ended;		 /* the waits that were not still going on at the end */
	uint64_t served;  /* those that a thread is seen to end other than by a signal or an exit */
	uint64_t repeats; /* those of a thread that had been in the group before */
	uint64_t answers; /* of those, the ones that no timer ended */

	/* Parts of total_ns. */
	uint64_t leaders_ns;
	uint64_t held_up_ns; /* in which another thread was waiting for the one that waited */
	uint64_t turns_ns;   /* ended by a thread that had waited for the same futex itself */

	/** The chosen threads' time in delays so far, as the group began and as it ended. */
	uint64_t delays_before_ns, delays_after_ns;

	enum idleness verdict;
};

/** Fills in the verdicts of all groups of a period. saw_leader: one has run or waited in it. */
void idle_rule_judge(struct idle_evidence *groups, size_t count, bool saw_leader);
