/* Books waits in groups, with who waited, who ended them, and what the idle rule needs to know.
 *
 * Everything in it has a cap. Past one, a wait is booked with less detail, so sums stay exact.
 * Threads: one at a time.
 */
#pragma once

#include "base/intern.h"
#include "spans/blocked/chains.h"
#include "spans/blocked/idle_rule.h"
#include "spans/table.h"

#define LEDGER_GROUP_LIMIT (1U << 15)
#define LEDGER_PARTY_LIMIT (1U << 17)

/** A thread's waits in one group, less those that are known to have held another up. */
struct stint {
	uint64_t period;  /* of the group; 0: the slot is unused */
	uint64_t address; /* of the futex, or 0 */
	uint64_t from_ns, to_ns, total_ns;
	uint32_t group;
	enum purpose purpose;
};

struct stints {
	struct stint items[4];
};

struct departed {
	struct stints stints;
	uint64_t ended_ns;
	bool was_leader;
};

/** What the ledger keeps of a thread. The caller zeroes it, and fills in the first three. */
struct ledger_thread {
	struct thread_name program;
	enum standing standing;
	bool is_leader;

	uint64_t delays_ns; /* the ledger's, when its last wait ended */
	struct stints stints;
	struct recent_waits recent;
};

/** It has no padding. */
struct group_key {
	struct cause cause;
	struct thread_name program; /* empty where the cause is the same thing in any program */
	uint64_t site;		    /* tells apart the places in which a program may idle */
	uint64_t standing;
};

struct group {
	uint64_t partial, partial_ns;  /* the waits that are not whole */
	struct slowest_chains slowest; /* only if it may be set apart */
};

/** One side of some of a group's waits. It has no padding. */
struct party_key {
	const struct stack_clues *clues; /* NULL unless stacks are shown */
	const char *site;		 /* may be NULL */
	struct thread_name name;
	uint32_t pid, tid; /* both 0 where there is no thread, or no room to tell which */
	uint32_t group;
	uint8_t is_waker;
	uint8_t ender;	   /* enum ender; ENDER_THREAD for a waiter */
	uint8_t interrupt; /* enum interrupt_source */
	uint8_t is_rest;   /* it stands for all that found no room */
};

/* The two sides of a wait whose clues are filled in. The group is left 0. */
struct party_key party_of_waiter(const struct wait *wait, bool with_stack);
struct party_key party_of_waker(const struct wait *wait, bool with_stack);

struct party_sums {
	uint64_t count, total_ns;
};

/** Fill in the first three of a zeroed one. */
struct ledger {
	struct span_table *table; /* borrowed; a group's number is the first word of its key */
	unsigned slowest_limit;
	bool with_stacks;

	/* Of the current period. */
	struct intern group_keys; /* the next two go by its numbers */
	VEC(struct group) groups;
	VEC(struct idle_evidence) evidence;
	struct intern party_keys;
	VEC(struct party_sums) parties;
	struct slowest_chains slowest; /* of the groups that are never set apart */
	size_t group_chains;	       /* the number in all groups' lists */
	uint64_t coarse_waits;	       /* that were booked without their object or site */
	bool saw_leader;

	uint64_t past_periods;
	uint64_t delays_ns;	       /* of the chosen threads, ever */
	struct departed departed[256]; /* the chosen threads that ended last */
	size_t departures;
};

/** Books a wait of a target. Its clues are filled in; address is that of its futex, or 0. waker is
 * NULL unless a known thread ended it. */
PC_CHECKED struct pc_error *ledger_book(struct ledger *ledger, const struct wait *wait,
	uint64_t address, struct ledger_thread *thread, struct ledger_thread *waker);

/** Frees what the thread holds. ended_ns is when it was last seen. */
void ledger_forget(struct ledger *ledger, struct ledger_thread *thread, uint64_t ended_ns);

/** Empties it for the next period. The caller clears the table. */
void ledger_turn(struct ledger *ledger);
void ledger_deinit(struct ledger *ledger);
