/* The steps of plan_create(). Each fills in its part of a plan whose earlier parts are set. */
#pragma once

#include "capture/plan.h"

/** Where our threads may run, given the affinity that we were started with. */
void plan_choose_housekeeping(struct plan *plan, const struct cpuset *affinity);

/** Makes the events from the request, with the attrs that the newest kernel would take. */
PC_CHECKED struct pc_error *plan_make_events(struct plan *plan, const struct notes *notes);

/** Opens each event once, and eases its attr until this kernel takes it from this user. */
PC_CHECKED struct pc_error *plan_probe_events(struct plan *plan, const struct notes *notes);

/** Sizes the rings, within plan->limits. */
PC_CHECKED struct pc_error *plan_fit_rings(struct plan *plan, const struct notes *notes);

/** The descriptors that the plan needs at the start, with so many events on each CPU or task. */
uint64_t plan_count_descriptors(const struct plan *plan, size_t events);

/** The CPUs that get a lane at the start. */
void plan_first_lanes(const struct plan *plan, struct cpuset *ret);

/** The error for rings that pass the limits on locked memory. */
PC_CHECKED PC_NEVER_NULL struct pc_error *plan_lock_error(
	const struct plan *plan, uint64_t ring_bytes);
