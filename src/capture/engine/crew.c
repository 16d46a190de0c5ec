/* Runs the lanes' threads, hands them jobs, and decides where they run. */
#include "capture/engine/crew.h"

#include <poll.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "capture/engine/doorbell.h"
#include "capture/track/tracker.h"
#include "sys/topology.h"

#define JOB_PATIENCE_MS 100 /* after this, a thread that has not done its job is moved */
#define EXILE_NS (2 * NS_PER_S)
#define EXILE_NS_MOST (256 * NS_PER_S)

struct member {
	struct crew *crew;
	struct member *next;
	struct lane_engine *lanes; /* the conductor publishes new ones at the front */
	pthread_t thread;
	int doorbell_fd;
	bool has_job, should_sweep, should_quit;
	struct pc_error *job_error;

	/* The thread's own. */
	VEC(struct pollfd) polled;
	bool sweeping;

	/* The conductor's own. */
	struct cpuset home;
	uint64_t exile_ns, return_ns;
};

struct crew {
	struct crew_options options;
	struct member *members; /* published at the front */
	struct map by_group;
	int done_fd;

	const struct cpuset *job_cpus;
	crew_job_fn *job;
	void *job_context;
	size_t busy;
};

#define for_each_member(member, crew)                                          \
	for (struct member *member = shared_observe(&(crew)->members); member; \
		member = member->next)

#define for_each_lane(lane, first) \
	for (struct lane_engine *lane = (first); lane; lane = lane->next_in_thread)

static void do_job(struct member *member)
{
	struct crew *crew = member->crew;
	for_each_lane (lane, shared_observe(&member->lanes))
		if (!crew->job_cpus || cpuset_has(crew->job_cpus, lane->lane.cpu))
			member->job_error = pc_error_first(
				member->job_error, crew->job(lane, crew->job_context));
	shared_publish(&member->has_job, false);
	if (shared_add(&crew->busy, -1) == 1)
		doorbell_ring(crew->done_fd);
}

static bool wants_wakeups(const struct lane_engine *lane)
{
	return lane->phase == LANE_RUNNING && !lane->broken &&
		!lane->tap.plan->request.sampling.overwrite;
}

/* The doorbell comes first, and then each lane in turn. Short of memory, the later ones are served
 * only when they are due. */
static void wait_for_work(struct member *member, struct lane_engine *lanes)
{
	uint64_t due_ns = UINT64_MAX;
	member->polled.count = 1;
	for_each_lane (lane, lanes) {
		struct pollfd ring = { wants_wakeups(lane) ? lane->tap.samples.fd : -1, POLLIN };
		(void)vec_push(&member->polled, ring);
		if (lane->phase == LANE_RUNNING)
			due_ns = PC_MIN(due_ns, lane->due_ns);
	}
	uint64_t now_ns = clock_now_ns();
	struct timespec pause =
		clock_timespec(member->sweeping || due_ns < now_ns ? 0 : due_ns - now_ns);
	bool endless = due_ns == UINT64_MAX && !member->sweeping;
	ppoll(member->polled.items, member->polled.count, endless ? NULL : &pause, NULL);
}

static void serve_lanes(struct member *member, struct lane_engine *lanes)
{
	const struct crew_options *options = &member->crew->options;
	uint64_t now_ns = clock_now_ns();
	size_t at = 0;
	for_each_lane (lane, lanes) {
		bool woken = ++at < member->polled.count && member->polled.items[at].revents;
		if (lane->phase != LANE_RUNNING || (!woken && now_ns < lane->due_ns))
			continue;
		struct pc_error *error = lane_serve(lane, now_ns);
		if (error || shared_observe(&lane->suspects_death))
			options->alert(options->context, error);
	}
}

static bool sweep_once(struct lane_engine *lanes)
{
	for_each_lane (lane, lanes)
		if (lane->phase == LANE_RUNNING && lane->lane.tracker)
			return tracker_lane_sweep(lane->lane.tracker);
	return false;
}

