/* Gives what a snapshot shows its place in time, and makes records of it.
 *
 * A snapshot shows a process as it was when read. That held earlier too, but only back to the last
 * record that changed it, and never across a doubt. Records that the queue still holds from before
 * the end of the reading are therefore looked at first: a fork or an exec among them makes the
 * snapshot useless, and what the others change is left out, for they tell it with its true time.
 */
#include <sys/mman.h>

#include "base/text.h"
#include "capture/track/model/state.h"
#include "perfdata/record_iter.h"
#include "symbols/binary.h"

struct sideband made_up_nameless(uint32_t pid, uint64_t start, uint64_t end, uint64_t time_ns)
{
	return (struct sideband){ .kind = SIDEBAND_MMAP,
		.cpumode = PERF_RECORD_MISC_USER,
		.time = time_ns,
		.pid = pid,
		.tid = pid,
		.mmap = { .start = start,
			.size = end - start,
			.path = NAMELESS_PATH,
			.prot = PROT_READ | PROT_EXEC,
			.flags = MAP_PRIVATE,
			.executable = true } };
}

struct pc_error *model_emit_made(struct model *model)
{
	struct buf *out = &model->output.records;
	vec_for_each (record, &model->made) {
		size_t start = out->size;
		synth_sideband(out, &model->options.source, record);
		if (!model->options.restatable || !record->time || out->failed)
			continue;
		/* The view takes in a late record as of the task's last change. */
		struct task task;
		tasks_find_without_kernel(
			model->tasks, record->pid, record->tid, UINT64_MAX, &task);
		restate_log(model, PC_MAX(record->time, task.from), out->bytes + start,
			out->size - start);
	}
	size_t count = model->made.count;
	model->made.count = 0;
	return tasks_apply_all(model->tasks, model->made.items, count);
}

struct pc_error *model_mark_if_repeated(struct model *model, const struct sideband *record)
{
	if (tasks_last_change(model->tasks, record->pid) >= record->time)
		return NULL;
	struct task task;
	tasks_find_without_kernel(model->tasks, record->pid, record->pid, UINT64_MAX, &task);
	const struct mapping *mapping = space_find(task.space, record->mmap.start);
	if (!mapping || mapping->object->id->kind != BINARY_FILE)
		return NULL;
	const struct sideband both[] = {
		made_up_nameless(record->pid, record->mmap.start,
			record->mmap.start + record->mmap.size, record->time),
		*record,
	};
	return tasks_apply_all(model->tasks, both, PC_COUNT(both));
}

struct pc_error *model_take_kernel(struct model *model, const struct sideband_vec *records)
{
	PC_TRY_ALLOC(vec_append(&model->made, records->items, records->count));
	return model_emit_made(model);
}

static bool is_same_file(const struct binary_id *id, const struct sideband_mmap *map)
{
	struct build_id build_id = build_id_from(map->build_id, map->build_id_size);
	if (build_id.size && id->build_id.size)
		return build_id_equal(&build_id, &id->build_id);
	if (map->inode && id->inode)
		return map->inode == id->inode;
	size_t length = binary_path_length(id->path);
	return length == binary_path_length(map->path) && memcmp(id->path, map->path, length) == 0;
}

struct pc_error *mapping_agrees(
	struct model *model, const struct mapping *known, const struct sideband *shown, bool *ret)
{
	const struct binary_id *id = known->object->id;
	if (id->kind == BINARY_FILE) {
		*ret = is_same_file(id, &shown->mmap) &&
			mapping_offset(known, shown->mmap.start) == shown->mmap.pgoff;
		return NULL;
	}
	struct mapping other;
	PC_TRY(tasks_identify(model->tasks, shown, &other));
	*ret = other.object->id->kind == id->kind &&
		mapping_may_be_listed(&other) == mapping_may_be_listed(known) &&
		strcmp(id->path, NAMELESS_PATH) != 0;
	return NULL;
}

/** What the queued records of a process change before the end of its reading. */
struct changes {
	bool replaced;
	struct map threads;	   /* that are born or renamed */
	bool *maps;		   /* by the snapshot's mappings: a record maps all of it */
	struct sideband_vec parts; /* nameless mappings, where a record maps only a part of one */
};

