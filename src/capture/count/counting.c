/* Ties counters to the hooks of a capture: each lane has its CPU's, the conductor has the rest. */
#include "capture/count/counting.h"

#include <signal.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "capture/capture.h"
#include "capture/count/task_counters.h"
#include "capture/count/uncore.h"

/* Without intervals, how often uncore counters are checked against their cpumask. */
#define UNCORE_CHECK_NS (NS_PER_S / 4)

struct counting {
	struct sink sink;
	struct counting_options options;
	struct capture *capture;
	const struct plan *plan;

	bool enabled; /* published: a lane reads it when its CPU comes up */
	bool ever_enabled, finished, reached_limit;
	enum hierarchy hierarchy;
	uint64_t intervals;

	struct task_counters tasks;
	struct uncore uncore;
	struct cpuset online; /* when uncore counters and places were last brought up to date */
	struct topology *places;

	/* By CPU. A lane fills its own only during a visit, while the conductor waits. */
	struct count_row **cpu_rows;
	int cpu_limit;
	struct counts counts;
};

struct lane_counters {
	struct counting *counting;
	const struct lane *lane;
	struct counter_set set;
	bool enabled;
};

static struct counting *counting_of(struct sink *sink)
{
	return PC_CONTAINER_OF(sink, struct counting, sink);
}

static struct pc_error *lane_cpu_changed(void *state)
{
	struct lane_counters *own = state;
	counter_set_close(&own->set);
	if (!own->lane->online)
		return NULL;
	own->enabled = shared_observe(&own->counting->enabled);
	int cpu = own->lane->cpu;
	return counter_set_open(&own->set,
		(struct counter_place){ .tid = -1,
			.cpu = cpu,
			.start = own->enabled ? START_ENABLED : START_DISABLED,
			.reread_cpus = !cpuset_has(&own->counting->plan->topology->online, cpu) });
}

static struct pc_error *lane_close(void *state)
{
	struct lane_counters *own = state;
	counter_set_deinit(&own->set);
	free(own);
	return NULL;
}

static struct pc_error *lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	struct lane_counters *own = calloc(1, sizeof(*own));
	PC_TRY_ALLOC(own);
	*own = (struct lane_counters){ counting_of(sink), lane };
	struct pc_error *error = counter_set_init(&own->set, own->counting->options.counters) ?:
		lane_cpu_changed(own);
	if (error)
		return pc_error_first(error, lane_close(own));
	*ret_state = own;
	return NULL;
}

static struct pc_error *lane_follow_switch(void *context, struct lane *lane, void *state)
{
	struct lane_counters *own = state;
	bool wanted = shared_observe(&own->counting->enabled);
	if (own->enabled != wanted)
		counter_set_enable(&own->set, wanted);
	own->enabled = wanted;
	return NULL;
}

static struct count_row *cpu_row(struct counting *counting, int cpu)
{
	if (!counting->cpu_rows[cpu])
		counting->cpu_rows[cpu] = count_row_create(counting->options.counters, cpu, -1);
	return counting->cpu_rows[cpu];
}

static struct pc_error *lane_look(void *context, struct lane *lane, void *state)
{
	struct lane_counters *own = state;
	struct counting *counting = own->counting;
	struct count_row *row = cpu_row(counting, lane->cpu);
	PC_TRY_ALLOC(row);
	counter_set_read(&own->set);
	uncore_read_on(&counting->uncore, lane->cpu);
	counter_set_add_to(&own->set, row->readings);
	row->offline = !lane->online;
	/* In case its CPU came up just as counting was switched on or off. */
	return lane_follow_switch(context, lane, state);
}

/* Places are united, because a CPU that is offline has none in sysfs. */
static struct pc_error *follow_cpus(struct counting *counting, bool stalled)
{
	bool has_uncore = counting->options.counters->has_uncore;
	if (!has_uncore && !counting->options.with_places)
		return NULL;
	struct cpuset online;
	PC_TRY(topology_read_online(counting->plan->roots, &online));
	if (!stalled && cpuset_equal(&online, &counting->online))
		return NULL;
	counting->online = online;

	PC_SCOPED(topology) struct topology *now = NULL;
	PC_SCOPED(topology) struct topology *before = PC_MOVE(counting->places);
	counting->uncore.places = NULL;
	PC_TRY(topology_read(counting->plan->roots, TOPOLOGY_PLACES, &now));
	PC_TRY(topology_unite(before, now, &counting->places));
	counting->uncore.places = counting->places;
	return uncore_follow(&counting->uncore);
}

