/* Creates lanes, has their events opened, and gives out the ids of the recording. */
#include "capture/engine/roster.h"

#include <inttypes.h>

#include "base/clock.h"
#include "capture/engine/attach.h"
#include "capture/engine/planning.h"
#include "capture/track/tracker.h"
#include "sys/topology.h"

/* Ids for events that are not open yet. The kernel counts up from 1, and never gets this far. */
#define RESERVED_IDS (1ULL << 52)

struct pc_error *roster_init(struct roster *roster, struct capture_setup *setup,
	const struct chain *chain, const struct crew_options *crew, const struct notes *notes)
{
	const struct plan *plan = setup->plan;
	*roster = (struct roster){
		.setup = setup,
		.notes = notes,
		.shared = { setup, chain, plan->ring_bytes, plan->sideband_ring_bytes,
			&roster->mapping_lock },
		.mapping_lock = PTHREAD_MUTEX_INITIALIZER,
		.boot_start_ns = clock_read_ns(CLOCK_BOOTTIME),
	};
	size_t cpu_limit = (size_t)cpuset_last(&plan->lane_cpus) + 1;
	roster->lanes = calloc(cpu_limit + 1, sizeof(struct lane_engine *));
	roster->ids = calloc(plan->events.count + 1, sizeof(struct u64_vec));
	PC_TRY_ALLOC(roster->lanes && roster->ids);
	roster->cpu_limit = cpu_limit;
	setup->ids = roster->ids;
	return crew_create(crew, &roster->crew);
}

void roster_deinit(struct roster *roster)
{
	crew_destroy(roster->crew);
	roster_for_each (engine, roster) {
		if (roster->setup->tracker)
			tracker_unwatch(roster->setup->tracker, engine->lane.cpu);
		lane_engine_destroy(engine);
	}
	for (size_t i = 0; roster->ids && i < roster->setup->plan->events.count; i++)
		vec_deinit(&roster->ids[i]);
	if (roster->setup)
		map_deinit(&roster->setup->event_of_id);
	free(roster->ids);
	free(roster->lanes);
	*roster = (struct roster){ 0 };
}

static uint64_t reserved_id(size_t event, int cpu)
{
	return RESERVED_IDS + event * CPUSET_LIMIT + (uint64_t)cpu;
}

static struct pc_error *add_lanes(
	struct roster *roster, const struct cpuset *cpus, const struct topology *topology)
{
	cpuset_for_each (cpu, cpus) {
		if (roster->lanes[cpu])
			continue;
		PC_TRY(lane_create(&roster->shared, cpu, &roster->lanes[cpu]));
		for (size_t i = 0; i < roster->setup->plan->events.count; i++)
			roster->lanes[cpu]->stable_ids[i] = reserved_id(i, cpu);
		PC_TRY(crew_add(roster->crew, roster->lanes[cpu], topology));
	}
	return NULL;
}

struct attaching {
	struct roster *roster;
	const struct cpuset *cpus;
	struct cpuset refused; /* offline CPUs, on which some PMUs open nothing */
};

static struct pc_error *open_on_thread(void *context, int pid, int tid)
{
	struct attaching *attaching = context;
	cpuset_for_each (cpu, attaching->cpus) {
		if (cpuset_has(&attaching->refused, cpu))
			continue;
		struct pc_error *error =
			tap_open(&attaching->roster->lanes[cpu]->tap, tid, TAP_ENABLED);
		if (error && error->os_errno != ENODEV)
			return error;
		if (pc_failed(error))
			cpuset_add(&attaching->refused, cpu);
	}
	return NULL;
}

static void close_on_thread(void *context, int tid)
{
	struct attaching *attaching = context;
	cpuset_for_each (cpu, attaching->cpus)
		tap_close_thread(&attaching->roster->lanes[cpu]->tap, tid);
}

/* Removes from cpus those that refuse. */
static struct pc_error *attach_lanes(
	struct roster *roster, struct cpuset *cpus, const struct cpuset *online, bool late)
{
	const struct plan *plan = roster->setup->plan;
	struct attaching attaching = { roster, cpus };
	struct attach_request request = {
		.targets = { plan->roots, plan->pids, plan->tids },
		.inherit = !plan->request.target.no_inherit,
		.online = online,
		.notes = roster->notes,
		.open = open_on_thread,
		.close = close_on_thread,
		.context = &attaching,
	};
	uint32_t workload = (uint32_t)roster->setup->workload_pid;
	if (plan->scope == SCOPE_COMMAND)
		*(request.inherit ? &request.targets.pids : &request.targets.tids) =
			(struct u32_vec){ .items = &workload, .count = 1 };
	if (late && request.inherit)
		request.targets.descendants_since_ns = roster->boot_start_ns;

	struct pc_error *error = attach_threads(&request);
	const struct cpuset *failed = error ? cpus : &attaching.refused;
	cpuset_for_each (cpu, failed)
		lane_relinquish(roster->lanes[cpu]);
	cpuset_subtract(cpus, &attaching.refused);
	return error;
}

static struct pc_error *acquire_job(struct lane_engine *engine, void *for_command)
{
	return lane_acquire(engine, *(const bool *)for_command);
}

