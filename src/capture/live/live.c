/* The live sink's life on the conductor's thread: its budget, its viewer and the swaps. */
#include <sys/eventfd.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "capture/capture.h"
#include "capture/live/state.h"
#include "perfdata/timeline.h"
#include "profile/field_plan.h"

#define MIB (1ULL << 20)
#define LEAST_TALLY_BYTES MIB

/* The lanes of a group may between them meet every address of the machine. So a refresh is split
 * only while each group keeps this much, which holds 32,768 addresses. */
#define LEAST_GROUP_BYTES (6 * MIB)
#define LEAST_GROUP_LANES 4

static struct live *live_of(struct sink *sink)
{
	return PC_CONTAINER_OF(sink, struct live, sink);
}

/* A view and the work of making it take about twice its tables. So a quarter goes to the window
 * and a quarter to the lanes; on a large machine the lanes take what they need of the first half.
 */
static struct pc_error *share_memory(
	struct live *live, const struct plan *plan, size_t *ret_group_bytes)
{
	struct cpuset cpus = plan->cpus;
	cpuset_intersect(&cpus, &plan->topology->present);
	uint64_t lane_tallies = 2 * (uint64_t)PC_MAX(cpuset_count(&cpus), 1),
		 window = live->options.window;
	uint64_t least = LEAST_TALLY_BYTES * (lane_tallies + 3 * window);
	uint64_t budget =
		live->options.max_bytes ?: PC_MAX(200 * MIB + 2 * lane_tallies * MIB, least);
	if (budget < least)
		return pc_error_advise(
			pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
				"--max-memory is too small for these CPUs and this window"),
			"give at least %juM, or watch fewer CPUs with -C",
			(uintmax_t)(least / MIB));
	uint64_t spare = budget - least;
	live->lane_bytes = LEAST_TALLY_BYTES + spare / 4 / lane_tallies;
	uint64_t interval_bytes = LEAST_TALLY_BYTES + spare / 4 / window;
	live->groups =
		PC_MIN(interval_bytes / LEAST_GROUP_BYTES, lane_tallies / 2 / LEAST_GROUP_LANES) ?:
												   1;
	*ret_group_bytes = interval_bytes / live->groups;
	return NULL;
}

static struct pc_error *on_begin(struct sink *sink, const struct capture_setup *setup)
{
	struct live *live = live_of(sink);
	live->setup = setup;
	live->inputs[0] = &live->machine.input;
	PC_TRY(live_input_init(&live->machine, setup, &live->options.names));
	struct profile_request *request = &live->options.request;
	if (request->detail & PROFILE_FIELDS)
		PC_TRY(field_plan_create(live->inputs, 1, &request->fields, &request->field_plan));

	struct tally_options options = { request };
	PC_TRY(share_memory(live, setup->plan, &options.max_bytes));
	size_t tallies = live->options.window * live->groups;
	PC_TRY_ALLOC(live->window = calloc(tallies, sizeof(struct tally *)));
	for (size_t i = 0; i < tallies; i++)
		PC_TRY(tally_create(&live->machine.input, &options, &live->window[i]));
	return NULL;
}

static void *run_viewer(void *context)
{
	struct live *live = context;
	live->viewer_error = live->options.viewer(live->options.context, live);
	capture_stop(live->setup->capture);
	return NULL;
}

static struct pc_error *on_started(struct sink *sink)
{
	struct live *live = live_of(sink);
	PC_TRY(load_window_start(live));
	live->view.taken_ns = live->start_ns = clock_now_ns();
	PC_TRY(thread_start("percore-view", run_viewer, live, &live->thread));
	live->has_thread = true;
	return NULL;
}

static struct pc_error *on_timeline(struct sink *sink, const struct timeline_entry *entry)
{
	if (entry->kind == TIMELINE_GAP)
		gauge_add(&live_of(sink)->gap_ns, entry->gap.length_ns);
	return NULL;
}

