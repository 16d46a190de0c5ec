/* Gathers the readings of threads, lanes and uncore units into rows. */
#include "base/clock.h"
#include "capture/count/state.h"

/* Places are united, because a CPU that is offline has none in sysfs. */
struct pc_error *readout_follow_cpus(struct counting *counting, bool stalled)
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

struct pc_error *readout_list_cpu_rows(struct counting *counting)
{
	for (int cpu = 0; cpu < counting->cpu_limit; cpu++) {
		struct count_row *row = counting->cpu_rows[cpu];
		if (!row)
			continue;
		row->place = topology_place(counting->places, cpu);
		PC_TRY_ALLOC(vec_push(&counting->counts.rows, row));
	}
	return NULL;
}

static struct pc_error *read_cpus(struct counting *counting)
{
	for (int cpu = 0; cpu < counting->cpu_limit; cpu++)
		if (counting->cpu_rows[cpu])
			memset(counting->cpu_rows[cpu]->readings, 0, readings_size(counting));
	if (counting->plan->scope == SCOPE_SYSTEM) {
		PC_TRY(capture_visit_lanes(
			counting->capture, &counting->sink, count_lane_read, NULL));
		/* A lane may have been slow to run, and has counted until now. */
		readout_begin(counting, HIERARCHY_FULL);
	}

	PC_TRY(readout_follow_cpus(counting, !uncore_read_rest(&counting->uncore)));
	vec_for_each (site, &counting->uncore.sites) {
		struct count_row *row = cpu_row(counting, site->cpu);
		PC_TRY_ALLOC(row);
		counter_set_add_to(&site->set, row->readings);
	}
	return readout_list_cpu_rows(counting);
}

void readout_begin(struct counting *counting, enum hierarchy hierarchy)
{
	uint64_t now_ns = clock_now_ns(), start_ns = capture_start_ns(counting->capture);
	counting->counts.elapsed_ns = now_ns > start_ns ? now_ns - start_ns : 0;
	counting->counts.paused_ns = paused_until(counting, now_ns);
	counting->counts.hierarchy = hierarchy;
	counting->counts.rows.count = 0;
}

struct pc_error *readout_read_all(struct counting *counting, enum hierarchy hierarchy)
{
	struct counts *counts = &counting->counts;
	readout_begin(counting, hierarchy);
	PC_TRY(task_counters_read(&counting->tasks, counts));
	if (counting->probes.events.count)
		PC_TRY(probe_hits_read(&counting->probes, &counting->sink, counts));
	/* The counters of running tasks are on from the attach, before they are wanted. */
	size_t unwanted = counting->ever_enabled ? 0 : counting->options.counters->count;
	vec_for_each (row, &counts->rows)
		for (size_t i = 0; i < unwanted; i++)
			(*row)->readings[i] =
				(struct reading){ .opened = (*row)->readings[i].opened };
	return read_cpus(counting);
}

struct pc_error *readout_end_interval(struct counting *counting)
{
	if (is_last_interval(counting)) {
		counting->finished = counting->reached_limit = true;
		capture_stop(counting->capture);
	}
	counting->intervals++;
	return counting->options.on_interval(counting->options.context, &counting->counts);
}
