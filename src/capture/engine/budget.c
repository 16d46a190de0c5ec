/* Fits a plan's rings and descriptors within the limits. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/engine/cpu_events.h"
#include "capture/engine/hardware_fields.h"
#include "capture/engine/planning.h"
#include "perfdata/sample.h"
#include "sys/event/event.h"
#include "sys/topology.h"

#define KIB UINT64_C(1024)
#define RING_BYTES_LEAST (512 * KIB)
#define RING_BYTES_MOST (8192 * KIB)
#define ALL_RINGS_BYTES_MOST (KIB * KIB * KIB) /* above this, rings stay at their least */
#define SMALLEST_RING_BYTES (16 * KIB)	       /* or a page, where that is more */
#define SIDEBAND_BYTES (512 * KIB)
#define RING_MILLISECONDS 250 /* of a busy CPU's samples, which a ring should hold */

/* For copied stacks, whose size and rate give way where the user has not fixed them. */
#define RING_MILLISECONDS_LEAST 60
#define STACK_BYTES_LEAST 8192
#define FREQUENCY_LEAST_HZ 500

/* Guesses, for sizing. */
#define PLAIN_SAMPLE_BYTES 56
#define CALL_CHAIN_BYTES 200
#define UNKNOWN_RATE_HZ 50000
#define PROBE_RATE_HZ 500000

/* For each lane: two rings, the clock check, and its thread's eventfd and epoll. */
#define LANE_DESCRIPTORS 5
#define SPARE_DESCRIPTORS 64

/* Sysfs does not tell which kind of core an offline CPU is. */
static bool depends_on_core_type(const struct plan *plan)
{
	vec_for_each (event, &plan->events)
		if (event->cpus)
			return true;
	return false;
}

bool plan_closes_offline_events(const struct plan *plan)
{
	vec_for_each (event, &plan->events)
		if (event->attr.inherit && event->cpus &&
			text_starts_with(event->spec->pmu, "cpu_"))
			return true;
	return false;
}

void plan_first_lanes(const struct plan *plan, struct cpuset *ret)
{
	/* A task's event opens on an offline CPU, and then has no gap when that comes up. */
	*ret = plan->topology->online;
	if (!plan->cpu_wide && !depends_on_core_type(plan))
		cpuset_unite(ret, &plan->topology->present);
	cpuset_intersect(ret, &plan->lane_cpus);
}

static uint64_t count_first_lanes(const struct plan *plan)
{
	struct cpuset cpus;
	plan_first_lanes(plan, &cpus);
	return (uint64_t)cpuset_count(&cpus);
}

/* The part of an event for one core type is not opened on the lanes of the others. */
static uint64_t count_absences(const struct plan *plan, const struct cpuset *lanes)
{
	uint64_t absences = 0;
	const struct event_list *list = plan->needs.counting ? NULL : plan->request.events;
	size_t count = plan->events.count ?: list ? list->count : 0;
	for (size_t i = 0; i < count; i++) {
		const struct cpuset *cpus =
			plan->events.count ? plan->events.items[i].cpus : list->items[i].cpus;
		if (!cpus)
			continue;
		struct cpuset others = *lanes;
		cpuset_subtract(&others, cpus);
		absences += (uint64_t)cpuset_count(&others);
	}
	return absences;
}

uint64_t plan_count_descriptors(const struct plan *plan, size_t events)
{
	struct cpuset cpus;
	plan_first_lanes(plan, &cpus);
	uint64_t lanes = (uint64_t)cpuset_count(&cpus),
		 holders = plan->cpu_wide ? 1 : plan->threads;
	uint64_t cgroup_clocks = 0;
	vec_for_each (event, &plan->events)
		cgroup_clocks += plan_event_has_cgroup_clock(event);
	return SPARE_DESCRIPTORS +
		lanes * (LANE_DESCRIPTORS + cgroup_clocks + plan->needs.descriptors) +
		holders * (PC_MAX(lanes, 1) * events - count_absences(plan, &cpus));
}

static uint64_t sample_bytes(const struct perf_event_attr *attr)
{
	uint64_t bytes = PLAIN_SAMPLE_BYTES;
	if (attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW))
		bytes += CALL_CHAIN_BYTES;
	if (attr->sample_type & PERF_SAMPLE_STACK_USER)
		bytes += attr->sample_stack_user;
	return bytes + hardware_fields_bytes(attr);
}

static uint64_t sample_rate_hz(const struct plan_event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	if (attr->freq || !attr->sample_period)
		return attr->sample_freq;
	if (plan_event_is_probe(event))
		return PROBE_RATE_HZ / attr->sample_period;
	return event_is_clock(attr) ? NS_PER_S / attr->sample_period : UNKNOWN_RATE_HZ;
}

static uint64_t smallest_ring_bytes(void)
{
	return PC_MAX(SMALLEST_RING_BYTES, (uint64_t)sysconf(_SC_PAGESIZE));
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
	/* The kernel rounds each allowance down to whole pages. */
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	return (plan->limits.mlock_kb * KIB / page * online + plan->limits.memlock_bytes / page) *
		page;
}

bool plan_can_lock_larger_rings(const struct plan *plan)
{
	return locked_bytes(plan, 2 * plan->ring_bytes) <= lockable_bytes(plan);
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
	bool copies_often = plan->request.sampling.copies_often;
	vec_for_each (event, &plan->events)
		copies_often |= plan_event_is_probe(event) && sample_attr_is_raw(&event->attr);
	bytes = PC_MIN(bytes, copies_often ? 4 * RING_BYTES_MOST : RING_BYTES_MOST);
	while (bytes * count_first_lanes(plan) > ALL_RINGS_BYTES_MOST)
		bytes /= 2;
	return PC_MAX(bytes, RING_BYTES_LEAST);
}