static struct pc_error *swap_lane(void *context, struct lane *lane, void *state)
{
	PC_TRY(live_lane_catch_up(state));
	live_lane_swap(state);
	return NULL;
}

static struct pc_error *on_woken(struct sink *sink)
{
	struct live *live = live_of(sink);
	pthread_mutex_lock(&live->lock);
	bool asked = live->asked;
	pthread_mutex_unlock(&live->lock);
	if (!asked)
		return NULL;

	uint64_t now_ns = clock_now_ns();
	struct pc_error *error = capture_visit_lanes(live->setup->capture, sink, swap_lane, NULL);
	pthread_mutex_lock(&live->lock);
	live->asked = false;
	live->swapped_ns = now_ns;
	pthread_cond_signal(&live->changed);
	pthread_mutex_unlock(&live->lock);
	return error;
}

static void look_for_interrupt(struct live *live)
{
	gauge_set(&live->interrupted, capture_is_interrupted(live->setup->capture));
}

/* The viewer may be waiting for its reader, and must hear of a signal that comes meanwhile. */
static void await_viewer(struct live *live)
{
	for (;;) {
		const struct timespec until =
			clock_timespec(clock_read_ns(CLOCK_REALTIME) + 100 * NS_PER_MS);
		if (pthread_timedjoin_np(live->thread, NULL, &until) != ETIMEDOUT)
			return;
		look_for_interrupt(live);
	}
}

static struct pc_error *on_end(struct sink *sink, bool failed)
{
	struct live *live = live_of(sink);
	look_for_interrupt(live);
	pthread_mutex_lock(&live->lock);
	live->ended = true;
	pthread_cond_signal(&live->changed);
	pthread_mutex_unlock(&live->lock);
	eventfd_write(live->ended_fd, 1);
	if (live->has_thread)
		await_viewer(live);
	live_input_stop(&live->machine);
	return PC_MOVE(live->viewer_error);
}

struct pc_error *live_create(const struct live_options *options, struct live **ret)
{
	static const struct sink_ops ops = {
		.begin = on_begin,
		.started = on_started,
		.timeline = on_timeline,
		.woken = on_woken,
		.end = on_end,
		.lane_open = live_lane_open,
		.batch = live_lane_batch,
		.tick = live_lane_tick,
		.cpu_changed = live_lane_moved,
		.lane_close = live_lane_close,
	};
	PC_SCOPED(live) struct live *live = calloc(1, sizeof(*live));
	PC_TRY_ALLOC(live);
	live->sink.ops = &ops;
	live->sink.needs.live_tasks = live->sink.needs.loads = true;
	live->options = *options;
	live->view.pool = options->request.pool;
	pthread_mutex_init(&live->lock, NULL);
	pthread_cond_init(&live->changed, NULL);
	live->ended_fd = eventfd(0, EFD_CLOEXEC);
	if (live->ended_fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot make an eventfd");
	*ret = PC_MOVE(live);
	return NULL;
}

void live_destroy(struct live *live)
{
	if (!live)
		return;
	for (struct live_lane *state = live->lanes, *next; state; state = next) {
		next = state->next;
		live_lane_destroy(state);
	}
	for (size_t i = 0; live->window && i < live->options.window * live->groups; i++)
		tally_destroy(live->window[i]);
	free(live->window);
	vec_deinit(&live->handed);
	load_window_deinit(&live->loads);
	profile_destroy(live->profile);
	topology_destroy(live->topology);
	field_plan_destroy(live->options.request.field_plan);
	live_input_deinit(&live->machine);
	pc_close(&live->ended_fd);
	pthread_cond_destroy(&live->changed);
	pthread_mutex_destroy(&live->lock);
	free(live);
}

struct sink *live_sink(struct live *live)
{
	return &live->sink;
}

uint64_t live_start_ns(const struct live *live)
{
	return live->start_ns;
}

bool live_is_interrupted(const struct live *live)
{
	return gauge_read(&live->interrupted);
}

int live_ended_fd(const struct live *live)
{
	return live->ended_fd;
}
