/* The consumer behind percore waits: finds the cause of each wait, and ranks them for each period.
 *
 * Threads: as for the hooks of a consumer.
 */
#pragma once

#include "spans/blocked/ranking.h"
#include "spans/consumer.h"

/** Valid during the call that is given it. All waits in it have their causes and clues. */
struct blocked_report {
	const struct span_source *source;
	const struct span_period *period; /* its doubts are without the waits that are counted */
	const struct ranking *ranking;
	const struct stack_names *names;
	size_t unread_threads; /* whose sleeps from before the start are missing */
};

struct watcher_options {
	bool has_chosen;     /* options pick the targets; else all are bystanders but a command */
	bool starts_command; /* as in struct descriptors_options */
	bool misses_calls;
	/** Live, /proc is asked what these are waiting for. Threads that tids has are leaders. */
	struct u32_vec pids, tids;
	bool reads_proc;

	bool with_stacks, shows_idle;
	unsigned slowest;

	struct pc_error *(*report)(void *context, const struct blocked_report *report);
	void *context;
};

struct watcher;

/** options and what they point to are borrowed. */
PC_CHECKED struct pc_error *watcher_create(
	const struct watcher_options *options, struct watcher **ret);
void watcher_destroy(struct watcher *watcher);
PC_DEFINE_SCOPED(watcher)

struct span_consumer *watcher_consumer(struct watcher *watcher);
