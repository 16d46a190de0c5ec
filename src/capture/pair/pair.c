/* The pairing sink's life on the conductor's thread. */
#include "base/atomics.h"
#include "base/clock.h"
#include "capture/engine/wakeup.h"
#include "capture/pair/state.h"
#include "perfdata/record_iter.h"
#include "perfdata/timeline.h"
#include "sys/topology.h"

#define DEFAULT_TICK_NS (100 * NS_PER_MS)

/** A lane has at least this for its tables, and as much for its stacks. */
#define LEAST_LANE_BYTES ((size_t)4 << 20)

static struct pair_sink *pair_of(struct sink *sink)
{
	return PC_CONTAINER_OF(sink, struct pair_sink, sink);
}

static struct pc_error *create_joiner(struct pair_sink *pair)
{
	const struct plan *plan = pair->setup->plan;
	const struct perf_header *header = &pair->machine.header;
	PC_TRY(step_events_init(&pair->events, header, perf_header_string(header, FEATURE_ARCH),
		pair->request.consumer->kinds, true));
	/* What we do to show a call would be more calls to show. */
	if (plan->cpu_wide && pair->events.sight & (SIGHT_SYSCALLS | SIGHT_CALLS))
		pair->own_pid = (uint32_t)getpid();
	pair->narrows = plan->follows_by_cpu || plan->has_uid || plan->tids.count || pair->own_pid;
	const struct span_joiner_options options = { .request = pair->request,
		.input = &pair->machine.input,
		.events = &pair->events,
		.is_live = true,
		.targets_are_new = plan->scope == SCOPE_COMMAND && !plan->request.timing.delay_ms,
		.follows = pair->narrows ? pair_follows : NULL,
		.collect = pair_collect,
		.context = pair };
	return span_joiner_create(&options, &pair->joiner);
}

static struct pc_error *on_begin(struct sink *sink, const struct capture_setup *setup)
{
	struct pair_sink *pair = pair_of(sink);
	size_t lanes = (size_t)PC_MAX(cpuset_count(&setup->plan->topology->online), 1);
	pair->setup = setup;
	pair->lane_bytes = PC_MAX(pair->request.max_bytes / 2 / lanes, LEAST_LANE_BYTES);
	struct pc_error *error =
		live_input_init(&pair->machine, setup, &pair->names) ?: create_joiner(pair);
	if (error)
		live_input_stop(&pair->machine);
	return error;
}

static struct pc_error *start_joining(struct pair_sink *pair)
{
	if (pair->start_ns)
		return NULL;
	shared_publish(&pair->start_ns, clock_now_ns());
	PC_TRY(thread_start("percore-join", pair_join, pair, &pair->thread));
	pair->has_thread = true;
	return NULL;
}

/* Events that a command inherits begin only at its exec. */
static bool waits_for_exec(const struct plan *plan)
{
	return plan->scope == SCOPE_COMMAND && !plan->cpu_wide && !plan->request.timing.delay_ms;
}

static struct pc_error *on_enable(struct sink *sink, bool on)
{
	struct pair_sink *pair = pair_of(sink);
	return on && !waits_for_exec(pair->setup->plan) ? start_joining(pair) : NULL;
}

static struct pc_error *on_started(struct sink *sink)
{
	struct pair_sink *pair = pair_of(sink);
	return waits_for_exec(pair->setup->plan) ? start_joining(pair) : NULL;
}

static struct pc_error *add_gap(struct pair_sink *pair, const struct timeline_entry *entry)
{
	struct step gap = { entry->time_ns, .cpu = (uint16_t)entry->cpu, .kind = STEP_OFFLINE };
	if (entry->kind == TIMELINE_GAP) {
		gap.kind = STEP_BLIND;
		gap.blind.until_ns = entry->time_ns + entry->gap.length_ns;
	}
	pthread_mutex_lock(&pair->lock);
	bool added = vec_push(&pair->gaps, gap);
	pthread_mutex_unlock(&pair->lock);
	PC_TRY_ALLOC(added);
	return NULL;
}