static void changes_deinit(struct changes *changes)
{
	map_deinit(&changes->threads);
	free(changes->maps);
	vec_deinit(&changes->parts);
}

static struct pc_error *note_mapping(struct changes *changes, const struct snapshot *snapshot,
	const struct sideband_mmap *change)
{
	if (!changes->maps)
		PC_TRY_ALLOC(changes->maps = calloc(snapshot->maps.count + 1, sizeof(bool)));
	uint64_t end = change->start + change->size;
	for (size_t at = snapshot_find_mapping(snapshot, change->start);
		at < snapshot->maps.count && snapshot->maps.items[at].mmap.start < end; at++) {
		const struct sideband_mmap *map = &snapshot->maps.items[at].mmap;
		uint64_t from = PC_MAX(map->start, change->start);
		uint64_t until = PC_MIN(map->start + map->size, end);
		if (until - from == map->size)
			changes->maps[at] = true;
		else if (!changes->maps[at])
			PC_TRY_ALLOC(vec_push(
				&changes->parts, made_up_nameless(snapshot->pid, from, until, 0)));
	}
	return NULL;
}

static struct pc_error *find_changes(
	const struct model *model, const struct process *process, struct changes *ret)
{
	const struct snapshot *snapshot = process->snapshot;
	for (const struct event *event = event_numbered(model, process->first_record);
		event && event->time_ns <= snapshot->end_ns;
		event = event_numbered(model, event->next_record)) {
		struct sideband record;
		PC_TRY(event_parse(model, event, &record));
		ret->replaced |= record_is_exec(&record) || record_is_birth(&record);
		if (record.kind == SIDEBAND_MMAP)
			PC_TRY(note_mapping(ret, snapshot, &record.mmap));
		else if (record.kind != SIDEBAND_EXIT)
			PC_TRY_ALLOC(map_insert(&ret->threads, record.tid, NULL));
	}
	return NULL;
}

/* The leader's fork comes first, since it wipes the mappings. perf's other threads keep the wiped
 * ones unless they are forked anew too. */
static struct pc_error *make_threads(struct model *model, const struct process *process,
	const struct changes *changes, uint64_t time_ns)
{
	const struct snapshot *snapshot = process->snapshot;
	uint32_t pid = snapshot->pid;
	bool whole = process->knowledge != PROCESS_KNOWN;
	vec_for_each (thread, &snapshot->threads) {
		struct sideband fork =
			made_up_fork(pid, thread->tid, snapshot->parent_pid, time_ns);
		bool changed = map_find(&changes->threads, thread->tid);
		if (changed)
			fork.task.parent_tid =
				SAMPLE_NO_ID; /* or it would take its parent's name */
		if (whole && (thread->tid == pid || (time_ns && !changed)))
			PC_TRY_ALLOC(vec_push(&model->made, fork));
	}
	vec_for_each (thread, &snapshot->threads) {
		struct task task = { 0 };
		if (!whole)
			tasks_find(model->tasks, pid, thread->tid, UINT64_MAX, &task);
		if (!task.comm && !map_find(&changes->threads, thread->tid))
			PC_TRY_ALLOC(vec_push(&model->made,
				made_up_comm(pid, thread->tid, thread->comm, time_ns)));
	}
	return NULL;
}

static struct pc_error *view_has(
	struct model *model, const struct space *space, const struct sideband *shown, bool *ret)
{
	*ret = true;
	for (uint64_t at = shown->mmap.start; *ret && at < shown->mmap.start + shown->mmap.size;) {
		const struct mapping *known = space_find(space, at);
		*ret = false;
		if (!known)
			break;
		PC_TRY(mapping_agrees(model, known, shown, ret));
		at = known->end;
	}
	return NULL;
}

