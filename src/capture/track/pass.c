/* One pass of the tracker: take in, put in order, apply, publish, tidy. */
#include "base/atomics.h"
#include "capture/track/state.h"

/* A lane that holds back its records longer than this is no longer waited for. */
#define LAG_LIMIT_NS (5 * NS_PER_S)

/* A sample takes its time a moment before it can be read, and a lane may ask a little late. */
#define HORIZON_SLACK_NS (NS_PER_S / 2)

#define FORGET_EVERY_NS (NS_PER_S / 4)
#define FORGET_AT_LEAST_EVERY_NS (30 * NS_PER_S)
#define MODULES_EVERY_NS NS_PER_S
#define JIT_EVERY_NS (40 * NS_PER_MS)
#define SWEEP_PATIENCE_NS (200 * NS_PER_MS)

/* Gives the oldest time that a lane still needs: all that it set aside before then is here. */
static uint64_t take_inbox(struct tracker *tracker, uint64_t *ret_pass)
{
	struct inbox emptied = tracker->taken;
	emptied.records.size = emptied.sampled.count = 0;
	emptied.doubt = (struct window){ 0 };
	pthread_mutex_lock(&tracker->inbox_lock);
	*ret_pass = ++tracker->passes_begun;
	uint64_t oldest_ns = tracker->now_ns = clock_now_ns();
	vec_for_each (lane, &tracker->lanes) {
		uint64_t needed_ns = shared_observe(&(*lane)->oldest_ns);
		oldest_ns = PC_MIN(oldest_ns, needed_ns);
	}
	tracker->taken = tracker->inbox;
	tracker->inbox = emptied;
	pthread_mutex_unlock(&tracker->inbox_lock);
	return oldest_ns;
}

struct pc_error *tracker_sweep(struct tracker *tracker, const uint32_t *pids, size_t count)
{
	const struct tracker_options *options = &tracker->options;
	bool idle = !sweep_is_busy(tracker->sweep);
	PC_TRY(sweep_add(tracker->sweep, pids, count));
	tracker->sweeping = true;
	if (idle && count) {
		tracker->sweep_moved_ns = tracker->now_ns;
		if (options->wake_lanes)
			options->wake_lanes(options->context);
	}
	return NULL;
}

static struct pc_error *queue_snapshot(struct tracker *tracker, struct snapshot **snapshot)
{
	PC_TRY(intake_push(tracker,
		(struct pending){ .time_ns = (*snapshot)->end_ns,
			.kind = PENDING_SNAPSHOT,
			.pid = (*snapshot)->pid,
			.snapshot = *snapshot }));
	*snapshot = NULL;
	return NULL;
}

/* Sampled processes do not wait for the sweep to reach them. */
static struct pc_error *check_sampled(struct tracker *tracker)
{
	const struct tracker_options *options = &tracker->options;
	map_for_each (entry, &tracker->processes) {
		struct process *process = entry->pointer;
		if (!tracker_in_doubt(tracker, process) || !process->sampled ||
			process->checked_ns > PC_MAX(tracker->doubt.until_ns, process->since_ns))
			continue;
		process->checked_ns = clock_now_ns();
		PC_SCOPED(snapshot) struct snapshot *snapshot = NULL;
		PC_TRY(snapshot_take(
			&options->roots, (uint32_t)entry->key, options->data_maps, &snapshot));
		PC_TRY(queue_snapshot(tracker, &snapshot));
	}
	return NULL;
}

static struct pc_error *list_doubted(struct tracker *tracker, struct u32_vec *out)
{
	if (tracker->options.scope == TRACK_SYSTEM || tracker->options.follow)
		PC_TRY(proc_list_processes(&tracker->options.roots, out));
	size_t listed = out->count;
	map_for_each (entry, &tracker->processes) {
		struct process *process = entry->pointer;
		uint32_t pid = (uint32_t)entry->key;
		process->tried = false;
		bool has_it = listed && bsearch(&pid, out->items, listed, sizeof(pid), compare_u32);
		if (!has_it && process_matters(tracker, pid))
			PC_TRY_ALLOC(vec_push(out, pid));
	}
	return NULL;
}

static struct pc_error *begin_doubt(struct tracker *tracker)
{
	struct window doubt = tracker->new_doubt;
	tracker->new_doubt = (struct window){ 0 };
	if (tracker->doubt_settled)
		tracker->doubt = (struct window){ 0 };
	tracker->doubt_settled = false;
	window_widen(&tracker->doubt, doubt.from_ns, PC_MIN(doubt.until_ns, clock_now_ns()));
	PC_DEINIT(vec) struct u32_vec pids = { 0 };
	sweep_cancel(tracker->sweep);
	PC_TRY(list_doubted(tracker, &pids));
	tracker->must_check = true;
	return tracker_sweep(tracker, pids.items, pids.count);
}

