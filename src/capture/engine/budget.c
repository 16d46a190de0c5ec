/* Fits a plan's rings and descriptors within the limits. */
#include <inttypes.h>

#include "base/clock.h"
#include "capture/engine/planning.h"
#include "sys/event/event.h"
#include "sys/topology.h"

#define KIB UINT64_C(1024)
#define RING_BYTES_LEAST (512 * KIB)
#define RING_BYTES_MOST (8192 * KIB)
#define ALL_RINGS_BYTES_MOST (KIB * KIB * KIB) /* above this, rings stay at their least */
#define SIDEBAND_BYTES (512 * KIB)
#define RING_MILLISECONDS 250 /* of a busy CPU's samples, which a ring should hold */

/* Guesses, for sizing. */
#define PLAIN_SAMPLE_BYTES 56
#define CALL_CHAIN_BYTES 200
#define REGISTER_BYTES 300
#define UNKNOWN_RATE_HZ 50000

/* For each lane: two rings, the clock check and its thread's doorbell. */
#define LANE_DESCRIPTORS 4
#define SPARE_DESCRIPTORS 64

void plan_first_lanes(const struct plan *plan, struct cpuset *ret)
{
	/* A task's event opens on an offline CPU, and must, for its children to inherit it. */
	*ret = plan->topology->online;
	if (!plan->cpu_wide)
		cpuset_unite(ret, &plan->topology->present);
	cpuset_intersect(ret, &plan->lane_cpus);
}

static uint64_t count_first_lanes(const struct plan *plan)
{
	struct cpuset cpus;
	plan_first_lanes(plan, &cpus);
	return (uint64_t)cpuset_count(&cpus);
}

uint64_t plan_count_descriptors(const struct plan *plan, size_t events)
{
	uint64_t lanes = count_first_lanes(plan), holders = plan->cpu_wide ? 1 : plan->threads;
	return SPARE_DESCRIPTORS + lanes * (LANE_DESCRIPTORS + plan->request.sink_descriptors) +
		PC_MAX(lanes, 1) * holders * events;
}

static uint64_t sample_bytes(const struct perf_event_attr *attr)
{
	uint64_t bytes = PLAIN_SAMPLE_BYTES;
	if (attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW))
		bytes += CALL_CHAIN_BYTES;
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		bytes += REGISTER_BYTES + attr->sample_stack_user;
	return bytes;
}

static uint64_t sample_rate_hz(const struct perf_event_attr *attr)
{
	if (attr->freq || !attr->sample_period)
		return attr->sample_freq;
	return event_is_clock(attr) ? NS_PER_S / attr->sample_period : UNKNOWN_RATE_HZ;
}

static uint64_t locked_bytes(const struct plan *plan, uint64_t ring_bytes)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), sideband = plan->sideband_ring_bytes;
	return count_first_lanes(plan) * (ring_bytes + page + (sideband ? sideband + page : 0));
}

static uint64_t lockable_bytes(const struct plan *plan)
{
	uint64_t online = (uint64_t)cpuset_count(&plan->topology->online);
	if (plan->limits.locks_freely)
		return UINT64_MAX;
	return plan->limits.mlock_kb * KIB * online + plan->limits.memlock_bytes;
}

struct pc_error *plan_lock_error(const struct plan *plan, uint64_t ring_bytes)
{
	return pc_error_new(PC_ERROR_LIMIT,
		PC_REMEDY("use a smaller -m, end your other profilers, or raise one of the limits"),
		"cannot lock %" PRIu64 " KiB for rings: a user may lock kernel.perf_event_mlock_kb "
		"(%" PRIu64 " KiB) for each online CPU, and this process ulimit -l (%" PRIu64
		" KiB) more",
		locked_bytes(plan, ring_bytes) / KIB, plan->limits.mlock_kb,
		plan->limits.memlock_bytes / KIB);
}

static uint64_t default_ring_bytes(const struct plan *plan)
{
	uint64_t bytes = pc_ceil_pow2(plan->bytes_per_second * RING_MILLISECONDS / 1000);
	bytes = PC_MIN(bytes, RING_BYTES_MOST);
	while (bytes * count_first_lanes(plan) > ALL_RINGS_BYTES_MOST)
		bytes /= 2;
	return PC_MAX(bytes, RING_BYTES_LEAST);
}

struct pc_error *plan_fit_rings(struct plan *plan, const struct notes *notes)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE), largest_sample = 0;
	plan->bytes_per_second = 0;
	vec_for_each (event, &plan->events) {
		if (event->role == ROLE_SIDEBAND)
			continue;
		uint64_t bytes = sample_bytes(&event->attr);
		plan->bytes_per_second += bytes * sample_rate_hz(&event->attr);
		largest_sample = PC_MAX(largest_sample, bytes);
	}

	uint64_t asked = plan->request.sampling.ring_bytes,
		 wanted = asked ?: default_ring_bytes(plan);
	if (wanted <= largest_sample)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("use a larger -m, or a smaller stack"),
			"a ring of %" PRIu64 " KiB cannot hold one sample", wanted / KIB);
	plan->least_ring_bytes = asked ?: pc_ceil_pow2(PC_MAX(4 * page, 2 * largest_sample));
	plan->ring_bytes = wanted;
	plan->sideband_ring_bytes = plan->inline_sideband ? 0 : SIDEBAND_BYTES;

	while (locked_bytes(plan, plan->ring_bytes) > lockable_bytes(plan)) {
		bool can_shrink = plan->ring_bytes > plan->least_ring_bytes;
		if (plan->sideband_ring_bytes > 4 * page &&
			(!can_shrink || plan->sideband_ring_bytes * 2 > plan->ring_bytes))
			plan->sideband_ring_bytes /= 2;
		else if (can_shrink)
			plan->ring_bytes /= 2;
		else
			return plan_lock_error(plan, plan->ring_bytes);
	}
	if (plan->ring_bytes < wanted)
		notes_add(notes, NOTE_INFO,
			"rings are %" PRIu64 " KiB, not %" PRIu64
			", to fit the limit on locked memory (ulimit -l)",
			plan->ring_bytes / KIB, wanted / KIB);
	return NULL;
}
