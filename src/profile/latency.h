/* Latency, in perf's sense: the share of elapsed time that samples stand for.
 *
 * A sample's parallelism is the number of watched threads that were on a CPU when it was taken.
 * Those threads share that moment, so the sample's latency is its period divided by their number.
 * spans/ works out the parallelism, from switch records. Threads: any.
 */
#pragma once

#include "profile/events.h"

/** Latencies are added up with so many bits after the point. */
#define LATENCY_FRACTION_BITS 32
#define LATENCY_HALF (1ULL << (LATENCY_FRACTION_BITS - 1))

/** The parallelism from a time on, until the next step. */
struct parallelism_steps {
	/** A step begins only at a sample, and only if the sample before it saw another number. So
	 * they hold for the times of samples alone, and are fewer than either samples or switches.
	 */
	struct u64_vec times_ns;
	VEC(uint16_t) threads;
};

static inline void parallelism_steps_deinit(struct parallelism_steps *steps)
{
	vec_deinit(&steps->times_ns);
	vec_deinit(&steps->threads);
}

static inline void parallelism_totals_deinit(struct parallelism_totals *totals)
{
	vec_deinit(&totals->ns_by_threads);
}

/** The parallelism of a sample. *hint is where the last look-up ended, or 0. */
unsigned parallelism_at(const struct parallelism_steps *steps, uint64_t time_ns, size_t *hint);

/** Whether its recorder was given --latency, and recorded the switches. */
bool latency_was_recorded(const struct input *input);

/** Errors: PC_ERROR_NOT_FOUND and PC_ERROR_UNSUPPORTED if the input cannot tell parallelism. */
PC_CHECKED struct pc_error *latency_check_input(const struct input *input);

/** Whether the event's samples have a latency. Time off the CPU has none. */
static inline bool event_has_latency(const struct profile *profile, uint32_t event)
{
	return profile->detail & PROFILE_PARALLELISM && !profile->events.items[event].off_cpu;
}

/** Fills in a zeroed copy of a profile with PROFILE_PARALLELISM, in which periods are latencies.
 * It is fit for histograms, call trees and exports, and borrows from the true one. */
PC_CHECKED struct pc_error *profile_weigh_by_latency(
	const struct profile *profile, struct joined_profile *weighed);