static struct pc_error *place_snapshots(struct tracker *tracker)
{
	if (tracker->snapshots.count)
		tracker->sweep_moved_ns = tracker->now_ns;
	while (tracker->snapshots.count) {
		PC_SCOPED(snapshot)
		struct snapshot *snapshot = tracker->snapshots.items[--tracker->snapshots.count];
		const struct process *process = map_pointer(&tracker->processes, snapshot->pid);
		if (process && tracker_in_doubt(tracker, process)) {
			if (process_matters(tracker, snapshot->pid))
				PC_TRY(queue_snapshot(tracker, &snapshot));
		} else if (process && process->known) {
			continue;
		} else if (process_matters(tracker, snapshot->pid) ||
			(!process && tracker->swept_once &&
				process_matters(tracker, snapshot->parent_pid) &&
				snapshot->born_ns >= tracker->started_ns)) {
			PC_TRY(describe_first(tracker, snapshot));
		}
	}
	return NULL;
}

static int compare_pending(const void *a, const void *b)
{
	const struct pending *first = a, *second = b;
	if (first->time_ns != second->time_ns)
		return PC_COMPARE(first->time_ns, second->time_ns);
	return PC_COMPARE(first->order, second->order);
}

static struct pc_error *apply_one(struct tracker *tracker, struct pending pending)
{
	if (pending.kind == PENDING_RECORD)
		return process_apply(tracker, &pending);
	if (pending.kind == PENDING_SAMPLED)
		return process_sampled(tracker, pending.pid);
	PC_SCOPED(snapshot) struct snapshot *snapshot = pending.snapshot;
	return describe_again(tracker, snapshot);
}

/* Moves what is left to the front, so that the queue does not grow. */
static struct pc_error *compact(struct tracker *tracker)
{
	struct buf bytes = tracker->spare_bytes;
	size_t kept = bytes.size = 0;
	for (size_t at = tracker->next_pending; at < tracker->pending.count; at++) {
		struct pending pending = tracker->pending.items[at];
		if (pending.kind == PENDING_RECORD) {
			struct perf_record record =
				perf_record_at(tracker->pending_bytes.bytes + pending.offset);
			pending.offset = bytes.size;
			buf_add(&bytes, record.bytes, record.size);
		}
		tracker->pending.items[kept++] = pending;
	}
	tracker->pending.count = kept;
	tracker->next_pending = 0;
	tracker->spare_bytes = tracker->pending_bytes;
	tracker->pending_bytes = bytes;
	return buf_check(&bytes);
}

static struct pc_error *apply_until(struct tracker *tracker, uint64_t limit_ns)
{
	if (limit_ns <= tracker->applied_ns && limit_ns != UINT64_MAX)
		return NULL;
	tracker->applied_ns = limit_ns;
	vec_sort(&tracker->pending, compare_pending);
	/* Reading a process drains the rings again, which adds to the end, out of order. */
	for (size_t sorted = tracker->pending.count; tracker->next_pending < sorted;) {
		struct pending pending = tracker->pending.items[tracker->next_pending];
		if (pending.time_ns > limit_ns)
			break;
		tracker->current_pending = tracker->next_pending++;
		PC_TRY(apply_one(tracker, pending));
	}
	tracker->current_pending = 0;
	return compact(tracker);
}

struct pc_error *tracker_look_at_kernel(struct tracker *tracker)
{
	PC_DEINIT(vec) struct sideband_vec records = { 0 };
	PC_TRY(kernel_maps_look(&tracker->kernel_maps, &tracker->options.roots, &records));
	if (records.count && tracker->options.kernel)
		keeper_keep_kernel(tracker->keeper);
	return describe_emit(tracker, records.items, records.count);
}

static void end_sweep(struct tracker *tracker)
{
	tracker->sweeping = false;
	tracker->swept_once = true;
	tracker->sweep_ended_ns = tracker->now_ns;
}

/* Forgetting looks at every task, which is not worth it for a few changes among thousands. */
static bool is_time_to_forget(const struct tracker *tracker)
{
	bool much_changed = tracker->changes > tracker->processes.count;
	return tracker->now_ns >
		tracker->forgot_ns + (much_changed ? FORGET_EVERY_NS : FORGET_AT_LEAST_EVERY_NS);
}

/* Lanes that set records aside never read the view, which is then only there for a doubt. */
static bool needs_past(const struct tracker *tracker)
{
	return !tracker->options.set_aside || tracker->options.restatable ||
		!tracker->doubt_settled;
}