static struct pc_error *look_at_cpus(struct counting *counting)
{
	size_t row_bytes = counting->options.counters->count * sizeof(struct reading);
	for (int cpu = 0; cpu < counting->cpu_limit; cpu++)
		if (counting->cpu_rows[cpu])
			memset(counting->cpu_rows[cpu]->readings, 0, row_bytes);
	if (counting->plan->scope == SCOPE_SYSTEM)
		PC_TRY(capture_visit_lanes(counting->capture, &counting->sink, lane_look, NULL));

	PC_TRY(follow_cpus(counting, !uncore_read_rest(&counting->uncore)));
	vec_for_each (site, &counting->uncore.sites) {
		struct count_row *row = cpu_row(counting, site->cpu);
		PC_TRY_ALLOC(row);
		counter_set_add_to(&site->set, row->readings);
	}
	for (int cpu = 0; cpu < counting->cpu_limit; cpu++) {
		struct count_row *row = counting->cpu_rows[cpu];
		if (!row)
			continue;
		row->place = topology_place(counting->places, cpu);
		PC_TRY_ALLOC(vec_push(&counting->counts.rows, row));
	}
	return NULL;
}

static struct pc_error *look(struct counting *counting, enum hierarchy hierarchy)
{
	struct counts *counts = &counting->counts;
	uint64_t now_ns = clock_now_ns(), start_ns = capture_start_ns(counting->capture);
	counts->elapsed_ns = now_ns > start_ns ? now_ns - start_ns : 0;
	counts->hierarchy = hierarchy;
	counts->rows.count = 0;
	PC_TRY(task_counters_look(&counting->tasks, counts));
	/* The counters of running tasks are on from the attach, before they are wanted. */
	vec_for_each (row, &counts->rows)
		for (size_t i = 0; !counting->ever_enabled && i < counting->options.counters->count;
			i++)
			(*row)->readings[i] =
				(struct reading){ .opened = (*row)->readings[i].opened };
	return look_at_cpus(counting);
}

/* A CPU that is offline from the start has no lane yet, but it has a row that says so. */
static struct pc_error *add_offline_rows(struct counting *counting)
{
	const struct plan *plan = counting->plan;
	struct cpuset offline = plan->cpus;
	if (cpuset_is_empty(&plan->request.target.cpus))
		cpuset_intersect(&offline, &plan->topology->present);
	cpuset_subtract(&offline, &plan->topology->online);
	cpuset_for_each (cpu, &offline) {
		PC_TRY_ALLOC(cpu_row(counting, cpu));
		counting->cpu_rows[cpu]->offline = true;
	}
	return NULL;
}

static void warn_of_offline_cpus(const struct counting *counting)
{
	const struct topology *topology = counting->plan->topology;
	vec_for_each (counter, counting->options.counters) {
		if (!counter->supported || counter->spec->kind != EVENT_HARDWARE ||
			cpuset_equal(&topology->present, &topology->online))
			continue;
		notes_add(counting->options.notes, NOTE_WARNING,
			"with --hierarchy, hardware events may miss the CPUs that are offline now");
		return;
	}
}

static struct pc_error *begin(struct sink *sink, const struct capture_setup *setup)
{
	struct counting *counting = counting_of(sink);
	const struct plan *plan = counting->plan = setup->plan;
	counting->capture = setup->capture;
	counting->cpu_limit = cpuset_last(&plan->topology->possible) + 1;
	counting->cpu_rows = calloc((size_t)counting->cpu_limit, sizeof(struct count_row *));
	PC_TRY_ALLOC(counting->cpu_rows);

	counting->tasks = (struct task_counters){
		.plan = counting->options.counters,
		.cpus = counting->options.switchable ? &plan->topology->possible : NULL,
		.inherit = !plan->request.target.no_inherit,
		.with_names = counting->options.with_names,
		.start = plan->scope == SCOPE_TASKS   ? START_ENABLED :
			plan->request.timing.delay_ms ? START_DISABLED :
							START_AT_EXEC,
	};
	counting->uncore.plan = counting->options.counters;
	counting->uncore.wanted =
		plan->scope == SCOPE_SYSTEM ? &plan->cpus : &plan->topology->possible;
	if (counting->options.switchable)
		warn_of_offline_cpus(counting);
	if (plan->scope == SCOPE_SYSTEM)
		PC_TRY(add_offline_rows(counting));
	return follow_cpus(counting, true);
}