static void *run_member(void *context)
{
	struct member *member = context;
	for (;;) {
		struct lane_engine *lanes = shared_observe(&member->lanes);
		wait_for_work(member, lanes);
		serve_lanes(member, lanes);
		if (member->polled.items[0].revents) {
			doorbell_answer(member->doorbell_fd);
			if (shared_observe(&member->should_quit))
				return NULL;
			if (shared_observe(&member->has_job))
				do_job(member);
			member->sweeping |= shared_swap(&member->should_sweep, false);
		}
		if (member->sweeping)
			member->sweeping = sweep_once(shared_observe(&member->lanes));
	}
}

static bool move_to(struct member *member, const struct cpuset *cpus)
{
	return pthread_setaffinity_np(member->thread, sizeof(*cpus), (const cpu_set_t *)cpus) == 0;
}

/* Its CPUs may be offline, isolated or outside our cpuset; the rings are drained from anywhere. */
static void go_home(struct member *member)
{
	const struct cpuset *housekeeping = &member->crew->options.plan->housekeeping;
	struct cpuset cpus = member->home;
	cpuset_intersect(&cpus, housekeeping);
	if (!move_to(member, &cpus))
		move_to(member, housekeeping);
	member->return_ns = 0;
}

static void go_away(struct member *member, uint64_t until_ns)
{
	const struct cpuset *housekeeping = &member->crew->options.plan->housekeeping;
	struct cpuset cpus = *housekeeping;
	cpuset_subtract(&cpus, &member->home);
	if (!move_to(member, &cpus))
		move_to(member, housekeeping);
	member->return_ns = until_ns;
}

static void member_destroy(struct member *member)
{
	if (!member)
		return;
	pc_close(&member->doorbell_fd);
	vec_deinit(&member->polled);
	free(member);
}
PC_DEFINE_SCOPED(member)

static struct pc_error *start_member(struct crew *crew, int cpu, struct member **ret)
{
	PC_SCOPED(member) struct member *member = calloc(1, sizeof(*member));
	PC_TRY_ALLOC(member);
	member->crew = crew;
	member->next = crew->members;
	PC_TRY(doorbell_open(&member->doorbell_fd));
	PC_TRY_ALLOC(vec_push(&member->polled, (struct pollfd){ member->doorbell_fd, POLLIN }));

	char name[32];
	snprintf(name, sizeof(name), "percore/%d", cpu);
	struct pc_error *error = thread_start(name, run_member, member, &member->thread);
	if (error)
		return pc_error_advise(pc_error_wrap(error, "the lane of CPU %d", cpu),
			"use fewer threads with --threads=N, or raise ulimit -u and ulimit -v");
	shared_publish(&crew->members, member);
	*ret = PC_MOVE(member);
	return NULL;
}

/* N threads share the CPUs in runs of neighbours, as far as they were known at the start. */
static uint64_t share_of(const struct plan *plan, int cpu, unsigned threads)
{
	const struct cpuset *present = &plan->topology->present;
	if (!cpuset_has(present, cpu))
		return (uint64_t)cpu % threads;
	uint64_t rank = 0;
	for (int word = 0; word < cpu / 64; word++)
		rank += (uint64_t)__builtin_popcountll(present->words[word]);
	rank += (uint64_t)__builtin_popcountll(present->words[cpu / 64] & ((1ULL << cpu % 64) - 1));
	return rank * threads / (uint64_t)cpuset_count(present);
}

uint64_t crew_group_of(const struct plan *plan, const struct topology *topology, int cpu)
{
	const struct lane_threads *threads = &plan->request.threads.lanes;
	switch (threads->grouping) {
	case LANES_BY_CORE:
		return (uint64_t)topology_group(topology, TOPOLOGY_CORE, cpu);
	case LANES_BY_PACKAGE:
		return (uint64_t)topology_group(topology, TOPOLOGY_SOCKET, cpu);
	case LANES_BY_NODE:
		return (uint64_t)topology_group(topology, TOPOLOGY_NODE, cpu);
	case LANES_BY_COUNT:
		return share_of(plan, cpu, threads->count);
	default:
		return (uint64_t)cpu;
	}
}

