/* Wall time by function, callees included: on the CPU, sleeping and preempted. */
#pragma once

#include "base/parallel.h"
#include "profile/account.h"

struct wall_row {
	uint32_t context, frame; /* stand for its command and its function */
	uint32_t level;		 /* as in a histogram */
	uint64_t state_ns[STATE_COUNT], wall_ns;
};

struct wall_rows {
	VEC_FIELDS(struct wall_row);
};

/** Appends a row for each function of each command, the most wall time first. The account has an
 * off_cpu_event. Threads: any. */
PC_CHECKED struct pc_error *wall_rows_find(const struct profile *profile,
	const struct account *account, struct thread_pool *pool, struct wall_rows *rows);
