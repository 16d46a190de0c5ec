/* Chains of wakers: A waited for B, which meanwhile waited for C, which waited for the disk.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/scope.h"
#include "base/vec.h"
#include "spans/blocked/wait.h"

#define CHAIN_LENGTH_LIMIT 6

/** Each wait after the first is the longest that the waker of the one before had meanwhile. It is
 * one block, for free(). */
struct chain {
	uint32_t length;
	bool is_cut; /* it went on past the limit */
	struct wait waits[];
};

/** The few waits of one thread that may yet explain another's. A zeroed one is empty. */
struct recent_waits {
	struct chain *chains[4];
};

/** Makes a wait's chain and keeps it among its thread's. waker's may be NULL. The result is
 * borrowed until the thread's next wait; NULL without memory. */
const struct chain *recent_waits_add(
	struct recent_waits *own, const struct wait *wait, const struct recent_waits *waker);
void recent_waits_deinit(struct recent_waits *recent);

/** Chains, the longest first wait first. A zeroed list is empty. */
struct slowest_chains {
	VEC_FIELDS(struct chain *);
};

/** Keeps a copy if it is among the limit slowest. False without memory. */
PC_CHECKED bool slowest_chains_offer(
	struct slowest_chains *slowest, size_t limit, const struct chain *chain);
void slowest_chains_deinit(struct slowest_chains *slowest);
