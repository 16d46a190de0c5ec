/* The model's queue: events wait in time order, and are applied as far as readings allow.
 *
 * The view can only be added to at its end, so a process must be described, or checked, before the
 * first event that builds on it. The queue stops there until the snapshot has come. Readings are
 * asked for as events are queued, so that the workers take them side by side.
 */
#include "base/clock.h"
#include "capture/track/model/state.h"

/* Under constant loss, processes that nobody has sampled are read no more often than this. */
#define SWEEP_EVERY_NS NS_PER_S

#define RECENT_FILE_NS (100 * NS_PER_MS)

static bool names_process(uint32_t pid)
{
	return pid && pid != SAMPLE_NO_ID;
}

/* In all of these the pid follows the header. In a fork, the parent's comes next. */
static uint32_t pid_of(const struct perf_record *record, size_t place)
{
	return load_u32(record->bytes + RECORD_HEADER_SIZE + place * sizeof(uint32_t));
}

/* Where programs start by the thousand, most mappings are of the same few files. Only a build id
 * with the same length and offset shows that a file is still the same. The first repeat is let
 * through, which tells the saver that more may follow unseen. */
static bool was_just_previewed(struct model *model, const struct perf_record *record)
{
	const struct sample_layout *layout = &model->options.layout;
	if (!(record->misc & MISC_MMAP_BUILD_ID) ||
		record->size < MMAP2_FILE_AT + layout->trailer_size)
		return false;
	uint64_t time_ns = sideband_time(layout, record);
	size_t length_at = MMAP2_FILE_AT - 2 * sizeof(uint64_t);
	uint64_t hash = hash_bytes(
		record->bytes + length_at, record->size - length_at - layout->trailer_size);
	struct recent_file *recent = &model->recent_files[hash % RECENT_FILE_SLOTS];
	if (recent->hash == hash && time_ns < recent->time_ns + RECENT_FILE_NS) {
		bool repeated = recent->repeated;
		recent->repeated = true;
		return repeated;
	}
	*recent = (struct recent_file){ hash, time_ns };
	return false;
}

static struct pc_error *preview_mapping(struct model *model, const struct perf_record *raw)
{
	struct sideband record;
	struct mapping mapping;
	PC_TRY(sideband_parse(&model->options.layout, raw, &record));
	if (!record.mmap.executable)
		return NULL;
	uint32_t known = tasks_object_count(model->tasks);
	PC_TRY(tasks_identify(model->tasks, &record, &mapping));
	model->output.new_files += mapping.object->number >= known;
	struct task task;
	tasks_find(model->tasks, record.pid, record.pid, record.time, &task);
	uint32_t parent_pid =
		task.parent_pid == SAMPLE_NO_ID ? model->last_forker : task.parent_pid;
	return model_request_file(model,
		model_keeps_on_arrival(model) ? REQUEST_KEEP_FILE : REQUEST_OPEN_FILE, &mapping,
		record.pid, parent_pid, record.time);
}

struct pc_error *model_preview(struct model *model, const struct perf_record *record)
{
	if (model->options.restatable && !model->options.follow)
		restate_log(model, sideband_time(&model->options.layout, record), record->bytes,
			record->size);
	if (record->type == PERF_RECORD_FORK)
		model->last_forker = pid_of(record, 1);
	bool maps = record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_MMAP;
	return maps && !was_just_previewed(model, record) ? preview_mapping(model, record) : NULL;
}

static struct pc_error *ask_ahead(struct model *model, struct process *process, uint64_t time_ns)
{
	bool unread = process->knowledge == PROCESS_UNREAD && !process->expected;
	bool doubted = process->doubt_ns ||
		(time_ns >= model->doubt_from_ns && time_ns <= model_doubt_until_ns(model));
	if ((!unread && !doubted) || process->snapshot || !process_matters(model, process->pid))
		return NULL;
	return process_ask(model, process, true);
}

static struct pc_error *refer_to(struct model *model, uint32_t pid, struct process **ret)
{
	if (!names_process(pid))
		return NULL;
	PC_TRY_ALLOC(*ret = process_get(model, pid));
	(*ret)->queued++;
	return NULL;
}

static void chain_last_record(struct model *model, struct process *process)
{
	uint64_t number = model->dropped_events + model->queue.count;
	if (process->first_record)
		event_numbered(model, process->last_record)->next_record = number;
	else
		process->first_record = number;
	process->last_record = number;
}

