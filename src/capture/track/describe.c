/* Gives snapshots their place in time, and makes records of them.
 *
 * A snapshot shows a process as it was when read. That held earlier too, but only back to the last
 * exec or overlapping mmap: dated any earlier, it would misname samples.
 */
#include "base/text.h"
#include "capture/track/state.h"

struct pc_error *describe_emit(
	struct tracker *tracker, const struct sideband *records, size_t count)
{
	for (size_t at = 0; at < count; at++) {
		if (tracker->options.write)
			synth_sideband(&tracker->out, &tracker->source, &records[at]);
		if (tracker->options.restatable && records[at].time)
			synth_sideband(&tracker->log, &tracker->source, &records[at]);
	}
	return tasks_apply_all(tracker->tasks, records, count);
}

static struct pc_error *emit_made(struct tracker *tracker)
{
	size_t count = tracker->made.count;
	tracker->made.count = 0;
	return describe_emit(tracker, tracker->made.items, count);
}

/* It is read from the file, once for all the processes that share it. */
static struct pc_error *find_build_id(struct tracker *tracker, struct sideband *record)
{
	struct sideband_mmap *map = &record->mmap;
	if (!map->inode || !map->executable)
		return NULL;
	uint64_t key = hash_combine(hash_u64(map->inode), (uint64_t)map->major << 32 | map->minor);
	struct map_entry *entry = map_insert(&tracker->build_ids, key, NULL);
	PC_TRY_ALLOC(entry);
	if (!entry->pointer) {
		const struct sighting where = { record->pid, record->pid, map->start,
			map->start + map->size };
		PC_AUTO_CLOSE int fd = mapped_file_open(&tracker->options.roots, &where,
			&(struct binary_id){ .path = map->path,
				.major = map->major,
				.minor = map->minor,
				.inode = map->inode });
		struct build_id found;
		if (fd < 0 || !build_id_read(fd, &found))
			return NULL;
		PC_TRY_ALLOC(entry->pointer =
				     arena_copy(&tracker->build_id_memory, &found, sizeof(found)));
	}
	const struct build_id *id = entry->pointer;
	if (id->size) {
		map->major = map->minor = 0;
		map->inode = 0;
		map->build_id_size = (uint8_t)id->size;
		memcpy(map->build_id, id->bytes, sizeof(id->bytes));
	}
	return NULL;
}

static struct pc_error *make_mapping(
	struct tracker *tracker, struct sideband *record, uint64_t time)
{
	record->time = time;
	PC_TRY(find_build_id(tracker, record));
	PC_TRY_ALLOC(vec_push(&tracker->made, *record));
	return NULL;
}

/* FORK comes first, since it wipes the mappings. perf's other threads keep the wiped ones unless
 * they are forked anew too. */
static struct pc_error *make_all(struct tracker *tracker, struct snapshot *snapshot, uint64_t time)
{
	uint32_t pid = snapshot->pid;
	vec_for_each (thread, &snapshot->threads) {
		if (time || thread->tid == pid)
			PC_TRY_ALLOC(vec_push(&tracker->made,
				made_up_fork(pid, thread->tid, snapshot->parent_pid, time)));
		PC_TRY_ALLOC(vec_push(
			&tracker->made, made_up_comm(pid, thread->tid, thread->comm, time)));
	}
	vec_for_each (record, &snapshot->maps)
		if (record->mmap.size)
			PC_TRY(make_mapping(tracker, record, time));
	return NULL;
}

/* Takes out of a snapshot what a live record has changed: that record tells it, with its time. */
static void leave_out(struct snapshot *snapshot, const struct sideband *change)
{
	if (change->kind != SIDEBAND_MMAP)
		return;
	uint64_t start = change->mmap.start, end = start + change->mmap.size;
	vec_for_each (record, &snapshot->maps)
		if (record->mmap.start >= start && record->mmap.start + record->mmap.size <= end)
			record->mmap.size = 0;
}

