/* The joining thread: puts the lanes' loose steps in time order, and gives them to the joiner. */
#include <poll.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "capture/capture.h"
#include "capture/engine/wakeup.h"
#include "capture/pair/state.h"
#include "perfdata/order/merger.h"
#include "perfdata/record_iter.h"
#include "perfdata/sideband.h"
#include "sys/cgroup_paths.h"

/** With so many steps waiting for a lane that is behind, the other lanes are left to wait too. */
#define HELD_STEPS_LIMIT (1U << 19)

struct merging {
	struct pair_sink *pair;
	struct time_merger *merger;
	size_t held;
	uint64_t pushed;
};

static void merging_deinit(struct merging *merging)
{
	time_merger_destroy(merging->merger);
}

/* The lanes' sources are numbered by their CPUs, and one more follows for the gaps. */
static size_t gap_source(const struct pair_sink *pair)
{
	return (size_t)cpuset_last(&pair->setup->plan->lane_cpus) + 1;
}

static struct pc_error *push(struct merging *merging, size_t source, const struct step *step)
{
	const struct placed_record placed = { { (const uint8_t *)step, PERF_RECORD_SAMPLE, 0,
						      sizeof(*step) },
		step->time_ns, merging->pushed++ };
	merging->held++;
	return time_merger_push(merging->merger, source, &placed);
}

static struct pc_error *empty_queue(struct merging *merging, struct pair_lane *lane)
{
	struct span_consumer *consumer = merging->pair->request.consumer;
	bool is_closed = shared_observe(&lane->is_closed);
	uint64_t mark_ns = is_closed ? TIME_MARK_END : shared_observe(&lane->mark_ns);
	uint64_t head = shared_observe(&lane->head);
	for (uint64_t at = lane->tail; at != head; at++) {
		const struct step *step = &lane->queue[at % PAIR_QUEUE_STEPS];
		PC_TRY(push(merging, (size_t)lane->cpu, step));
		if (consumer->ops->preview)
			PC_TRY(consumer->ops->preview(consumer, step));
	}
	shared_publish(&lane->tail, head);
	if (is_closed && lane->dropped.blind.until_ns) {
		PC_TRY(push(merging, (size_t)lane->cpu, &lane->dropped));
		lane->dropped.blind.until_ns = 0;
	}
	time_merger_mark(merging->merger, (size_t)lane->cpu, lane->merged_ns = mark_ns);
	return NULL;
}

static struct pc_error *take_gaps(struct merging *merging)
{
	struct pair_sink *pair = merging->pair;
	struct pc_error *error = NULL;
	pthread_mutex_lock(&pair->lock);
	vec_for_each (gap, &pair->gaps)
		error = error ?: push(merging, gap_source(pair), gap);
	pair->gaps.count = 0;
	pthread_mutex_unlock(&pair->lock);
	return error;
}

static struct pc_error *take_cgroups(struct pair_sink *pair)
{
	pthread_mutex_lock(&pair->lock);
	PC_DEINIT(buf) struct buf records = pair->cgroup_records;
	pair->cgroup_records = (struct buf){ 0 };
	pthread_mutex_unlock(&pair->lock);
	PC_TRY(buf_check(&records));
	if (!records.size)
		return NULL;
	record_for_each (record, records.bytes, records.size) {
		struct sideband parsed;
		PC_TRY(sideband_parse(
			&pair->machine.header.events.items[0].layout, record, &parsed));
		PC_TRY(cgroup_paths_add(
			pair->request.cgroups, parsed.cgroup.id, parsed.cgroup.path));
	}
	return NULL;
}

static struct pc_error *join_ready(struct merging *merging)
{
	for (;; merging->held--) {
		const struct placed_record *placed;
		PC_TRY(time_merger_next(merging->merger, &placed));
		if (!placed)
			return NULL;
		struct step step;
		memcpy(&step, placed->record.bytes, sizeof(step));
		PC_TRY(span_joiner_take(merging->pair->joiner, &step));
	}
}

