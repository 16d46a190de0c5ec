/* The sink that counts: give it to plan_create() as the whole chain.
 *
 * One serves one run. Threads: the conductor's. on_interval may run on a lane's, one call at a
 * time.
 */
#pragma once

#include "capture/count/counter_plan.h"
#include "capture/count/counts.h"
#include "capture/sink.h"

struct counting_options {
	const struct counter_plan *counters;
	const struct notes *notes;
	bool with_places, with_names;

	/** If not 0, counters on tasks are opened on each possible CPU, of which there are so many,
	 * so that SIGUSR1 can switch the hierarchy. */
	size_t switchable_cpus;
	enum hierarchy hierarchy; /* HIERARCHY_COLLECTED needs switchable_cpus */

	uint64_t interval_ns;	 /* 0: no intervals */
	uint64_t interval_limit; /* the run stops after so many; 0: never */
	/** Takes the totals so far, at the end of each whole interval. They are borrowed. */
	struct pc_error *(*on_interval)(void *context, const struct counts *counts);
	void *context;
};

struct counting;

/** Copies options, but borrows what they point to. */
PC_CHECKED struct pc_error *counting_create(
	const struct counting_options *options, struct counting **ret);

struct sink *counting_sink(struct counting *counting);

/** The events for the plan's request: the probes on tasks, which are sampled. Borrowed. */
const struct event_list *counting_sampled_events(const struct counting *counting);

/** The last totals, which are always full; NULL if the run never got that far. Borrowed. */
const struct counts *counting_totals(const struct counting *counting);

/** Whether the run ended on the interval limit, so that on_interval has had the last totals. */
bool counting_reached_limit(const struct counting *counting);

void counting_destroy(struct counting *counting);
PC_DEFINE_SCOPED(counting)
