/* The samples that one lane of top holds back, until the names of their JIT code have been read.
 *
 * That takes some tens of milliseconds; see profile/live_jit.h. Other samples pass them. A sample
 * that is held keeps its call chain, but no other field that points into its record.
 * A zeroed backlog is empty. Threads: the lane's.
 */
#pragma once

#include "base/buf.h"
#include "profile/resolve.h"

/** When this much is held, further samples are counted without the names that they lack. */
#define JIT_BACKLOG_BYTES (8U << 20)

struct jit_backlog {
	struct buf held;
	bool waited_in_vain; /* for the sample that is now the oldest */
};

/** Takes a copy of a sample that lacks names. False if there is no room. */
bool jit_backlog_add(struct jit_backlog *backlog, const struct sample *sample);

enum jit_urgency {
	JIT_NO_HURRY,
	JIT_FOR_REFRESH, /* waits briefly, unless that has failed before */
	JIT_FOR_END,	 /* waits for as long as any sample may, and leaves nothing held */
};

typedef struct pc_error *jit_backlog_count_fn(void *context, const struct sample *sample);

/** Gives count the oldest samples, up to one that still lacks names. */
PC_CHECKED struct pc_error *jit_backlog_retry(struct jit_backlog *backlog,
	struct resolver *resolver, enum jit_urgency urgency, jit_backlog_count_fn *count,
	void *context);

/** The time of the oldest sample; some must be held. */
uint64_t jit_backlog_oldest_ns(const struct jit_backlog *backlog);

void jit_backlog_deinit(struct jit_backlog *backlog);