/* The plan cannot know how much of the allowance this user's other processes have locked. */
static struct pc_error *acquire_shrinking(struct roster *roster, const struct cpuset *cpus)
{
	const struct plan *plan = roster->setup->plan;
	struct lane_shared *shared = &roster->shared;
	bool for_command = plan->scope == SCOPE_COMMAND;
	for (;;) {
		struct pc_error *error = crew_run(roster->crew, cpus, acquire_job, &for_command);
		if (!error && shared->ring_bytes < plan->ring_bytes)
			notes_add(roster->notes, NOTE_INFO,
				"rings are %" PRIu64 " KiB: other processes of yours use up the "
				"limit on locked memory",
				shared->ring_bytes / 1024);
		if (!error || error->code != PC_ERROR_LIMIT ||
			shared->ring_bytes <= plan->least_ring_bytes)
			return error;
		pc_error_destroy(error);
		shared->ring_bytes /= 2;
		shared->sideband_ring_bytes =
			PC_MIN(shared->sideband_ring_bytes, shared->ring_bytes);
		roster_for_each (engine, roster)
			tap_unmap(&engine->tap);
	}
}

static struct pc_error *announce_id(struct roster *roster, size_t event, uint64_t id)
{
	struct map_entry *entry = map_insert(&roster->setup->event_of_id, id, NULL);
	PC_TRY_ALLOC(entry && vec_push(&roster->ids[event], id));
	entry->value = event;
	return NULL;
}

static struct pc_error *announce_ids(struct roster *roster, int cpu)
{
	struct lane_engine *engine = roster->lanes[cpu];
	for (size_t i = 0; engine && i < engine->tap.opened.count; i++) {
		const struct tap_event *opened = &engine->tap.opened.items[i];
		engine->stable_ids[opened->event] = opened->id;
		PC_TRY(announce_id(roster, opened->event, opened->id));
	}
	for (size_t i = 0; i < roster->setup->plan->events.count; i++)
		if (!engine || engine->stable_ids[i] == reserved_id(i, cpu))
			PC_TRY(announce_id(roster, i, reserved_id(i, cpu)));
	return NULL;
}

struct pc_error *roster_acquire(struct roster *roster)
{
	const struct plan *plan = roster->setup->plan;
	struct cpuset cpus;
	plan_first_lanes(plan, &cpus);
	PC_TRY(add_lanes(roster, &cpus, plan->topology));
	/* The attach comes before the rings, as its markers need locked memory too. */
	if (plan->scope == SCOPE_TASKS && !plan->cpu_wide && !plan->request.counting)
		PC_TRY(attach_lanes(roster, &cpus, &plan->topology->online, false));
	PC_TRY(acquire_shrinking(roster, &cpus));
	cpuset_for_each (cpu, &plan->lane_cpus)
		PC_TRY(announce_ids(roster, cpu));
	return NULL;
}

static struct pc_error *adopt_job(struct lane_engine *engine, void *context)
{
	PC_TRY(lane_acquire(engine, false));
	return lane_adopt_ids(engine);
}

struct pc_error *roster_acquire_late(
	struct roster *roster, const struct cpuset *cpus, const struct cpuset *online)
{
	const struct plan *plan = roster->setup->plan;
	enum lane_grouping grouping = plan->request.threads.lanes.grouping;
	PC_SCOPED(topology) struct topology *topology = NULL;
	if (grouping != LANES_BY_CPU && grouping != LANES_BY_COUNT)
		PC_TRY(topology_read(plan->roots, TOPOLOGY_PLACES, &topology));
	PC_TRY(add_lanes(roster, cpus, topology));

	struct cpuset opened = *cpus;
	if (!plan->cpu_wide)
		PC_TRY(attach_lanes(roster, &opened, online, true));
	struct pc_error *error = crew_run(roster->crew, &opened, adopt_job, NULL);
	cpuset_for_each (cpu, &opened)
		if (!roster->lanes[cpu]->acquired)
			lane_relinquish(roster->lanes[cpu]);
	return error;
}

static struct pc_error *prepare_job(struct lane_engine *engine, void *online)
{
	if (!engine->acquired || engine->phase != LANE_IDLE)
		return NULL;
	engine->lane.online = engine->tap.plan->cpu_wide || cpuset_has(online, engine->lane.cpu);
	return lane_prepare(engine);
}

struct pc_error *roster_prepare(
	struct roster *roster, const struct cpuset *cpus, const struct cpuset *online)
{
	return crew_run(roster->crew, cpus, prepare_job, (void *)online);
}

static struct pc_error *start_job(struct lane_engine *engine, void *context)
{
	return engine->phase == LANE_PREPARED ? lane_start(engine) : NULL;
}

struct pc_error *roster_start(struct roster *roster, const struct cpuset *cpus)
{
	return crew_run(roster->crew, cpus, start_job, NULL);
}

static struct pc_error *enable_job(struct lane_engine *engine, void *context)
{
	if (engine->phase == LANE_RUNNING)
		tap_enable(&engine->tap, engine->shared->enabled);
	return NULL;
}

struct pc_error *roster_enable(struct roster *roster, bool on)
{
	roster->shared.enabled = on;
	return roster->setup->plan->events.count ? crew_run(roster->crew, NULL, enable_job, NULL) :
						   NULL;
}

static struct pc_error *snapshot_job(struct lane_engine *engine, void *context)
{
	if (engine->phase == LANE_RUNNING)
		lane_take_snapshot(engine);
	return NULL;
}

struct pc_error *roster_take_snapshots(struct roster *roster)
{
	return crew_run(roster->crew, NULL, snapshot_job, NULL);
}

static struct pc_error *finish_job(struct lane_engine *engine, void *context)
{
	return lane_finish(engine);
}

struct pc_error *roster_finish(struct roster *roster)
{
	return roster->crew ? crew_run(roster->crew, NULL, finish_job, NULL) : NULL;
}
