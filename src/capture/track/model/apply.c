/* Applies one event to the view, and follows its process through forks, execs and exits. */
#include "capture/track/model/state.h"

/** One attempt to apply an event. */
struct attempt {
	struct model *model;
	uint64_t time_ns;
	bool ready;
	struct process *lacking;
};

/* The view of the process must be whole and checked before the event, or the event waits. */
static struct pc_error *require_view(struct attempt *attempt, struct process *process)
{
	struct model *model = attempt->model;
	if (PC_LIKELY(process->knowledge != PROCESS_UNREAD && !process->doubt_ns &&
		    !process->snapshot))
		return process_wake(model, process);
	if (!attempt->ready || !process_matters(model, process->pid))
		return NULL;
	enum readiness readiness;
	PC_TRY(process_settle(model, process, attempt->time_ns, &readiness));
	attempt->ready = readiness == READY;
	if (readiness != LACKS_SNAPSHOT)
		return process_wake(model, process);
	attempt->lacking = process;
	return process_ask(model, process, true);
}

/* An exec or an exit builds on nothing. It still waits for a reading that is on its way, which may
 * show what went before it, and for a check of that. */
static struct pc_error *require_past(struct attempt *attempt, struct process *process)
{
	bool nothing_to_learn = process->knowledge == PROCESS_UNREAD && !process->asking &&
		!process->snapshot &&
		!process_is_doubted(attempt->model, process, attempt->time_ns);
	return nothing_to_learn ? NULL : require_view(attempt, process);
}

/* No record tells of a change of user, so the owner is read after each exec and sample. */
static struct pc_error *require_owner(struct attempt *attempt, struct process *process)
{
	if (!attempt->model->options.owners || !attempt->ready ||
		process->owner_read_ns >= attempt->time_ns)
		return NULL;
	attempt->ready = false;
	attempt->lacking = process;
	return process_ask_owner(attempt->model, process);
}

static struct pc_error *set_owner(
	struct model *model, const struct process *process, uint64_t time_ns)
{
	if (!model->options.owners || process->uid == SAMPLE_NO_ID)
		return NULL;
	return tasks_set_owner(model->tasks, process->pid, process->uid, time_ns);
}

static struct pc_error *apply_sampled(struct attempt *attempt, struct process *process)
{
	struct model *model = attempt->model;
	bool ended = model->options.sees_every_birth && !model_doubt_until_ns(model) &&
		process_is_new(process);
	if (ended || !process_matters(model, process->pid))
		return NULL;
	PC_TRY(require_view(attempt, process));
	PC_TRY(require_owner(attempt, process));
	if (!attempt->ready)
		return NULL;
	/* So long after an exit, the sample is of a new process whose fork was lost. */
	bool lives =
		!process->exit_ns || attempt->time_ns > process->exit_ns + SAMPLE_TOLD_WITHIN_NS;
	if (process_lacks_names(process) && !process->snapshot && lives)
		PC_TRY(process_ask(model, process, false));
	/* A new process changes its user at once, as a rule. */
	PC_TRY(set_owner(model, process, process->sampled ? attempt->time_ns : process->since_ns));
	bool first = !process->sampled;
	process_note_sampled(model, process);
	if (!first || model_keeps_on_arrival(model))
		return NULL;
	if (process->exec_ns)
		PC_TRY(process_keep_files(model, process->pid, process->exec_ns - 1));
	return process_keep_files(model, process->pid, UINT64_MAX);
}

/* The child has had those names only since its fork. */
static void inherit_backdatings(
	struct process *child, const struct process *parent, uint64_t time_ns)
{
	for (size_t at = 0; at < parent->backdating_count; at++) {
		struct backdating backdating = parent->backdatings[at];
		backdating.from_ns = PC_MAX(backdating.from_ns, time_ns);
		process_note_backdating(child, backdating);
	}
}

