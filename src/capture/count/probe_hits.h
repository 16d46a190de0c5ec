/* Counts the hits of probes in tasks.
 *
 * A probe cannot be inherited, so on tasks it is no counter. It is sampled on whole CPUs, the
 * engine keeps the samples of the target, and each lane counts those here. Threads: the
 * conductor's, except for the lane's hooks.
 */
#pragma once

#include "capture/count/counter_plan.h"
#include "capture/count/counts.h"
#include "capture/sink.h"
#include "capture/stage/layouts.h"

/** Start with { .plan }, and the rest zero. */
struct probe_hits {
	const struct counter_plan *plan;
	struct event_list events; /* to sample: a copy of each counter that is_sampled */
	struct u32_vec counters;  /* for each of those, its place in the plan */

	struct event_layouts layouts;
	struct map row_of_thread; /* a process's first thread stands for any that has no row */
	size_t row_count;
	uint64_t *totals; /* by row, and within that by event */
	uint64_t lost;
};

/** Fills in events, which stays empty if the plan has no such counter. */
PC_CHECKED struct pc_error *probe_hits_init(struct probe_hits *hits);

/** Before any lane opens. rows are those of the threads, which come in that order ever after. */
PC_CHECKED struct pc_error *probe_hits_begin(
	struct probe_hits *hits, const struct capture_setup *setup, const struct counts *rows);

/** Asks the lanes, and sets the probes' readings in the threads' rows of counts. */
PC_CHECKED struct pc_error *probe_hits_read(
	struct probe_hits *hits, struct sink *sink, struct counts *counts);

void probe_hits_deinit(struct probe_hits *hits);

/* A lane's hooks. */
PC_CHECKED struct pc_error *probe_hits_lane_open(
	const struct probe_hits *hits, struct lane *lane, void **ret_state);
struct pc_error *probe_hits_batch(void *state, struct batch batch);
struct pc_error *probe_hits_lane_close(void *state);
