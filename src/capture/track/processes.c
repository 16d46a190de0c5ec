/* Follows each process through its records: whether we know it, and whether it was sampled. */
#include "capture/track/state.h"

struct process *process_get(struct tracker *tracker, uint32_t pid)
{
	struct process *process = map_pointer(&tracker->processes, pid);
	if (process)
		return process;
	process = calloc(1, sizeof(*process));
	struct map_entry *entry = process ? map_insert(&tracker->processes, pid, NULL) : NULL;
	if (!entry) {
		free(process);
		return NULL;
	}
	return entry->pointer = process;
}

bool process_matters(const struct tracker *tracker, uint32_t pid)
{
	if (!tracker->options.follow)
		return true;
	struct task task;
	tasks_find(tracker->tasks, pid, pid, UINT64_MAX, &task);
	return task.followed;
}

static struct pc_error *keep_mapping(struct tracker *tracker, uint32_t pid, const struct task *task,
	const struct mapping *mapping)
{
	const struct sighting where = { pid, task->parent_pid, mapping->start, mapping->end };
	if (!mapping->executable)
		return NULL;
	PC_TRY(jit_files_note(&tracker->jit, &tracker->options.roots, mapping->object, &where));
	return keeper_keep(tracker->keeper, mapping->object, &where, tracker->now_ns);
}

struct pc_error *process_keep_binaries(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	struct task task;
	tasks_find(tracker->tasks, pid, pid, time_ns, &task);
	for (const struct mapping *mapping = space_next(task.space, 0); mapping;
		mapping = space_next(task.space, mapping->end))
		PC_TRY(keep_mapping(tracker, pid, &task, mapping));
	return NULL;
}

struct pc_error *process_find_owner(struct tracker *tracker, uint32_t pid, uint64_t time_ns)
{
	struct proc_status status;
	if (!tracker->options.owners ||
		pc_failed(proc_read_status(&tracker->options.roots, pid, &status)))
		return NULL;
	return tasks_set_owner(tracker->tasks, pid, status.uid, time_ns);
}

/* Where only the targets' records reach us, all that they map is kept as it arrives. */
static bool kept_on_arrival(const struct tracker *tracker)
{
	return tracker->options.scope != TRACK_SYSTEM && !tracker->options.follow;
}

struct pc_error *process_sampled(struct tracker *tracker, uint32_t pid)
{
	/* Unless records were lost, a command's process that we do not know has ended. */
	bool ended = tracker->options.set_aside && !tracker->doubt.until_ns &&
		!map_find(&tracker->processes, pid);
	if (ended || !process_matters(tracker, pid))
		return NULL;
	PC_TRY(describe_now(tracker, pid));
	struct process *process = process_get(tracker, pid);
	PC_TRY_ALLOC(process);
	/* No record tells of a change of user. A new process makes it at once, as a rule. */
	PC_TRY(process_find_owner(
		tracker, pid, process->sampled ? tracker->now_ns : process->since_ns));
	if (process->sampled)
		return NULL;
	process->sampled = true;
	tracker->must_check |= tracker_in_doubt(tracker, process);
	if (kept_on_arrival(tracker))
		return NULL;
	if (process->exec_ns)
		PC_TRY(process_keep_binaries(tracker, pid, process->exec_ns - 1));
	return process_keep_binaries(tracker, pid, UINT64_MAX);
}

/* A doubt can be raised before the records from its time have been applied. */
static struct pc_error *sweep_if_in_doubt(
	struct tracker *tracker, uint32_t pid, const struct process *process)
{
	if (!tracker_in_doubt(tracker, process) || !process_matters(tracker, pid))
		return NULL;
	return tracker_sweep(tracker, &pid, 1);
}

static struct pc_error *follow_fork(struct tracker *tracker, const struct sideband *record)
{
	if (process_matters(tracker, record->pid)) {
		struct map_entry *birth = map_insert(&tracker->births, record->tid, NULL);
		PC_TRY_ALLOC(birth);
		birth->value = record->time;
		tracker->totals.tasks_started++;
	}
	if (record->pid != record->tid)
		return NULL;

	const struct process *parent = map_pointer(&tracker->processes, record->task.parent_pid);
	struct process *child = process_get(tracker, record->pid);
	PC_TRY_ALLOC(child);
	/* The parent may have been read long after the fork. */
	*child = (struct process){ .known = parent && parent->known,
		.sure_ns = parent ? PC_MIN(parent->sure_ns, record->time) : 0,
		.since_ns = record->time };
	return sweep_if_in_doubt(tracker, record->pid, child);
}

/* The kernel ends a task's own events at the exec of a set-user-id program, with an exit record
 * that comes before any mapping. */
