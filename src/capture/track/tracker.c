/* The tracker's life: its start, its thread and its end. */
#include <poll.h>
#include <sys/eventfd.h>

#include "base/atomics.h"
#include "base/parallel.h"
#include "capture/track/state.h"

/* How long the thread sleeps. A new file must be opened before its process has gone, but a pass
 * with cold caches costs 0.1 ms, which adds up in a recording of days. */
enum { SHORT_MS = 20, MIDDLING_MS = 50, LONG_MS = 400 };

/* New files come in bursts, as in a build. */
#define NOVELTY_NS (500 * NS_PER_MS)

void tracker_wake(struct tracker *tracker)
{
	eventfd_write(tracker->wake_fd, 1);
}

static void wake_for_sweep(void *tracker)
{
	tracker_wake(tracker);
}

void tracker_fail(struct tracker *tracker, struct pc_error *error)
{
	tracker->error = pc_error_first(tracker->error, error);
}

static struct pc_error *create_helpers(struct tracker *tracker)
{
	const struct tracker_options *options = &tracker->options;
	unsigned width =
		options->sweep_width ? options->sweep_width : PC_MAX(options->lane_threads, 1);
	const struct sweep_options sweep = { .roots = options->roots,
		.data_maps = options->data_maps,
		.width = width,
		.helpers = width - PC_MIN(width, options->lane_threads),
		.emptied = wake_for_sweep,
		.context = tracker };
	PC_TRY(sweep_create(&sweep, &tracker->sweep));
	const struct keeper_options keeper = {
		.roots = options->roots, .copies = options->keep_binaries, .notes = options->notes
	};
	return keeper_create(&keeper, &tracker->keeper);
}

struct pc_error *tracker_create(const struct tracker_options *options, struct tracker **ret)
{
	PC_SCOPED(tracker) struct tracker *tracker = calloc(1, sizeof(*tracker));
	PC_TRY_ALLOC(tracker);
	tracker->options = *options;
	sample_layout_init(&tracker->layout, options->attr);
	tracker->source.sample_type = options->attr->sample_type;
	tracker->started_ns = tracker->now_ns = tracker->forgot_ns = clock_now_ns();

	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&tracker->passed, &monotonic);
	pthread_condattr_destroy(&monotonic);
	pthread_mutex_init(&tracker->inbox_lock, NULL);
	pthread_mutex_init(&tracker->pass_lock, NULL);

	tracker->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (tracker->wake_fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot make an event descriptor");
	PC_TRY(tasks_create(true, &tracker->tasks));
	PC_TRY(create_helpers(tracker));
	*ret = PC_MOVE(tracker);
	return NULL;
}

static void stop_thread(struct tracker *tracker)
{
	pthread_mutex_lock(&tracker->inbox_lock);
	bool was_running = tracker->running;
	tracker->running = false;
	pthread_cond_broadcast(&tracker->passed);
	pthread_mutex_unlock(&tracker->inbox_lock);
	if (was_running) {
		tracker_wake(tracker);
		pthread_join(tracker->thread, NULL);
	}
}

static void inbox_deinit(struct inbox *inbox)
{
	buf_deinit(&inbox->records);
	vec_deinit(&inbox->sampled);
}

static void free_queue(struct tracker *tracker)
{
	for (size_t at = tracker->next_pending; at < tracker->pending.count; at++)
		if (tracker->pending.items[at].kind == PENDING_SNAPSHOT)
			snapshot_destroy(tracker->pending.items[at].snapshot);
	vec_for_each (snapshot, &tracker->snapshots)
		snapshot_destroy(*snapshot);
	vec_deinit(&tracker->snapshots);
	vec_deinit(&tracker->pending);
	buf_deinit(&tracker->pending_bytes);
	buf_deinit(&tracker->spare_bytes);
	inbox_deinit(&tracker->inbox);
	inbox_deinit(&tracker->taken);
}

void tracker_destroy(struct tracker *tracker)
{
	if (!tracker)
		return;
	stop_thread(tracker);
	sweep_destroy(tracker->sweep);
	keeper_destroy(tracker->keeper);
	free_queue(tracker);
	processes_forget(tracker, true);
	map_deinit(&tracker->births);
	map_deinit(&tracker->build_ids);
	arena_deinit(&tracker->build_id_memory);
	vec_deinit(&tracker->made);
	vec_deinit(&tracker->rings);
	vec_deinit(&tracker->lanes);
	buf_deinit(&tracker->out);
	buf_deinit(&tracker->log);
	kernel_maps_deinit(&tracker->kernel_maps);
	jit_files_deinit(&tracker->jit);
	tasks_destroy(tracker->tasks);
	pc_error_destroy(tracker->error);
	pc_close(&tracker->wake_fd);
	pthread_cond_destroy(&tracker->passed);
	pthread_mutex_destroy(&tracker->inbox_lock);
	pthread_mutex_destroy(&tracker->pass_lock);
	free(tracker);
}

