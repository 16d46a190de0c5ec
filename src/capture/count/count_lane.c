/* One CPU's counters, which its lane opens, reads, and opens again after hotplug.
 *
 * Short intervals are ended by the lanes, to spare the conductor a wake-up and a visit for each. A
 * round is one interval. Each lane wakes at the same absolute deadline, reads its counters into its
 * own report, publishes the round's number there, and counts itself in at the barrier. The lane
 * that completes the round copies all reports and prints the interval. No lane writes its report
 * again until the next round has begun, and only the holder of the lock begins one, after that
 * copy, so the reports need no lock. A lane never waits for the lock. If a lane is held up, the
 * conductor finds that the round has not moved since its last check, and ends it by a visit.
 */
#include "base/clock.h"
#include "capture/count/state.h"

struct lane_counters {
	struct counting *counting;
	struct lane *lane;
	struct counter_set set;
	bool enabled;
};

static void set_timer(struct lane_counters *own, uint64_t now_ns)
{
	uint64_t origin_ns = shared_observe(&own->counting->origin_ns);
	uint64_t interval_ns = own->counting->options.interval_ns;
	if (!origin_ns)
		return;
	uint64_t whole = now_ns > origin_ns ? (now_ns - origin_ns) / interval_ns : 0;
	own->lane->wake_ns = origin_ns + (whole + 1) * interval_ns;
}

struct pc_error *count_lane_cpu_changed(void *state)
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

struct pc_error *count_lane_close(void *state)
{
	struct lane_counters *own = state;
	counter_set_deinit(&own->set);
	free(own);
	return NULL;
}

struct pc_error *count_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state)
{
	struct lane_counters *own = calloc(1, sizeof(*own));
	PC_TRY_ALLOC(own);
	*own = (struct lane_counters){ counting_of(sink), lane };
	struct pc_error *error = counter_set_init(&own->set, own->counting->options.counters) ?:
		count_lane_cpu_changed(own);
	if (error)
		return pc_error_first(error, count_lane_close(own));
	interval_barrier_join(&own->counting->barrier);
	set_timer(own, clock_now_ns());
	*ret_state = own;
	return NULL;
}

struct pc_error *count_lane_follow_switch(void *context, struct lane *lane, void *state)
{
	struct lane_counters *own = state;
	bool wanted = shared_observe(&own->counting->enabled);
	if (own->enabled != wanted)
		counter_set_enable(&own->set, wanted);
	own->enabled = wanted;
	if (!lane->wake_ns)
		set_timer(own, clock_now_ns());
	return NULL;
}

static struct pc_error *read_lane(struct lane_counters *own, struct count_row *row)
{
	PC_TRY_ALLOC(row);
	counter_set_read(&own->set);
	counter_set_add_to(&own->set, row->readings);
	row->offline = !own->lane->online;
	/* In case its CPU came up just as counting was switched on or off. */
	return count_lane_follow_switch(NULL, own->lane, own);
}

struct pc_error *count_lane_read(void *context, struct lane *lane, void *state)
{
	struct lane_counters *own = state;
	uncore_read_on(&own->counting->uncore, lane->cpu);
	return read_lane(own, cpu_row(own->counting, lane->cpu));
}

static struct pc_error *end_interval_on_lane(struct counting *counting, uint32_t round)
{
	if (counting->finished || interval_barrier_round(&counting->barrier) != round)
		return NULL;
	readout_begin(counting, HIERARCHY_FULL);
	for (int cpu = 0; cpu < counting->cpu_limit; cpu++) {
		const struct report *report = &counting->reports[cpu];
		if (shared_observe(&report->round) != round)
			continue;
		struct count_row *row = cpu_row(counting, cpu);
		PC_TRY_ALLOC(row);
		row->offline = report->row->offline;
		memcpy(row->readings, report->row->readings, readings_size(counting));
	}
	PC_TRY(readout_list_cpu_rows(counting) ?: readout_end_interval(counting));
	interval_barrier_next_round(&counting->barrier);
	return NULL;
}

struct pc_error *count_lane_tick(void *state, uint64_t now_ns)
{
	struct lane_counters *own = state;
	struct counting *counting = own->counting;
	if (!own->lane->wake_ns || now_ns < own->lane->wake_ns)
		return NULL;
	set_timer(own, now_ns);
	struct report *report = &counting->reports[own->lane->cpu];
	uint32_t round = interval_barrier_round(&counting->barrier);
	if (report->round == round)
		return NULL;
	if (!report->row)
		report->row = count_row_create(counting->options.counters, own->lane->cpu, -1);
	if (report->row)
		memset(report->row->readings, 0, readings_size(counting));
	PC_TRY(read_lane(own, report->row));
	shared_publish(&report->round, round);

	/* If the conductor has the lock, it may be waiting for us, and it begins a new round. */
	if (!interval_barrier_report(&counting->barrier, round) ||
		pthread_mutex_trylock(&counting->lock) != 0)
		return NULL;
	struct pc_error *error = end_interval_on_lane(counting, round);
	pthread_mutex_unlock(&counting->lock);
	return error;
}