static bool is_barred(const struct tracker *tracker, const struct sideband *exit)
{
	const struct process *process = map_pointer(&tracker->processes, exit->tid);
	if (!process || process->exec_ns <= tracker->doubt.until_ns || !kept_on_arrival(tracker))
		return false;
	struct task task;
	tasks_find(tracker->tasks, exit->pid, exit->tid, UINT64_MAX, &task);
	return !task.space;
}

static void follow_exit(struct tracker *tracker, const struct sideband *record)
{
	bool barred = is_barred(tracker, record);
	tracker->totals.barred_tasks += barred;
	const struct map_entry *birth = map_find(&tracker->births, record->tid);
	if (birth) {
		tracker->totals.short_tasks +=
			!barred && record->time - birth->value < tracker->options.short_task_ns;
		map_remove(&tracker->births, record->tid);
	}
	struct process *process = map_pointer(&tracker->processes, record->tid);
	if (process && record->pid == record->tid)
		process->exit_ns = record->time;
}

/* An exec tells all that there is to know, but ends any chance to confirm what went before. */
static struct pc_error *before_exec(struct tracker *tracker, const struct sideband *record)
{
	struct process *process = process_get(tracker, record->pid);
	PC_TRY_ALLOC(process);
	if (tracker_in_doubt(tracker, process) && process_matters(tracker, record->pid) &&
		record->time > tracker->doubt.from_ns)
		PC_TRY(describe_withhold(tracker, record->pid, process, record->time));
	process->known = true;
	process->sure_ns = process->since_ns = process->exec_ns = record->time;
	process->exit_ns = 0;
	return sweep_if_in_doubt(tracker, record->pid, process);
}

static struct pc_error *after_mapping(struct tracker *tracker, const struct sideband *record)
{
	struct process *process = map_pointer(&tracker->processes, record->pid);
	if (process && record->pid == record->tid)
		process->exit_ns = 0; /* it was the false one of a set-user-id program */
	if (!process || !process->sampled || kept_on_arrival(tracker))
		return NULL;
	struct task task;
	tasks_find(tracker->tasks, record->pid, record->pid, UINT64_MAX, &task);
	const struct mapping *mapping = space_find(task.space, record->mmap.start);
	return mapping ? keep_mapping(tracker, record->pid, &task, mapping) : NULL;
}

static void pass_on(struct tracker *tracker, const struct pending *pending, bool matters)
{
	struct perf_record record = perf_record_at(tracker->pending_bytes.bytes + pending->offset);
	if (matters && tracker->options.follow)
		buf_add(&tracker->out, record.bytes, record.size);
	if (matters && tracker->options.restatable)
		buf_add(&tracker->log, record.bytes, record.size);
}

/* A process is read before the first record that builds on it, so that the view stays in order. */
static struct pc_error *prepare(
	struct tracker *tracker, const struct pending *pending, struct sideband *record)
{
	if (record->kind == SIDEBAND_COMM && record->comm.exec)
		return before_exec(tracker, record);
	if (record->kind == SIDEBAND_EXIT || record->kind == SIDEBAND_KSYMBOL)
		return NULL;
	uint32_t pid = record->kind == SIDEBAND_FORK ? record->task.parent_pid : record->pid;
	const struct process *process = map_pointer(&tracker->processes, pid);
	if ((process && (process->known || process->tried)) || !process_matters(tracker, pid))
		return NULL;
	PC_TRY(describe_now(tracker, pid));
	return pending_parse(tracker, pending, record); /* its bytes may have moved */
}

struct pc_error *process_apply(struct tracker *tracker, const struct pending *pending)
{
	struct sideband record;
	PC_TRY(pending_parse(tracker, pending, &record));
	PC_TRY(prepare(tracker, pending, &record));
	PC_TRY(tasks_apply(tracker->tasks, &record));
	tracker->changes++;
	pass_on(tracker, pending,
		record.kind == SIDEBAND_KSYMBOL || process_matters(tracker, record.pid));
	if (record.kind == SIDEBAND_FORK)
		return follow_fork(tracker, &record);
	if (record.kind == SIDEBAND_COMM && record.comm.exec)
		return process_find_owner(tracker, record.pid, record.time);
	if (record.kind == SIDEBAND_EXIT)
		follow_exit(tracker, &record);
	return record.kind == SIDEBAND_MMAP ? after_mapping(tracker, &record) : NULL;
}

void processes_forget(struct tracker *tracker, bool all)
{
	PC_DEINIT(vec) struct u32_vec gone = { 0 };
	map_for_each (entry, &tracker->processes) {
		uint32_t pid = (uint32_t)entry->key;
		if (all || (!tasks_has_process(tracker->tasks, pid) && vec_push(&gone, pid)))
			free(entry->pointer);
	}
	vec_for_each (pid, &gone)
		map_remove(&tracker->processes, *pid);
	if (all)
		map_deinit(&tracker->processes);
}