static void follow_birth(struct model *model, const struct event *event)
{
	struct process *child = event->process;
	struct process *parent = event->parent;
	bool known = parent && parent->knowledge == PROCESS_KNOWN;
	child->knowledge = known ? PROCESS_KNOWN : PROCESS_UNREAD;
	/* The parent may have unmapped something between the fork and its reading. */
	child->has_holes = known &&
		(parent->has_holes ||
			(parent->snapshot && parent->snapshot->end_ns > event->time_ns));
	child->sampled = child->lost_names = child->expected = false;
	child->since_ns = event->time_ns;
	child->exec_ns = child->exit_ns = child->shares_since_ns = 0;
	child->kin_pid = parent ? parent->pid : 0;
	child->may_have_kin = child->has_shared = false;
	if (parent) {
		parent->may_have_kin = true;
		parent->forked_ns = event->time_ns;
		inherit_backdatings(child, parent, event->time_ns);
	}
	process_start_afresh(model, child, event->time_ns);
}

/* A child can compile into memory that it has inherited, and so without mapping anything. */
static struct pc_error *keep_inherited_code(struct model *model, const struct sideband *fork)
{
	if (!model_keeps_on_arrival(model))
		return NULL;
	struct task task;
	tasks_find_without_kernel(model->tasks, fork->pid, fork->pid, UINT64_MAX, &task);
	const struct mapping code = { .object = task.jit, .executable = task.jit };
	return model_request_file(model, REQUEST_KEEP_FILE, &code, fork->pid, task.parent_pid, 0);
}

static struct pc_error *follow_fork(
	struct model *model, const struct event *event, const struct sideband *record)
{
	if (record_is_birth(record))
		follow_birth(model, event);
	if (!process_matters(model, record->pid))
		return NULL;
	struct map_entry *birth = map_insert(&model->births, record->tid, NULL);
	PC_TRY_ALLOC(birth);
	birth->value = record->time;
	model->output.totals.tasks_started++;
	return record_is_birth(record) ? keep_inherited_code(model, record) : NULL;
}

static struct pc_error *follow_exec(struct model *model, struct process *process, uint64_t time_ns)
{
	process->knowledge = PROCESS_KNOWN;
	process->expected = process->may_have_kin = process->has_shared = false;
	process->kin_pid = 0;
	/* A check also covers time before and between doubts, and would cost the plugins' names. */
	if (!model_doubts_time(model, time_ns))
		process->check.until_ns = 0;
	process->has_holes = process->check.until_ns;
	process->since_ns = process->exec_ns = time_ns;
	process->exit_ns = 0;
	if (!process->check.until_ns)
		process_start_afresh(model, process, time_ns);
	return set_owner(model, process, time_ns);
}

/* The kernel ends a task's own events at the exec of a set-user-id program, with an exit record
 * that comes before any mapping. */
static bool is_barred(
	const struct model *model, const struct process *process, const struct sideband *exit)
{
	if (exit->pid != exit->tid || process->exec_ns <= model_doubt_until_ns(model) ||
		!model_keeps_on_arrival(model))
		return false;
	struct task task;
	tasks_find(model->tasks, exit->pid, exit->tid, UINT64_MAX, &task);
	return !task.space;
}

static void follow_exit(struct model *model, struct process *process, const struct sideband *record)
{
	struct tracker_totals *totals = &model->output.totals;
	bool barred = is_barred(model, process, record);
	totals->barred_tasks += barred;
	const struct map_entry *birth = map_find(&model->births, record->tid);
	if (birth) {
		totals->short_tasks +=
			!barred && record->time - birth->value < model->options.short_task_ns;
		map_remove(&model->births, record->tid);
	}
	if (record->pid == record->tid)
		process->exit_ns = record->time;
}

static struct pc_error *follow_mapping(
	struct model *model, struct process *process, const struct sideband *record)
{
	if (record->pid == record->tid)
		process->exit_ns = 0; /* it was the false one of a set-user-id program */
	PC_TRY(model_mark_if_repeated(model, record));
	if (!process->sampled || model_keeps_on_arrival(model))
		return NULL;
	struct task task;
	tasks_find(model->tasks, record->pid, record->pid, UINT64_MAX, &task);
	const struct mapping *mapping = space_find(task.space, record->mmap.start);
	if (!mapping)
		return NULL;
	return model_request_file(
		model, REQUEST_KEEP_FILE, mapping, record->pid, task.parent_pid, 0);
}