struct pc_error *tracker_watch(
	struct tracker *tracker, int cpu, struct ring *ring, int fd, uint64_t id)
{
	const struct watched_ring watched = {
		.cpu = cpu, .fd = fd, .ring = ring, .id = id, .last_ns = clock_now_ns()
	};
	pthread_mutex_lock(&tracker->pass_lock);
	bool added = vec_push(&tracker->rings, watched);
	pthread_mutex_unlock(&tracker->pass_lock);
	PC_TRY_ALLOC(added);
	tracker_wake(tracker);
	return NULL;
}

void tracker_unwatch(struct tracker *tracker, int cpu)
{
	pthread_mutex_lock(&tracker->pass_lock);
	for (size_t at = tracker->rings.count; at-- > 0;) {
		struct watched_ring *watched = &tracker->rings.items[at];
		if (watched->cpu != cpu)
			continue;
		if (tracker->started && !tracker->finished)
			tracker_fail(tracker, intake_ring(tracker, watched));
		*watched = tracker->rings.items[--tracker->rings.count];
	}
	pthread_mutex_unlock(&tracker->pass_lock);
	tracker_wake(tracker);
}

void tracker_doubt(struct tracker *tracker, uint64_t from_ns, uint64_t until_ns)
{
	pthread_mutex_lock(&tracker->inbox_lock);
	window_widen(&tracker->inbox.doubt, PC_MAX(from_ns, tracker->started_ns), until_ns);
	pthread_mutex_unlock(&tracker->inbox_lock);
	tracker_wake(tracker);
}

static int sleep_ms(const struct tracker *tracker)
{
	const struct tracker_options *options = &tracker->options;
	if (tracker->sweeping || options->owners)
		return SHORT_MS;
	if (options->set_aside)
		return tracker->jit.files.count ? MIDDLING_MS : LONG_MS;
	if (options->scope != TRACK_SYSTEM)
		return tracker->active ? SHORT_MS : MIDDLING_MS;
	return tracker->now_ns < tracker->new_file_ns + NOVELTY_NS ? MIDDLING_MS : LONG_MS;
}

struct pollfd_vec {
	VEC_FIELDS(struct pollfd);
};

/* A ring hangs up for good once its task has gone. Without memory, only the timeout wakes us. */
static void list_descriptors(struct tracker *tracker, struct pollfd_vec *polled)
{
	vec_for_each (old, polled)
		if (old->revents & (POLLHUP | POLLERR))
			vec_for_each (watched, &tracker->rings)
				watched->hung_up |= watched->fd == old->fd;
	polled->count = 0;
	if (!vec_reserve(polled, tracker->rings.count + 1))
		return;
	polled->items[polled->count++] = (struct pollfd){ tracker->wake_fd, POLLIN, 0 };
	vec_for_each (watched, &tracker->rings)
		if (!watched->hung_up)
			polled->items[polled->count++] = (struct pollfd){ watched->fd, POLLIN, 0 };
}

static bool is_running(struct tracker *tracker)
{
	pthread_mutex_lock(&tracker->inbox_lock);
	bool running = tracker->running;
	pthread_mutex_unlock(&tracker->inbox_lock);
	return running;
}

static void *run(void *context)
{
	struct tracker *tracker = context;
	PC_DEINIT(vec) struct pollfd_vec polled = { 0 };
	while (is_running(tracker)) {
		pthread_mutex_lock(&tracker->pass_lock);
		tracker_pass(tracker, false);
		list_descriptors(tracker, &polled);
		int timeout_ms = sleep_ms(tracker);
		pthread_mutex_unlock(&tracker->pass_lock);
		eventfd_t wakes;
		if (poll(polled.items, polled.count, timeout_ms) > 0 && polled.items[0].revents)
			eventfd_read(tracker->wake_fd, &wakes);
	}
	return NULL;
}