static uint64_t largest_sample_bytes(const struct plan *plan)
{
	uint64_t largest = 0;
	vec_for_each (event, &plan->events)
		largest = PC_MAX(largest, sample_bytes(&event->attr));
	return largest;
}

/* For a CPU of -1, only the events that open anywhere count. */
static uint64_t bytes_per_second_on(const struct plan *plan, int cpu)
{
	uint64_t bytes = 0;
	vec_for_each (event, &plan->events)
		if (event->role != ROLE_SIDEBAND &&
			(!event->cpus || (cpu >= 0 && cpuset_has(event->cpus, cpu))))
			bytes += sample_bytes(&event->attr) * sample_rate_hz(event);
	return bytes;
}

/* All rings have one size, which the core type with the most to write decides. */
static void estimate_traffic(struct plan *plan)
{
	struct cpuset seen = { 0 };
	plan->bytes_per_second = bytes_per_second_on(plan, -1);
	vec_for_each (event, &plan->events) {
		int cpu = event->cpus ? cpuset_next(event->cpus, -1) : -1;
		if (cpu < 0 || cpuset_has(&seen, cpu))
			continue;
		cpuset_add(&seen, cpu);
		plan->bytes_per_second =
			PC_MAX(plan->bytes_per_second, bytes_per_second_on(plan, cpu));
	}
}

/* The sideband gives way until it is a quarter of the size of the samples' ring, and then both do.
 */
static struct pc_error *shrink_to_lock_limit(struct plan *plan, uint64_t least_bytes)
{
	while (locked_bytes(plan, plan->ring_bytes) > lockable_bytes(plan)) {
		bool can_shrink = plan->ring_bytes > least_bytes;
		uint64_t sideband = plan->sideband_ring_bytes;
		if (sideband > smallest_ring_bytes() &&
			(!can_shrink || sideband * 4 > plan->ring_bytes))
			plan->sideband_ring_bytes /= 2;
		else if (can_shrink)
			plan->ring_bytes /= 2;
		else
			return plan_lock_error(plan, plan->ring_bytes);
	}
	return NULL;
}

/* Halves what the user left to us: the copy of the stack, and then the rate. False if neither can
 * give way. */
static bool reduce_stack_traffic(const struct plan *plan, struct plan_event *event)
{
	const struct capture_sampling *sampling = &plan->request.sampling;
	const struct event_spec *spec = event->spec;
	struct perf_event_attr *attr = &event->attr;
	if (!sample_attr_is_raw(attr))
		return false;
	if (!sampling->call_graph.stack_bytes && !(spec && spec->stack_size) &&
		attr->sample_stack_user > STACK_BYTES_LEAST) {
		attr->sample_stack_user /= 2;
		return true;
	}
	if (attr->freq && !sampling->frequency_hz && !(spec && (spec->given & EVENT_GIVEN_RATE)) &&
		attr->sample_freq > FREQUENCY_LEAST_HZ) {
		attr->sample_freq /= 2;
		return true;
	}
	return false;
}

/* A ring of copied stacks that is too small for the rate would lose most of them. */
static void fit_stack_copies(struct plan *plan, const struct notes *notes)
{
	const struct perf_event_attr *reduced = NULL;
	for (bool changed = true; changed &&
		plan->bytes_per_second * RING_MILLISECONDS_LEAST / 1000 > plan->ring_bytes;) {
		changed = false;
		vec_for_each (event, &plan->events) {
			if (reduce_stack_traffic(plan, event)) {
				reduced = reduced ?: &event->attr;
				changed = true;
			}
		}
		estimate_traffic(plan);
	}
	if (reduced && reduced->freq)
		notes_add(notes, NOTE_INFO,
			"copying %u bytes of stack %" PRIu64
			" times a second, which is what rings of "
			"%" PRIu64 " KiB can take",
			reduced->sample_stack_user, (uint64_t)reduced->sample_freq,
			plan->ring_bytes / KIB);
	else if (reduced)
		notes_add(notes, NOTE_INFO,
			"copying %u bytes of stack, which is what rings of %" PRIu64
			" KiB can take",
			reduced->sample_stack_user, plan->ring_bytes / KIB);
}

struct pc_error *plan_fit_rings(struct plan *plan, const struct notes *notes)
{
	estimate_traffic(plan);
	uint64_t asked = plan->request.sampling.ring_bytes,
		 wanted = asked ?: default_ring_bytes(plan);
	plan->ring_bytes = wanted;
	plan->sideband_ring_bytes = plan->inline_sideband ? 0 : SIDEBAND_BYTES;
	PC_TRY(shrink_to_lock_limit(plan, asked ?: smallest_ring_bytes()));
	if (plan->ring_bytes < wanted)
		notes_add(notes, NOTE_INFO,
			"rings are %" PRIu64 " KiB, not %" PRIu64
			", to fit the limit on locked memory (ulimit -l)",
			plan->ring_bytes / KIB, wanted / KIB);
	if (plan->ring_bytes < wanted || asked)
		fit_stack_copies(plan, notes);

	uint64_t largest = largest_sample_bytes(plan);
	if (plan->ring_bytes <= largest && !asked)
		return plan_lock_error(plan, pc_ceil_pow2(largest + 1));
	if (plan->ring_bytes <= largest)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("use a larger -m, or a smaller stack"),
			"a ring of %" PRIu64 " KiB cannot hold one sample", asked / KIB);
	plan->least_ring_bytes = asked ?: PC_MAX(smallest_ring_bytes(), pc_ceil_pow2(2 * largest));
	return NULL;
}