/* Sets *ret_usable to false if an exec, or a new process with its id, came before the read. */
static struct pc_error *heed_queue(
	const struct tracker *tracker, struct snapshot *snapshot, bool *ret_usable)
{
	*ret_usable = true;
	for (size_t at = tracker->current_pending; at < tracker->pending.count; at++) {
		const struct pending *pending = &tracker->pending.items[at];
		if (pending->pid != snapshot->pid || pending->kind != PENDING_RECORD ||
			pending->time_ns > snapshot->end_ns)
			continue;
		struct sideband change;
		PC_TRY(pending_parse(tracker, pending, &change));
		if ((change.kind == SIDEBAND_COMM && change.comm.exec) ||
			(change.kind == SIDEBAND_FORK && change.pid == change.tid))
			*ret_usable = false;
		leave_out(snapshot, &change);
	}
	return NULL;
}

static uint64_t just_after(uint64_t time_ns)
{
	return time_ns ? time_ns + 1 : 0;
}

struct pc_error *describe_first(struct tracker *tracker, struct snapshot *snapshot)
{
	struct process *process = process_get(tracker, snapshot->pid);
	PC_TRY_ALLOC(process);
	bool usable;
	PC_TRY(heed_queue(tracker, snapshot, &usable));
	process->tried = true;
	if (!usable || !snapshot->threads.count)
		return NULL;

	/* One that the first sweep did not meet was born when we were not looking. */
	bool unseen_birth = tracker->swept_once && tracker->doubt.until_ns;
	uint64_t time = PC_MAX(unseen_birth ? tracker->doubt.from_ns : 0,
		just_after(tasks_last_change(tracker->tasks, snapshot->pid)));
	PC_TRY(make_all(tracker, snapshot, time));
	PC_TRY(emit_made(tracker));
	process->known = true;
	process->sure_ns = snapshot->start_ns;
	process->since_ns = time;
	PC_TRY(process_find_owner(tracker, snapshot->pid, time));
	if (tracker->options.follow && process_matters(tracker, snapshot->parent_pid))
		PC_TRY(tasks_follow(tracker->tasks, snapshot->pid));
	/* A target's files may be gone before its first sample is seen. */
	bool keep = process->sampled || tracker->options.scope != TRACK_SYSTEM;
	return keep ? process_keep_binaries(tracker, snapshot->pid, UINT64_MAX) : NULL;
}

struct pc_error *describe_now(struct tracker *tracker, uint32_t pid)
{
	const struct tracker_options *options = &tracker->options;
	const struct process *process = map_pointer(&tracker->processes, pid);
	if (!pid || pid == SAMPLE_NO_ID || (process && (process->known || process->tried)))
		return NULL;
	PC_SCOPED(snapshot) struct snapshot *snapshot = NULL;
	PC_TRY(snapshot_take(&options->roots, pid, options->data_maps, &snapshot));
	PC_TRY(intake_rings(tracker));
	return describe_first(tracker, snapshot);
}

static uint64_t doubt_begins_ns(const struct tracker *tracker, const struct process *process)
{
	return PC_MAX(tracker->doubt.from_ns, PC_MAX(process->sure_ns, process->since_ns)) + 1;
}

struct pc_error *describe_withhold(
	struct tracker *tracker, uint32_t pid, struct process *process, uint64_t until_ns)
{
	uint64_t time = doubt_begins_ns(tracker, process);
	/* Loss strikes amid busy execs. Those that we saw are seldom followed by another. */
	if (time >= until_ns || process->exec_ns > tracker->doubt.from_ns)
		return NULL;
	tracker->totals.doubted_processes++;
	struct sideband wipe = made_up_fork(pid, pid, SAMPLE_NO_ID, time);
	return describe_emit(tracker, &wipe, 1);
}

static bool is_same_file(const struct binary_id *id, const struct sideband_mmap *map)
{
	struct build_id build_id = build_id_from(map->build_id, map->build_id_size);
	if (build_id.size && id->build_id.size)
		return build_id_equal(&build_id, &id->build_id);
	if (map->inode && id->inode)
		return map->inode == id->inode;
	return text_starts_with(map->path, id->path); /* it may be " (deleted)" by now */
}