struct pc_error *crew_add(
	struct crew *crew, struct lane_engine *lane, const struct topology *topology)
{
	int cpu = lane->lane.cpu;
	uint64_t group = crew_group_of(crew->options.plan, topology, cpu);
	struct member *member = map_pointer(&crew->by_group, group);
	if (!member) {
		PC_TRY(start_member(crew, cpu, &member));
		struct map_entry *entry = map_insert(&crew->by_group, group, NULL);
		PC_TRY_ALLOC(entry);
		entry->pointer = member;
	}
	lane->next_in_thread = member->lanes;
	shared_publish(&member->lanes, lane);
	cpuset_add(&member->home, cpu);
	go_home(member);
	return NULL;
}

unsigned crew_size(const struct crew *crew)
{
	return (unsigned)crew->by_group.count;
}

static bool serves_any(const struct member *member, const struct cpuset *cpus)
{
	for_each_lane (lane, member->lanes)
		if (!cpus || cpuset_has(cpus, lane->lane.cpu))
			return true;
	return false;
}

/* A real-time task that holds a thread's CPU would hold up the whole capture. */
static void await_job(struct crew *crew)
{
	struct pollfd done = { crew->done_fd, POLLIN };
	while (shared_observe(&crew->busy)) {
		if (poll(&done, 1, JOB_PATIENCE_MS) > 0) {
			doorbell_answer(crew->done_fd);
			continue;
		}
		for_each_member (member, crew)
			if (shared_observe(&member->has_job) && !member->return_ns)
				go_away(member, clock_now_ns() + EXILE_NS);
	}
}

struct pc_error *crew_run(
	struct crew *crew, const struct cpuset *cpus, crew_job_fn *job, void *context)
{
	crew->job_cpus = cpus;
	crew->job = job;
	crew->job_context = context;
	size_t busy = 0;
	for_each_member (member, crew)
		busy += serves_any(member, cpus);
	shared_publish(&crew->busy, busy);
	for_each_member (member, crew) {
		if (!serves_any(member, cpus))
			continue;
		shared_publish(&member->has_job, true);
		doorbell_ring(member->doorbell_fd);
	}
	await_job(crew);

	struct pc_error *error = NULL;
	for_each_member (member, crew)
		error = pc_error_first(PC_MOVE(member->job_error), error);
	return error;
}

void crew_settle(struct crew *crew, const struct cpuset *cpus)
{
	for_each_member (member, crew)
		if (serves_any(member, cpus))
			go_home(member);
}

uint64_t crew_watch(struct crew *crew, uint64_t now_ns)
{
	uint64_t most_bytes = 0;
	for_each_member (member, crew) {
		bool starved = false;
		for_each_lane (lane, member->lanes) {
			uint64_t bytes;
			starved |= lane_looks_starved(lane, &bytes);
			most_bytes = PC_MAX(most_bytes, bytes);
		}
		if (starved && !member->return_ns) {
			member->exile_ns =
				PC_MIN(PC_MAX(2 * member->exile_ns, EXILE_NS), EXILE_NS_MOST);
			go_away(member, now_ns + member->exile_ns);
		} else if (!starved && member->return_ns && now_ns >= member->return_ns) {
			go_home(member);
		}
	}
	return most_bytes;
}

void crew_start_sweep(struct crew *crew)
{
	for_each_member (member, crew) {
		shared_publish(&member->should_sweep, true);
		doorbell_ring(member->doorbell_fd);
	}
}

struct pc_error *crew_create(const struct crew_options *options, struct crew **ret)
{
	PC_AUTO_FREE struct crew *crew = calloc(1, sizeof(*crew));
	PC_TRY_ALLOC(crew);
	crew->options = *options;
	PC_TRY(doorbell_open(&crew->done_fd));
	*ret = PC_MOVE(crew);
	return NULL;
}

void crew_destroy(struct crew *crew)
{
	if (!crew)
		return;
	for_each_member (member, crew) {
		move_to(member, &crew->options.plan->housekeeping);
		shared_publish(&member->should_quit, true);
		doorbell_ring(member->doorbell_fd);
	}
	while (crew->members) {
		struct member *member = crew->members;
		crew->members = member->next;
		pthread_join(member->thread, NULL);
		member_destroy(member);
	}
	map_deinit(&crew->by_group);
	pc_close(&crew->done_fd);
	free(crew);
}