struct pc_error *model_take_record(
	struct model *model, const struct perf_record *record, uint64_t time_ns)
{
	struct event event = { .time_ns = time_ns, .offset = model->queue_bytes.size };
	bool birth = record->type == PERF_RECORD_FORK && pid_of(record, 0) == pid_of(record, 2);
	bool exec = record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
	buf_add(&model->queue_bytes, record->bytes, record->size);
	PC_TRY(buf_check(&model->queue_bytes));
	if (record->type != RECORD_KSYMBOL)
		PC_TRY(refer_to(model, pid_of(record, 0), &event.process));
	if (birth)
		PC_TRY(refer_to(model, pid_of(record, 1), &event.parent));
	PC_TRY_ALLOC(vec_push(&model->queue, event));

	if (event.parent)
		PC_TRY(ask_ahead(model, event.parent, time_ns));
	if (!event.process)
		return NULL;
	chain_last_record(model, event.process);
	if (record->type == PERF_RECORD_EXIT)
		return NULL;
	event.process->expected |= birth || exec;
	if (exec && model->options.owners)
		PC_TRY(process_ask_owner(model, event.process));
	return ask_ahead(model, event.process, time_ns);
}

static struct pc_error *queue_question(
	struct model *model, enum event_kind kind, uint32_t pid, uint64_t time_ns)
{
	struct event event = { kind, time_ns };
	PC_TRY(refer_to(model, pid, &event.process));
	if (!event.process)
		return NULL;
	PC_TRY_ALLOC(vec_push(&model->queue, event));
	if (kind == EVENT_SAMPLED && model->options.owners && process_matters(model, pid))
		PC_TRY(process_ask_owner(model, event.process));
	bool may_be_there = !model->options.sees_every_birth || model_doubt_until_ns(model);
	return may_be_there ? ask_ahead(model, event.process, time_ns) : NULL;
}

struct pc_error *model_take_sampled(struct model *model, uint32_t pid, uint64_t time_ns)
{
	return queue_question(model, EVENT_SAMPLED, pid, time_ns);
}

struct pc_error *model_read_first(struct model *model, uint32_t pid)
{
	return queue_question(model, EVENT_WANTED, pid, model->options.started_ns);
}

struct pc_error *model_check_sampled(struct model *model, uint64_t time_ns)
{
	PC_DEINIT(vec) struct u32_vec pids = { 0 };
	map_for_each (entry, &model->processes) {
		const struct process *process = entry->pointer;
		if (process->sampled && (process->doubt_ns || process->check.until_ns))
			PC_TRY_ALLOC(vec_push(&pids, process->pid));
	}
	vec_for_each (pid, &pids)
		PC_TRY(queue_question(model, EVENT_WANTED, *pid, time_ns));
	return NULL;
}

/* Stands in for readings that have not come, which is as if the process had shown nothing. */
static struct pc_error *give_up_on(struct model *model, struct process *process)
{
	model->output.totals.silent_processes++;
	model->awaited = NULL;
	if (process->owner_asked)
		model_take_owner(model, process->pid, SAMPLE_NO_ID, model->now_ns);
	if (process->asking != ASKED_URGENTLY)
		return NULL;
	struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
	PC_TRY_ALLOC(snapshot);
	snapshot->pid = process->pid;
	snapshot->unanswered = true;
	snapshot->start_ns = snapshot->end_ns = model->now_ns;
	snapshot_destroy(PC_MOVE(process->snapshot));
	return model_take_snapshot(model, snapshot);
}

static struct pc_error *apply_queued(struct model *model)
{
	while (model->next_event < model->queue.count) {
		const struct event *event = &model->queue.items[model->next_event];
		struct process *lacking;
		bool applied;
		PC_TRY(event_apply(model, event, &applied, &lacking));
		if (applied) {
			if (event->process && event->kind == EVENT_RECORD)
				event->process->first_record = event->next_record;
			if (event->process)
				event->process->queued--;
			if (event->parent)
				event->parent->queued--;
			model->next_event++;
			model->awaited = NULL;
		} else if (lacking != model->awaited || !lacking) {
			model->awaited = lacking;
			model->awaited_since_ns = model->now_ns;
			break;
		} else if (model->now_ns - model->awaited_since_ns >= MODEL_PATIENCE_NS) {
			PC_TRY(give_up_on(model, lacking));
		} else {
			break;
		}
	}
	return NULL;
}