static struct pc_error *make_mappings(struct model *model, const struct process *process,
	const struct changes *changes, uint64_t time_ns)
{
	const struct snapshot *snapshot = process->snapshot;
	struct task view = { 0 };
	if (process->knowledge == PROCESS_KNOWN)
		tasks_find(model->tasks, process->pid, process->pid, UINT64_MAX, &view);
	const struct sideband *part = changes->parts.items;
	size_t first = model->made.count;
	for (size_t at = 0; at < snapshot->maps.count; at++) {
		bool skipped = changes->maps && changes->maps[at];
		if (!skipped)
			PC_TRY(view_has(model, view.space, &snapshot->maps.items[at], &skipped));
		PC_TRY_ALLOC(skipped || vec_push(&model->made, snapshot->maps.items[at]));
	}
	if (model->made.count > first)
		PC_TRY_ALLOC(vec_append(&model->made, part, changes->parts.count));
	for (size_t at = first; at < model->made.count; at++)
		model->made.items[at].time = time_ns;
	return NULL;
}

static struct pc_error *set_owner(struct model *model, const struct process *process)
{
	if (process->uid == SAMPLE_NO_ID)
		return NULL;
	return tasks_set_owner(model->tasks, process->pid, process->uid, process->changed_ns);
}

struct pc_error *process_wake(struct model *model, struct process *process)
{
	if (PC_LIKELY(!process->dormant.size))
		return NULL;
	PC_DEINIT(buf) struct buf bytes = process->dormant;
	PC_DEINIT(vec) struct sideband_vec records = { 0 };
	process->dormant = (struct buf){ 0 };
	record_for_each (record, bytes.bytes, bytes.size) {
		PC_TRY_ALLOC(vec_reserve(&records, 1));
		PC_TRY(sideband_parse(
			&model->options.layout, record, &records.items[records.count++]));
	}
	PC_TRY(tasks_apply_all(model->tasks, records.items, records.count));
	return set_owner(model, process);
}

/* Most processes of a machine do nothing while we watch. Building their address spaces would be
 * most of what a sweep costs this one thread, so that waits until one is needed. */
static void describe_dormant(struct model *model, struct process *process)
{
	struct buf *encoded = &process->snapshot->encoded;
	buf_add(&model->output.records, encoded->bytes, encoded->size);
	process->dormant = *encoded;
	*encoded = (struct buf){ 0 };
}

struct pc_error *process_describe(struct model *model, struct process *process, uint64_t after_ns)
{
	const struct snapshot *snapshot = process->snapshot;
	PC_DEINIT(changes) struct changes changes = { 0 };
	process->snapshot->used = true;
	bool usable = snapshot->threads.count && snapshot->start_ns > process->changed_ns &&
		(!process->doubt_ns || process->doubt_ns > snapshot->end_ns);
	if (usable)
		PC_TRY(find_changes(model, process, &changes));
	if (process->knowledge == PROCESS_UNREAD)
		process->knowledge = PROCESS_INCOMPLETE;
	if (!usable || changes.replaced)
		return NULL;

	process->has_holes = changes.maps || changes.threads.count;
	/* Dated before a fork that has been applied, it would reach the child in the recording but
	 * not in the view, and no later check would see it there. */
	after_ns = PC_MAX(after_ns, PC_MAX(process->changed_ns, process->forked_ns));
	uint64_t time_ns = after_ns ? after_ns + 1 : 0;
	bool whole = process->knowledge != PROCESS_KNOWN;
	bool keep = process->sampled || model->options.scope != TRACK_SYSTEM;
	if (!time_ns && !process->queued && !keep) {
		describe_dormant(model, process);
	} else {
		PC_TRY(make_threads(model, process, &changes, time_ns));
		PC_TRY(make_mappings(model, process, &changes, time_ns));
		if (!model->made.count)
			return NULL;
		PC_TRY(model_emit_made(model));
	}
	process->knowledge = PROCESS_KNOWN;
	process->blank = false;
	process->changed_ns = time_ns;
	process_note_backdating(process, (struct backdating){ time_ns, snapshot->end_ns });
	if (whole) {
		process->since_ns = time_ns;
		/* The exit may have been that of an earlier process with this pid. */
		if (!snapshot->leader_exited && snapshot_shows_program(snapshot))
			process->exit_ns = 0;
		process->uid = snapshot->uid;
		PC_TRY(set_owner(model, process));
	}
	/* A target's files may be gone before its first sample is seen. */
	return keep ? process_keep_files(model, process->pid, UINT64_MAX) : NULL;
}