/* A mapping is also that of all who share the memory. They get it when nothing more can wait. */
static struct pc_error *share_mapping(
	struct attempt *attempt, struct process *process, const struct sideband *record)
{
	struct model *model = attempt->model;
	struct kin_wait wait;
	PC_TRY(sharing_test(model, process, record, &wait));
	attempt->ready = !wait.waits;
	attempt->lacking = wait.lacking;
	if (wait.waits || PC_LIKELY(!process->has_shared))
		return NULL;
	PC_DEINIT(vec) struct process_vec others = { 0 };
	PC_TRY(sharing_find(model, process, &others));
	vec_for_each (other, &others)
		PC_TRY(require_view(attempt, *other));
	for (size_t at = 0; attempt->ready && at < others.count; at++)
		PC_TRY(sharing_copy(model, record, others.items[at]));
	return NULL;
}

static struct pc_error *require_for(
	struct attempt *attempt, const struct event *event, const struct sideband *record)
{
	struct process *process = event->process;
	if (record_is_birth(record)) {
		if (event->parent)
			PC_TRY(require_view(attempt, event->parent));
		return process_is_new(process) ? NULL : require_past(attempt, process);
	}
	if (record->kind == SIDEBAND_EXIT)
		return require_past(attempt, process);
	if (!record_is_exec(record))
		return require_view(attempt, process);
	PC_TRY(require_past(attempt, process));
	return require_owner(attempt, process);
}

/* Elsewhere the records went to the recording as they arrived. */
static void pass_on(struct model *model, const struct event *event)
{
	if (!model->options.follow ||
		(event->process && !process_is_followed(model, event->process->pid)))
		return;
	struct perf_record record = perf_record_at(model->queue_bytes.bytes + event->offset);
	buf_add(&model->output.records, record.bytes, record.size);
	restate_log(model, event->time_ns, record.bytes, record.size);
}

static struct pc_error *apply_record(struct attempt *attempt, const struct event *event)
{
	struct model *model = attempt->model;
	struct process *process = event->process;
	struct sideband record;
	PC_TRY(event_parse(model, event, &record));
	if (process)
		PC_TRY(require_for(attempt, event, &record));
	if (process && attempt->ready && record.kind == SIDEBAND_MMAP)
		PC_TRY(share_mapping(attempt, process, &record));
	if (!attempt->ready)
		return NULL;
	PC_TRY(tasks_apply(model->tasks, &record));
	model->changes++;
	pass_on(model, event);
	if (!process)
		return NULL;
	if (record.kind == SIDEBAND_EXIT) {
		follow_exit(model, process, &record);
		return NULL;
	}
	process->changed_ns = PC_MAX(process->changed_ns, record.time);
	process->blank = false;
	if (record.kind == SIDEBAND_MMAP)
		PC_TRY(follow_mapping(model, process, &record));
	else if (record.kind == SIDEBAND_FORK)
		PC_TRY(follow_fork(model, event, &record));
	else if (record_is_exec(&record))
		PC_TRY(follow_exec(model, process, record.time));
	return process->check.until_ns ? process_check_record(model, process, &record) : NULL;
}

struct pc_error *event_apply(struct model *model, const struct event *event, bool *ret_applied,
	struct process **ret_lacking)
{
	struct attempt attempt = { model, event->time_ns, .ready = true };
	if (event->kind == EVENT_RECORD)
		PC_TRY(apply_record(&attempt, event));
	else if (event->kind == EVENT_SAMPLED)
		PC_TRY(apply_sampled(&attempt, event->process));
	else
		PC_TRY(require_view(&attempt, event->process));
	*ret_applied = attempt.ready;
	*ret_lacking = attempt.lacking;
	return NULL;
}