/* Drops the events that were applied, once they are the greater part. */
static void compact(struct model *model)
{
	size_t left = model->queue.count - model->next_event, dropped = model->queue_bytes.size;
	if (model->next_event <= left)
		return;
	memmove(model->queue.items, model->queue.items + model->next_event,
		left * sizeof(struct event));
	model->queue.count = left;
	model->dropped_events += model->next_event;
	model->next_event = 0;
	vec_for_each (event, &model->queue) {
		if (event->kind != EVENT_RECORD)
			continue;
		dropped = PC_MIN(dropped, event->offset);
		event->offset -= dropped;
	}
	model->queue_bytes.size -= dropped;
	if (model->queue_bytes.size)
		memmove(model->queue_bytes.bytes, model->queue_bytes.bytes + dropped,
			model->queue_bytes.size);
}

/* A process whose fork was lost is followed if its parent is. None of its records was passed on, so
 * it is described afresh. That brings another sweep, which finds its own children. */
static struct pc_error *adopt_if_unseen(struct model *model, struct process *process)
{
	const struct snapshot *snapshot = process->snapshot;
	if (!model->options.follow || !model_doubt_until_ns(model) || !snapshot->threads.count ||
		snapshot->born_ns < model->options.started_ns || process->expected ||
		process_is_followed(model, process->pid) ||
		!process_is_followed(model, snapshot->parent_pid))
		return NULL;
	process->knowledge = PROCESS_INCOMPLETE;
	process->unproved = true;
	process_set_doubt(model, process, model->doubt_from_ns);
	return tasks_follow(model->tasks, process->pid);
}

/* Uses a snapshot that no event has waited for. It is dropped once the queue has passed it. */
static struct pc_error *use_snapshot(struct model *model, struct process *process)
{
	uint64_t time_ns = model->output.complete_ns;
	bool passed = process->snapshot->end_ns < time_ns;
	enum readiness readiness = READY;
	if (passed)
		PC_TRY(adopt_if_unseen(model, process));
	if (passed && process_matters(model, process->pid))
		PC_TRY(process_settle(model, process, time_ns - 1, &readiness));
	if (!passed || process->check.until_ns)
		return NULL;
	snapshot_destroy(PC_MOVE(process->snapshot));
	process->listed = false;
	if (readiness == READY && !process->doubt_ns)
		return NULL;
	model->sweep_wanted = true;
	return process->sampled && !process->exit_ns ? process_ask(model, process, false) : NULL;
}

static struct pc_error *use_snapshots(struct model *model)
{
	size_t kept = 0;
	vec_for_each (process, &model->with_snapshot) {
		PC_TRY(use_snapshot(model, *process));
		if ((*process)->listed)
			model->with_snapshot.items[kept++] = *process;
	}
	model->with_snapshot.count = kept;
	return NULL;
}

static struct pc_error *sweep_again(struct model *model)
{
	if (!model->sweep_wanted ||
		(model->swept_ns && model->now_ns < model->swept_ns + SWEEP_EVERY_NS))
		return NULL;
	model->sweep_wanted = false;
	model->swept_ns = model->now_ns;
	map_for_each (entry, &model->processes) {
		struct process *process = entry->pointer;
		if (process->doubt_ns && !process->snapshot)
			PC_TRY(process_ask(model, process, false));
	}
	if (!model_keeps_on_arrival(model))
		PC_TRY_ALLOC(vec_push(
			&model->output.requests, (struct model_request){ REQUEST_LISTING }));
	return NULL;
}

struct pc_error *model_advance(struct model *model, uint64_t mark_ns, uint64_t now_ns)
{
	struct model_output *output = &model->output;
	model->mark_ns = PC_MAX(model->mark_ns, mark_ns);
	model->now_ns = now_ns;
	PC_TRY(apply_queued(model));
	output->waiting = model->next_event < model->queue.count;
	uint64_t reached_ns = model->mark_ns;
	if (output->waiting)
		reached_ns = PC_MIN(reached_ns, model->queue.items[model->next_event].time_ns);
	output->complete_ns = PC_MAX(output->complete_ns, reached_ns);
	PC_TRY(use_snapshots(model));
	PC_TRY(sweep_again(model));
	compact(model);
	return buf_check(&model->log) ?: buf_check(&output->records);
}