static struct pc_error *run_pass(struct merging *merging, bool is_last)
{
	struct pair_sink *pair = merging->pair;
	uint64_t slowest_ns = time_merger_ready_before(merging->merger);
	for (struct pair_lane *lane = shared_observe(&pair->lanes); lane; lane = lane->next) {
		bool is_ahead = lane->merged_ns > slowest_ns;
		if (!is_last && is_ahead && merging->held >= HELD_STEPS_LIMIT)
			continue;
		PC_TRY(empty_queue(merging, lane));
	}
	PC_TRY(take_gaps(merging));
	PC_TRY(take_cgroups(pair));
	PC_TRY(join_ready(merging));
	/* The lanes tick on for a moment after the end, and the last period must stop at that. */
	uint64_t ready_ns = time_merger_ready_before(merging->merger);
	if (ready_ns == TIME_MARK_END || shared_observe(&pair->is_stopped))
		return NULL;
	return span_joiner_advance(pair->joiner, ready_ns);
}

static struct pc_error *join_all(struct pair_sink *pair)
{
	PC_DEINIT(merging) struct merging merging = { pair };
	PC_TRY(time_merger_create(gap_source(pair) + 1, &merging.merger));
	for (size_t source = 0; source <= gap_source(pair); source++)
		time_merger_mark(merging.merger, source, TIME_MARK_END);
	span_joiner_start(pair->joiner, pair->start_ns);
	for (bool is_last = false, was_done = false; !is_last;) {
		struct pollfd woken = { pair->wake_fd, POLLIN };
		if (poll(&woken, 1, (int)(pair->tick_ns / NS_PER_MS)) > 0)
			wakeup_clear(pair->wake_fd);
		is_last = shared_observe(&pair->is_ended);
		PC_TRY(run_pass(&merging, is_last));
		if (pair->request.consumer->is_done && !was_done && !is_last)
			capture_stop(pair->setup->capture);
		was_done = pair->request.consumer->is_done;
	}
	return pair->failed ? NULL :
			      span_joiner_finish(pair->joiner, pair->end_ns,
				      pair->machine.input.tasks, &pair->offline);
}

/* The lanes must not wait for a thread that has failed. */
static void discard_until_end(struct pair_sink *pair)
{
	while (!shared_observe(&pair->is_ended)) {
		for (struct pair_lane *lane = shared_observe(&pair->lanes); lane; lane = lane->next)
			shared_publish(&lane->tail, shared_observe(&lane->head));
		if (poll(&(struct pollfd){ pair->wake_fd, POLLIN }, 1, -1) > 0)
			wakeup_clear(pair->wake_fd);
	}
}

void *pair_join(void *context)
{
	struct pair_sink *pair = context;
	pair->error = join_all(pair);
	if (pair->error) {
		capture_stop(pair->setup->capture);
		discard_until_end(pair);
	}
	return NULL;
}

void pair_collect(void *context, struct span_table *table, struct span_period *period)
{
	struct pair_sink *pair = context;
	uint64_t refused = 0;
	for (struct pair_lane *lane = shared_observe(&pair->lanes); lane; lane = lane->next) {
		uint64_t handed = shared_observe(&lane->handed_tables);
		for (uint64_t at = lane->returned_tables; at < handed; at++) {
			size_t slot = at % lane->table_count;
			if (!period->is_last && lane->tables_until_ns[slot] > period->to_ns)
				break;
			span_table_absorb(table, lane->tables[slot]);
			span_table_clear(lane->tables[slot]);
			shared_publish(&lane->returned_tables, at + 1);
		}
		refused += lane->stacks ? span_stacks_refused(lane->stacks) : 0;
	}
	period->doubts.refused_stacks = refused - pair->refused_stacks;
	pair->refused_stacks = refused;
}