static struct pc_error *task_open(struct sink *sink, int pid, int tid)
{
	return task_counters_open(&counting_of(sink)->tasks, pid, tid);
}

static void task_close(struct sink *sink, int tid)
{
	task_counters_close(&counting_of(sink)->tasks, tid);
}

static struct pc_error *enable(struct sink *sink, bool on)
{
	struct counting *counting = counting_of(sink);
	if (on == counting->enabled)
		return NULL;
	shared_publish(&counting->enabled, on);
	if (counting->ever_enabled || counting->tasks.start == START_DISABLED)
		task_counters_enable(&counting->tasks, on);
	else if (counting->tasks.start == START_ENABLED)
		task_counters_restart(&counting->tasks);
	counting->ever_enabled = true;
	uncore_enable(&counting->uncore, on);
	if (counting->plan->scope != SCOPE_SYSTEM)
		return NULL;
	return capture_visit_lanes(counting->capture, sink, lane_follow_switch, NULL);
}

static struct pc_error *timeline(struct sink *sink, const struct timeline_entry *entry)
{
	struct counting *counting = counting_of(sink);
	return counting->finished ? NULL : follow_cpus(counting, false);
}

static struct pc_error *timer(struct sink *sink, uint64_t now_ns)
{
	struct counting *counting = counting_of(sink);
	const struct counting_options *options = &counting->options;
	if (counting->finished)
		return NULL;
	if (!options->interval_ns)
		return follow_cpus(counting, !uncore_read_rest(&counting->uncore));

	bool last = ++counting->intervals == options->interval_limit;
	PC_TRY(look(counting, last ? HIERARCHY_FULL : counting->hierarchy));
	if (last) {
		counting->finished = counting->reached_limit = true;
		capture_stop(counting->capture);
	}
	return options->on_interval(options->context, &counting->counts);
}

static struct pc_error *on_signal(struct sink *sink, int number)
{
	struct counting *counting = counting_of(sink);
	if (number != SIGUSR1)
		return NULL;
	if (counting->options.switchable)
		counting->hierarchy = counting->hierarchy == HIERARCHY_FULL ? HIERARCHY_COLLECTED :
									      HIERARCHY_FULL;
	else
		notes_add(counting->options.notes, NOTE_WARNING,
			"SIGUSR1 can switch the hierarchy only in a run that has -I and --hierarchy");
	return NULL;
}

static struct pc_error *stopped(struct sink *sink)
{
	struct counting *counting = counting_of(sink);
	if (!counting->finished)
		PC_TRY(look(counting, HIERARCHY_FULL));
	counting->finished = true;
	return NULL;
}

static const struct sink_ops counting_ops = {
	.begin = begin,
	.task_open = task_open,
	.task_close = task_close,
	.enable = enable,
	.timeline = timeline,
	.timer = timer,
	.signal = on_signal,
	.stopped = stopped,
	.lane_open = lane_open,
	.cpu_changed = lane_cpu_changed,
	.lane_close = lane_close,
};

struct pc_error *counting_create(const struct counting_options *options, struct counting **ret)
{
	struct counting *counting = calloc(1, sizeof(*counting));
	PC_TRY_ALLOC(counting);
	counting->sink.ops = &counting_ops;
	counting->sink.interval_ns =
		options->interval_ns ?: (options->counters->has_uncore ? UNCORE_CHECK_NS : 0);
	counting->options = *options;
	counting->hierarchy = options->hierarchy;
	*ret = counting;
	return NULL;
}

struct sink *counting_sink(struct counting *counting)
{
	return &counting->sink;
}

const struct counts *counting_totals(const struct counting *counting)
{
	return counting->finished ? &counting->counts : NULL;
}

bool counting_reached_limit(const struct counting *counting)
{
	return counting->reached_limit;
}

void counting_destroy(struct counting *counting)
{
	if (!counting)
		return;
	task_counters_deinit(&counting->tasks);
	uncore_deinit(&counting->uncore);
	topology_destroy(counting->places);
	for (int cpu = 0; counting->cpu_rows && cpu < counting->cpu_limit; cpu++)
		free(counting->cpu_rows[cpu]);
	free(counting->cpu_rows);
	vec_deinit(&counting->counts.rows);
	free(counting);
}