static struct pc_error *tidy(struct tracker *tracker, uint64_t oldest_ns, bool last)
{
	uint64_t now_ns = tracker->now_ns;
	if (!tracker->sweeping && tracker->applied_ns >= tracker->sweep_ended_ns)
		tracker->doubt_settled = true;
	if (tracker->options.kernel &&
		(last || now_ns > tracker->kernel_maps.looked_ns + MODULES_EVERY_NS))
		PC_TRY(tracker_look_at_kernel(tracker));
	/* An inode's number may soon be another file's. */
	if (!tracker->sweeping) {
		map_deinit(&tracker->build_ids);
		arena_deinit(&tracker->build_id_memory);
	}
	if (now_ns > tracker->polled_ns + JIT_EVERY_NS) {
		tracker->polled_ns = now_ns;
		PC_TRY(jit_files_poll(&tracker->jit, &tracker->options.roots));
	}
	keeper_expire(tracker->keeper, now_ns);
	if (!last && is_time_to_forget(tracker) && oldest_ns > HORIZON_SLACK_NS) {
		tracker->changes = 0;
		tracker->forgot_ns = now_ns;
		tasks_forget(tracker->tasks,
			needs_past(tracker) ? oldest_ns - HORIZON_SLACK_NS : UINT64_MAX,
			clock_now_ns());
		processes_forget(tracker, false);
		restate_trim(tracker, oldest_ns - HORIZON_SLACK_NS);
	}
	return NULL;
}

static struct pc_error *take_in(struct tracker *tracker)
{
	/* The lanes are too busy or too few to sweep. */
	if (tracker->sweeping && tracker->now_ns > tracker->sweep_moved_ns + SWEEP_PATIENCE_NS)
		while (clock_now_ns() < tracker->now_ns + 10 * NS_PER_MS &&
			sweep_step(tracker->sweep))
			;
	bool done = false;
	if (tracker->sweeping)
		PC_TRY(sweep_collect(tracker->sweep, &tracker->snapshots, &done));
	PC_TRY(intake_inbox(tracker));
	PC_TRY(intake_rings(tracker));
	PC_TRY(place_snapshots(tracker));
	if (done)
		end_sweep(tracker);
	return tracker->new_doubt.until_ns ? begin_doubt(tracker) : NULL;
}

/* Even listing thousands of processes takes milliseconds, so the workload does not wait for it. */
static struct pc_error *sweep_everything(struct tracker *tracker)
{
	PC_DEINIT(vec) struct u32_vec pids = { 0 };
	tracker->must_list = false;
	PC_TRY(proc_list_processes(&tracker->options.roots, &pids));
	return tracker_sweep(tracker, pids.items, pids.count);
}

/* The time up to which every record is in the queue. */
static uint64_t whole_until_ns(const struct tracker *tracker, uint64_t oldest_ns, bool last)
{
	uint64_t now_ns = tracker->now_ns;
	if (last)
		return UINT64_MAX;
	return tracker->options.set_aside ?
		PC_MAX(oldest_ns, now_ns - PC_MIN(now_ns, LAG_LIMIT_NS)) :
		now_ns;
}

static struct pc_error *advance(struct tracker *tracker, uint64_t oldest_ns, bool last)
{
	if (tracker->must_list && !last)
		PC_TRY(sweep_everything(tracker));
	PC_TRY(take_in(tracker));
	PC_TRY(apply_until(tracker, whole_until_ns(tracker, oldest_ns, last)));
	/* No lane sees the view again before those that were sampled have been checked. */
	if (tracker->must_check || (last && !tracker->doubt_settled)) {
		tracker->must_check = false;
		PC_TRY(check_sampled(tracker));
		tracker->now_ns = clock_now_ns();
		PC_TRY(intake_rings(tracker));
		PC_TRY(apply_until(tracker, whole_until_ns(tracker, oldest_ns, last)));
	}
	PC_TRY(tidy(tracker, oldest_ns, last));
	PC_TRY(buf_check(&tracker->log));
	return buf_check(&tracker->out);
}

void tracker_pass(struct tracker *tracker, bool last)
{
	uint64_t pass, oldest_ns = take_inbox(tracker, &pass);
	tracker->active = false;
	tracker_fail(tracker,
		tracker->error ? intake_rings(tracker) : advance(tracker, oldest_ns, last));
	if (!tracker->out.failed)
		tracker_write(tracker, -1, tracker->out.bytes, tracker->out.size);
	tracker->out.size = 0;

	shared_publish(&tracker->complete_to_ns, tracker->now_ns);
	pthread_mutex_lock(&tracker->inbox_lock);
	tracker->passes_done = pass;
	pthread_cond_broadcast(&tracker->passed);
	pthread_mutex_unlock(&tracker->inbox_lock);
}
