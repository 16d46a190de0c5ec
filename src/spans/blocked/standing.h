/* Works out what a thread is to the user, from its place among the processes. Threads: any. */
#pragma once

#include "spans/blocked/ledger.h"
#include "spans/consumer.h"

struct standing_rule {
	bool has_chosen;   /* every target is chosen, and not just the recorder's command */
	bool only_command; /* the recording is of that, and has others only as its wakers */
	const struct u32_vec *tids;  /* borrowed; leaders besides the first threads of processes */
	uint32_t own_pid;	     /* live */
	uint64_t command_pid;	     /* where a recording tells it; else 0 */
	struct thread_name recorder; /* else the name of the program that made the recording */
};

/** tids may be empty. has_chosen: options pick among the threads. */
PC_CHECKED struct pc_error *standing_rule_init(struct standing_rule *rule,
	const struct span_source *source, bool has_chosen, const struct u32_vec *tids);

/** Fills in the program, the standing and is_leader of the thread of a span, as of its end. */
void standing_rule_apply(const struct standing_rule *rule, const struct input *input,
	const struct span *span, struct ledger_thread *thread);
