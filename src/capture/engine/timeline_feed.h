/* Tells the chain what happens, as entries of the timeline. Threads: the conductor's. */
#pragma once

#include "capture/engine/lane_table.h"
#include "perfdata/timeline.h"
#include "symbols/files/versions.h"

static inline struct pc_error *timeline_feed_put(
	const struct chain *chain, struct timeline_entry entry)
{
	return CHAIN_CALL(chain, timeline, &entry);
}

/** The start entry, the first topology, and a pause if sampling is delayed. */
PC_CHECKED struct pc_error *timeline_feed_start(
	const struct chain *chain, const struct plan *plan, uint32_t command_pid, uint64_t time_ns);

/** What each lane's latest snapshot adds to what was told before. With last, every lane that
 * watched its CPU gets an entry, even for nothing. */
PC_CHECKED struct pc_error *timeline_feed_totals(
	const struct chain *chain, struct lane_table *table, uint64_t time_ns, bool last);

/** The versions from number *told on, which then moves past them. */
PC_CHECKED struct pc_error *timeline_feed_files(
	const struct chain *chain, struct file_versions *versions, uint64_t time_ns, size_t *told);