static struct pc_error *on_timeline(struct sink *sink, const struct timeline_entry *entry)
{
	struct pair_sink *pair = pair_of(sink);
	if (entry->kind == TIMELINE_OFFLINE)
		cpuset_add(&pair->offline, entry->cpu);
	else if (entry->kind == TIMELINE_ONLINE)
		cpuset_remove(&pair->offline, entry->cpu);
	else if (entry->kind == TIMELINE_END)
		pair->end_ns = entry->time_ns;
	bool is_step = entry->kind == TIMELINE_GAP || entry->kind == TIMELINE_OFFLINE;
	return is_step ? add_gap(pair, entry) : NULL;
}

/* A cgroup may be gone again before its steps are joined, and then only its record names it. */
static struct pc_error *on_sideband(struct sink *sink, int cpu, struct batch batch)
{
	struct pair_sink *pair = pair_of(sink);
	record_for_each (record, batch.bytes, batch.size) {
		if (record->type != RECORD_CGROUP)
			continue;
		pthread_mutex_lock(&pair->lock);
		buf_add(&pair->cgroup_records, record->bytes, record->size);
		pthread_mutex_unlock(&pair->lock);
	}
	return NULL;
}

static struct pc_error *on_stopped(struct sink *sink)
{
	struct pair_sink *pair = pair_of(sink);
	shared_publish(&pair->is_stopped, true);
	return start_joining(pair);
}

static struct pc_error *on_end(struct sink *sink, bool failed)
{
	struct pair_sink *pair = pair_of(sink);
	pair->failed = failed;
	shared_publish(&pair->is_ended, true);
	wakeup_send(pair->wake_fd);
	if (pair->has_thread)
		pthread_join(pair->thread, NULL);
	/* Stacks and their names rest on the tracker's objects, which end with the capture. */
	span_joiner_destroy(PC_MOVE(pair->joiner));
	for (struct pair_lane *lane = PC_MOVE(pair->lanes), *next; lane; lane = next) {
		next = lane->next;
		pair_lane_destroy(lane);
	}
	live_input_stop(&pair->machine);
	return PC_MOVE(pair->error);
}

struct pc_error *pair_sink_create(const struct span_request *request,
	const struct input_options *names, struct pair_sink **ret)
{
	static const struct sink_ops ops = {
		.begin = on_begin,
		.enable = on_enable,
		.started = on_started,
		.timeline = on_timeline,
		.stopped = on_stopped,
		.end = on_end,
		.lane_open = pair_lane_open,
		.batch = pair_lane_batch,
		.tick = pair_lane_tick,
		.lane_close = pair_lane_close,
	};
	PC_SCOPED(pair_sink) struct pair_sink *pair = calloc(1, sizeof(*pair));
	PC_TRY_ALLOC(pair);
	pair->ops = ops;
	pair->ops.sideband = request->cgroups ? on_sideband : NULL;
	pair->sink = (struct sink){ &pair->ops,
		.needs = {
			.live_tasks = true, .narrows = true, .lives = true, .only_fields = true } };
	pair->request = *request;
	pair->names = *names;
	pair->tick_ns = request->consumer->tick_ns ?: DEFAULT_TICK_NS;
	if (request->interval_ns)
		pair->tick_ns = PC_MIN(pair->tick_ns, request->interval_ns / 4);
	pair->tick_ns = PC_MAX(pair->tick_ns, NS_PER_MS);
	pthread_mutex_init(&pair->lock, NULL);
	PC_TRY(wakeup_open(&pair->wake_fd));
	*ret = PC_MOVE(pair);
	return NULL;
}

void pair_sink_destroy(struct pair_sink *pair)
{
	if (!pair)
		return;
	step_events_deinit(&pair->events);
	live_input_deinit(&pair->machine);
	vec_deinit(&pair->gaps);
	buf_deinit(&pair->cgroup_records);
	pc_close(&pair->wake_fd);
	pthread_mutex_destroy(&pair->lock);
	free(pair);
}

struct sink *pair_sink_sink(struct pair_sink *pair)
{
	return &pair->sink;
}