static bool agrees(const struct mapping *known, const struct sideband_mmap *map)
{
	if (known->object->id->kind != BINARY_FILE)
		return map->path[0] != '/' || map->path[1] == '/' ||
			known->object->id->kind == BINARY_JIT;
	return is_same_file(known->object->id, map) &&
		mapping_offset(known, map->start) == map->pgoff;
}

/* Whether the view says something that the snapshot shows to be wrong. */
static bool contradicts(const struct snapshot *snapshot, const struct task *view)
{
	if (view->comm && strcmp(view->comm, snapshot->threads.items[0].comm) != 0)
		return true;
	vec_for_each (record, &snapshot->maps) {
		const struct mapping *known = space_find(view->space, record->mmap.start);
		if (known && known->executable && !agrees(known, &record->mmap))
			return true;
	}
	return false;
}

/* What the view merely lacks can be dated from the start of the doubt: it displaces nothing. */
static struct pc_error *make_missing(
	struct tracker *tracker, struct snapshot *snapshot, const struct task *view, uint64_t time)
{
	vec_for_each (thread, &snapshot->threads) {
		struct task task;
		tasks_find(tracker->tasks, snapshot->pid, thread->tid, UINT64_MAX, &task);
		if (task.comm && strcmp(task.comm, thread->comm) == 0)
			continue;
		uint64_t named = task.comm ? snapshot->start_ns : time;
		PC_TRY_ALLOC(vec_push(&tracker->made,
			made_up_comm(snapshot->pid, thread->tid, thread->comm, named)));
	}
	vec_for_each (record, &snapshot->maps) {
		const struct mapping *known = space_find(view->space, record->mmap.start);
		if (!known || known->end < record->mmap.start + record->mmap.size)
			PC_TRY(make_mapping(tracker, record, time));
	}
	return NULL;
}

static struct pc_error *bury(struct tracker *tracker, uint32_t pid, struct process *process)
{
	uint64_t ended_ns = process->exit_ns ? process->exit_ns : tracker->now_ns;
	PC_TRY(describe_withhold(tracker, pid, process, ended_ns));
	process->exit_ns = ended_ns;
	const struct sideband exit = {
		.kind = SIDEBAND_EXIT, .time = ended_ns, .pid = pid, .tid = pid
	};
	return tasks_apply(tracker->tasks, &exit);
}

static struct pc_error *correct(
	struct tracker *tracker, struct snapshot *snapshot, struct process *process)
{
	uint32_t pid = snapshot->pid;
	if (!snapshot->threads.count)
		return bury(tracker, pid, process);
	if (snapshot->kernel_thread)
		return NULL;
	struct task view;
	tasks_find(tracker->tasks, pid, pid, UINT64_MAX, &view);
	vec_for_each (record, &snapshot->maps)
		PC_TRY(find_build_id(tracker, record));
	uint64_t changed_ns = tasks_last_change(tracker->tasks, pid);
	if (changed_ns < snapshot->start_ns && contradicts(snapshot, &view)) {
		uint64_t time = PC_MAX(tracker->doubt.until_ns, changed_ns) + 1;
		process->exec_ns = 0;
		PC_TRY(describe_withhold(tracker, pid, process, time));
		PC_TRY(make_all(tracker, snapshot, time));
		process->since_ns = time;
		process->exit_ns = 0;
	} else {
		PC_TRY(make_missing(tracker, snapshot, &view, doubt_begins_ns(tracker, process)));
	}
	bool keep =
		tracker->made.count && (process->sampled || tracker->options.scope != TRACK_SYSTEM);
	PC_TRY(emit_made(tracker));
	return keep ? process_keep_binaries(tracker, pid, UINT64_MAX) : NULL;
}

struct pc_error *describe_again(struct tracker *tracker, struct snapshot *snapshot)
{
	struct process *process = map_pointer(&tracker->processes, snapshot->pid);
	/* If a newer doubt has overtaken the snapshot, another is on its way. */
	if (!process || !tracker_in_doubt(tracker, process) ||
		snapshot->start_ns < PC_MAX(tracker->doubt.until_ns, process->since_ns))
		return NULL;
	PC_TRY(correct(tracker, snapshot, process));
	process->sure_ns = snapshot->start_ns;
	return NULL;
}