static struct pc_error *list_targets(struct tracker *tracker, struct u32_vec *out)
{
	const struct tracker_options *options = &tracker->options;
	PC_DEINIT(map) struct map listed = { 0 };
	for (size_t at = 0; at < options->pid_count; at++) {
		struct proc_status status = { .pid = options->pids[at] };
		if (options->scope == TRACK_PIDS &&
			pc_failed(proc_read_status(&options->roots, status.pid, &status)))
			continue;
		bool added;
		PC_TRY_ALLOC(map_insert(&listed, status.pid, &added));
		if (added && options->follow)
			PC_TRY(tasks_follow(tracker->tasks, status.pid));
		if (added && options->scope == TRACK_PIDS)
			PC_TRY_ALLOC(vec_push(out, status.pid));
	}
	return NULL;
}

static struct pc_error *sweep_targets(struct tracker *tracker)
{
	PC_DEINIT(vec) struct u32_vec pids = { 0 };
	PC_TRY(list_targets(tracker, &pids));
	/* The command may end a target, and with it the only way to a deleted program. */
	while (tracker->options.held_pid && pids.count)
		PC_TRY(describe_now(tracker, pids.items[--pids.count]));
	return tracker_sweep(tracker, pids.items, pids.count);
}

static struct pc_error *begin(struct tracker *tracker, uint64_t id)
{
	tracker->source.id = id;
	tracker->must_list = tracker->options.scope == TRACK_SYSTEM;
	if (!tracker->must_list) {
		PC_TRY(sweep_targets(tracker));
	} else if (tracker->options.held_pid &&
		process_matters(tracker, tracker->options.held_pid)) {
		/* Its exec would come before any sweep, and leave nothing to read. */
		PC_TRY(describe_now(tracker, tracker->options.held_pid));
	}
	/* perf wants to hear of the kernel even where no sample can be in it. */
	PC_TRY(tracker_look_at_kernel(tracker));
	tracker->started = true;
	return NULL;
}

struct pc_error *tracker_start(struct tracker *tracker, uint64_t id)
{
	pthread_mutex_lock(&tracker->pass_lock);
	struct pc_error *error = begin(tracker, id);
	pthread_mutex_unlock(&tracker->pass_lock);
	PC_TRY(error);
	pthread_mutex_lock(&tracker->inbox_lock);
	error = thread_start("percore-tracker", run, tracker, &tracker->thread);
	tracker->running = !error;
	pthread_mutex_unlock(&tracker->inbox_lock);
	return error;
}

struct pc_error *tracker_save_jit_files(struct tracker *tracker, const char *folder)
{
	pthread_mutex_lock(&tracker->pass_lock);
	struct pc_error *error = jit_files_save(&tracker->jit, &tracker->options.roots, folder);
	pthread_mutex_unlock(&tracker->pass_lock);
	return error;
}

struct pc_error *tracker_finish(struct tracker *tracker, struct tracker_totals *ret)
{
	sweep_cancel(tracker->sweep);
	stop_thread(tracker);
	pthread_mutex_lock(&tracker->pass_lock);
	if (tracker->started && !tracker->finished)
		tracker_pass(tracker, true);
	tracker->finished = true;
	sweep_cancel(tracker->sweep);
	processes_forget(tracker, true);
	struct pc_error *error = PC_MOVE(tracker->error);
	if (ret)
		*ret = tracker->totals;
	pthread_mutex_unlock(&tracker->pass_lock);
	if (tracker->totals.doubted_processes)
		notes_add(tracker->options.notes, NOTE_INFO,
			"an exec may have been missed, so %ju process%s no names for a while",
			(uintmax_t)tracker->totals.doubted_processes,
			tracker->totals.doubted_processes == 1 ? " has" : "es have");
	if (tracker->totals.barred_tasks)
		notes_add(tracker->options.notes, NOTE_WARNING,
			"the kernel stopped sampling %ju task%s at the start of a set-user-id or "
			"unreadable program; record as root, with --follow=cpu",
			(uintmax_t)tracker->totals.barred_tasks,
			tracker->totals.barred_tasks == 1 ? "" : "s");
	keeper_finish(tracker->keeper);
	const char *folder = tracker->options.jit_folder;
	return error || !folder ? error : tracker_save_jit_files(tracker, folder);
}

uint64_t tracker_written_until_ns(const struct tracker *tracker)
{
	return shared_observe(&tracker->complete_to_ns);
}

const struct tasks *tracker_tasks(const struct tracker *tracker)
{
	return tracker->tasks;
}

struct pc_error *tracker_open_object(
	struct tracker *tracker, const struct object *object, int *ret_fd)
{
	return keeper_open(tracker->keeper, object, ret_fd);
}
