/* The viewer's side: takes the lanes' tables, and makes a view of the last few refreshes.
 *
 * The lanes that had samples are dealt out to a few groups, and the pool adds up each group's
 * tables into one of the window's. The number of groups grows with the machine, so a group never
 * has more than a few dozen lanes. For a lane without samples, the viewer only reads its totals.
 */
#include "base/atomics.h"
#include "base/clock.h"
#include "capture/capture.h"
#include "capture/live/state.h"
#include "profile/live_jit.h"
#include "symbols/binary.h"
#include "sys/topology.h"

#define RELEASE_EVERY_NS (2 * NS_PER_S)
#define RELEASE_JIT_EVERY_NS (NS_PER_S / 4)

/* Has every lane swap its tables, and gives the list of them. */
static struct live_lane *collect(struct live *live, uint64_t *ret_time_ns)
{
	pthread_mutex_lock(&live->lock);
	live->asked = true;
	if (!live->ended)
		capture_wake(live->setup->capture);
	while (live->asked && !live->ended)
		pthread_cond_wait(&live->changed, &live->lock);
	live->view.last = live->asked;
	*ret_time_ns = live->asked ? clock_now_ns() : live->swapped_ns;
	struct live_lane *lanes = live->lanes;
	pthread_mutex_unlock(&live->lock);

	for (struct live_lane *state = lanes; state && live->view.last; state = state->next)
		live_lane_swap(state);
	return lanes;
}

struct merging {
	const struct live *live;
	struct tally **into; /* by group */
};

static struct pc_error *merge_group(void *context, size_t group, unsigned worker)
{
	const struct merging *merging = context;
	const struct live *live = merging->live;
	tally_clear(merging->into[group]);
	for (size_t i = group; i < live->handed.count; i += live->groups) {
		PC_TRY(tally_absorb(merging->into[group], live->handed.items[i]));
		tally_clear(live->handed.items[i]);
	}
	return NULL;
}

static struct pc_error *merge_lanes(struct live *live, struct live_lane *lanes, struct tally **into)
{
	struct live_counts total = { 0 }, before = live->view.total;
	live->handed.count = 0;
	for (struct live_lane *state = lanes; state; state = state->next) {
		if (!tally_is_empty(state->handed))
			PC_TRY_ALLOC(vec_push(&live->handed, state->handed));
		total.samples += state->counts.samples;
		total.lost += state->counts.lost;
		total.filtered += state->counts.filtered;
		total.throttled += state->counts.throttled;
	}
	live->view.total = total;
	live->view.interval =
		(struct live_counts){ total.samples - before.samples, total.lost - before.lost,
			total.filtered - before.filtered, total.throttled - before.throttled };
	return parallel_for(live->groups, live->options.request.pool, merge_group,
		&(struct merging){ live, into });
}

static struct pc_error *look_at_cpus(struct live *live)
{
	const struct plan *plan = live->setup->plan;
	struct cpuset online;
	PC_TRY(topology_read_online(plan->roots, &online));
	if (live->topology && cpuset_equal(&online, &live->online))
		return NULL;

	PC_SCOPED(topology) struct topology *now = NULL;
	struct topology *united;
	PC_TRY(topology_read(plan->roots, TOPOLOGY_PLACES, &now));
	PC_TRY(topology_unite(live->topology ?: plan->topology, now, &united));
	topology_destroy(live->topology);
	live->view.topology = live->topology = united;
	live->online = now->online;
	live->view.cpus = plan->cpus;
	cpuset_intersect(&live->view.cpus, &now->present);
	live->view.offline = live->view.cpus;
	cpuset_subtract(&live->view.offline, &now->online);
	return NULL;
}

struct pc_error *live_rebuild(struct live *live, unsigned detail, struct profile **ret)
{
	PC_DEINIT(vec) VEC(struct tally *) tallies = { 0 };
	for (size_t i = 0; i < live->options.window * live->groups; i++)
		if (!tally_is_empty(live->window[i]))
			PC_TRY_ALLOC(vec_push(&tallies, live->window[i]));
	struct profile_request request = live->options.request;
	request.detail |= detail;
	return profile_build(live->inputs, 1, tallies.items, tallies.count, &request, ret);
}

struct pc_error *live_refresh(struct live *live, const struct live_view **ret)
{
	struct live_view *view = &live->view;
	size_t interval = live->refreshes++ % live->options.window;
	uint64_t now_ns;
	struct live_lane *lanes = collect(live, &now_ns);
	profile_destroy(PC_MOVE(live->profile));
	view->profile = NULL;
	PC_TRY(merge_lanes(live, lanes, live->window + interval * live->groups));
	PC_TRY(load_window_add(live, lanes, interval));

	view->interval_ns = now_ns - view->taken_ns;
	view->window_ns += view->interval_ns - live->interval_ns[interval];
	live->interval_ns[interval] = view->interval_ns;
	view->taken_ns = now_ns;
	view->elapsed_ns = now_ns - live->start_ns;
	view->gap_ns = gauge_read(&live->gap_ns);
	PC_TRY(look_at_cpus(live));
	PC_TRY(live_rebuild(live, 0, &live->profile));
	view->profile = live->profile;
	/* All that the view names, or that a lane has counted since the swap, was used after the
	 * last release. */
	if (now_ns - live->released_ns >= RELEASE_EVERY_NS) {
		live->released_ns = now_ns;
		binary_store_release_idle(live->machine.input.binaries);
	}
	if (now_ns - live->jit_released_ns >= RELEASE_JIT_EVERY_NS) {
		live->jit_released_ns = now_ns;
		live_jit_release(live->machine.input.live_jit, now_ns - view->window_ns);
	}
	*ret = view;
	return NULL;
}
