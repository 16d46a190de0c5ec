/* Decides which names stand after records were lost.
 *
 * A doubt is a stretch of time from which records may be missing. Any process may have changed
 * unseen in it, so each is checked against a snapshot that was taken afterwards. That the snapshot
 * shows a name is not enough, since a plugin may have made way for another and come back. A name
 * stands only if it is also of a kind that does not come and go: see stays_mapped(). Every other
 * name is withheld from the moment that it could have become wrong: from the start of the doubt, or
 * just after the record that gave it. Once the doubt is past, what the snapshot shows is added.
 *
 * Names are withheld by records, since the kernel's own are in the recording already. A made-up
 * fork takes all names from a process, and a nameless mapping takes those of a range.
 *
 * A ring's overflow is known before the queue reaches it, so the view is corrected in step. A gap
 * in the watching of a CPU is told afterwards. Its records are dated back, which mends the
 * recording, and the view from then on.
 */
#include "base/text.h"
#include "capture/track/model/state.h"
#include "symbols/binary.h"

/* A process that is new to us cannot have been born in a doubt that ended longer ago. */
#define DOUBT_MEMORY_NS SAMPLE_TOLD_WITHIN_NS

static void doubt_process(struct model *model, struct process *process, uint64_t from_ns)
{
	/* Names that were dated back across the doubt had no proof. */
	uint64_t doubt_ns = from_ns;
	bool unproved = false;
	for (size_t at = 0; at < process->backdating_count; at++) {
		if (process->backdatings[at].read_ns < from_ns)
			continue;
		doubt_ns = PC_MIN(doubt_ns, PC_MAX(process->backdatings[at].from_ns, 1));
		unproved = true;
	}
	if (unproved && process->knowledge == PROCESS_KNOWN)
		process->knowledge = PROCESS_INCOMPLETE;
	if (process->check.until_ns && !unproved && doubt_ns >= process->check.from_ns) {
		/* The check that is under way can do for all the time up to its snapshot. */
		if (doubt_ns <= process->check.sure_ns)
			process->check.until_ns = process->check.sure_ns;
		doubt_ns = PC_MAX(doubt_ns, process->check.sure_ns + 1);
	} else if (process->check.until_ns) {
		doubt_ns = PC_MIN(doubt_ns, process->check.from_ns);
		process->check.until_ns = 0;
	}
	process->unproved |= unproved;
	process_set_doubt(
		model, process, process->doubt_ns ? PC_MIN(process->doubt_ns, doubt_ns) : doubt_ns);
}

/* A name that is withheld from before a fork is lost to the child too, but only in the recording.
 * The view does not show the lack, so such a child must be described as a whole. */
static void distrust_heirs(struct model *model, uint64_t born_after_ns)
{
	map_for_each (entry, &model->processes) {
		struct process *process = entry->pointer;
		if (process->knowledge == PROCESS_KNOWN && !process->exec_ns &&
			process->since_ns >= born_after_ns)
			process->knowledge = PROCESS_INCOMPLETE;
	}
}

/* A process that lived between two doubts keeps its names. The oldest two are joined to make room.
 */
static void list_doubt(struct model *model, struct doubt doubt)
{
	struct doubt *doubts = model->doubts;
	while (model->doubt_count && doubts[model->doubt_count - 1].until_ns >= doubt.from_ns) {
		model->doubt_count--;
		doubt.from_ns = PC_MIN(doubt.from_ns, doubts[model->doubt_count].from_ns);
	}
	if (model->doubt_count == DOUBTS_KEPT_APART) {
		doubts[1].from_ns = doubts[0].from_ns;
		memmove(doubts, doubts + 1, --model->doubt_count * sizeof(*doubts));
	}
	doubts[model->doubt_count++] = doubt;
}

struct pc_error *model_take_doubt(struct model *model, uint64_t from_ns, uint64_t until_ns)
{
	/* What has been applied since the start is doubted as a whole. */
	until_ns = PC_MAX(until_ns, PC_MAX(model->now_ns, model_doubt_until_ns(model)));
	from_ns = PC_MAX(from_ns, model->options.started_ns) + 1;
	bool recent = model_doubt_until_ns(model) &&
		model_doubt_until_ns(model) + DOUBT_MEMORY_NS > model->output.complete_ns;
	model->doubt_from_ns = recent ? PC_MIN(model->doubt_from_ns, from_ns) : from_ns;
	list_doubt(model, (struct doubt){ from_ns, PC_MAX(until_ns, from_ns) });
	model->output.doubts++;
	model->sweep_wanted = true;
	uint64_t handed_down_ns = UINT64_MAX;
	map_for_each (entry, &model->processes) {
		struct process *process = entry->pointer;
		if (!process_matters(model, process->pid))
			continue;
		if (!process_is_new(process))
			doubt_process(model, process, from_ns);
		if (process->doubt_ns && process->doubt_ns <= process->forked_ns)
			handed_down_ns = PC_MIN(handed_down_ns, process->doubt_ns);
		/* Only a process that is still there can have its names confirmed. */
		if (process->queued || (process->sampled && !process->exit_ns))
			PC_TRY(process_ask(model, process, process->queued));
	}
	if (handed_down_ns < from_ns)
		distrust_heirs(model, handed_down_ns);
	return NULL;
}

bool model_doubts_time(const struct model *model, uint64_t time_ns)
{
	for (size_t at = model->doubt_count; at-- > 0 && time_ns <= model->doubts[at].until_ns;)
		if (time_ns >= model->doubts[at].from_ns)
			return true;
	return false;
}

bool process_is_doubted(const struct model *model, const struct process *process, uint64_t time_ns)
{
	uint64_t doubt_ns = process_is_new(process) ? model->doubt_from_ns : process->doubt_ns;
	return doubt_ns && doubt_ns <= time_ns;
}

void process_start_afresh(struct model *model, struct process *process, uint64_t time_ns)
{
	uint64_t doubt_ns = 0;
	for (size_t at = model->doubt_count; at-- > 0 && time_ns <= model->doubts[at].until_ns;)
		doubt_ns = PC_MAX(model->doubts[at].from_ns, time_ns + 1);
	process->check.until_ns = 0;
	process_set_doubt(model, process, process_matters(model, process->pid) ? doubt_ns : 0);
}

static struct pc_error *keep_exit(struct model *model, const struct process *process)
{
	const struct sideband exit = { .kind = SIDEBAND_EXIT,
		.time = process->exit_ns,
		.pid = process->pid,
		.tid = process->pid };
	return process->exit_ns ? tasks_apply(model->tasks, &exit) : NULL;
}

/* Takes the name from a thread at a time, and again after each later change that the view has. A
 * leader loses its mappings with it. */
static struct pc_error *withhold_thread(
	struct model *model, struct process *process, uint32_t tid, uint64_t time_ns)
{
	struct task task;
	for (;; time_ns = task.until + 1) {
		PC_TRY_ALLOC(
			vec_push(&model->made, made_up_nameless_fork(process->pid, tid, time_ns)));
		process->changed_ns = PC_MAX(process->changed_ns, time_ns);
		tasks_find_without_kernel(model->tasks, process->pid, tid, time_ns - 1, &task);
		if (task.until == UINT64_MAX)
			return NULL;
	}
}

static struct pc_error *withhold_all(struct model *model, struct process *process, uint64_t time_ns)
{
	uint32_t pid = process->pid;
	struct task task;
	tasks_find_without_kernel(model->tasks, pid, pid, UINT64_MAX, &task);
	if (process->blank && task.from <= time_ns)
		return NULL;
	if (task.space && (!process->exit_ns || process->exit_ns > time_ns))
		process_note_lost_names(model, process);
	PC_TRY(withhold_thread(model, process, pid, time_ns));
	for (size_t at = 1; at < process->snapshot->threads.count; at++)
		PC_TRY(withhold_thread(
			model, process, process->snapshot->threads.items[at].tid, time_ns));
	PC_TRY(model_emit_made(model));
	process->knowledge = PROCESS_INCOMPLETE;
	process->blank = true;
	return keep_exit(model, process);
}

static struct pc_error *withhold_range(
	struct model *model, uint32_t pid, uint64_t start, uint64_t end, uint64_t time_ns)
{
	PC_TRY_ALLOC(
		start >= end || vec_push(&model->made, made_up_nameless(pid, start, end, time_ns)));
	return NULL;
}

/* Whether a mapping that the snapshot shows at this position was there all the time. The kernel's
 * own stay, and so does a runtime's memory for code, with the jitdump that describes it. */
static bool stays_mapped(const struct snapshot *snapshot, size_t at, const struct mapping *known)
{
	return known->object->id->kind != BINARY_FILE || object_is_jitdump(known->object) ||
		(snapshot->fixed && snapshot->fixed[at]);
}

static struct pc_error *check_mapping(
	struct model *model, struct process *process, const struct mapping *known, uint64_t time_ns)
{
	if (known->object->id->kind == BINARY_ANON && !mapping_may_be_listed(known))
		return NULL;
	const struct snapshot *snapshot = process->snapshot;
	uint64_t sure_until = known->start;
	size_t made = model->made.count;
	for (size_t at = snapshot_find_mapping(snapshot, known->start);
		at < snapshot->maps.count && snapshot->maps.items[at].mmap.start < known->end;
		at++) {
		const struct sideband *shown = &snapshot->maps.items[at];
		bool agrees;
		PC_TRY(mapping_agrees(model, known, shown, &agrees));
		if (!agrees || !stays_mapped(snapshot, at, known))
			continue;
		PC_TRY(withhold_range(model, process->pid, sure_until, shown->mmap.start, time_ns));
		sure_until = shown->mmap.start + shown->mmap.size;
	}
	PC_TRY(withhold_range(model, process->pid, sure_until, known->end, time_ns));
	if (known->executable && model->made.count > made)
		process_note_lost_names(model, process);
	return NULL;
}

/* A thread that has ended keeps the last name that it is known to have had. */
static struct pc_error *check_thread(struct model *model, struct process *process,
	const struct proc_thread *thread, uint64_t time_ns)
{
	struct task task;
	tasks_find_without_kernel(model->tasks, process->pid, thread->tid, UINT64_MAX, &task);
	if (!task.comm || strcmp(task.comm, thread->comm) == 0)
		return NULL;
	return withhold_thread(model, process, thread->tid, time_ns);
}

/* /proc adds a kernel worker's present job to its name. */
static bool is_same_name(const char *known, const char *shown)
{
	if (!text_starts_with(shown, "kworker/"))
		return strcmp(known, shown) == 0;
	return strncmp(known, shown, strcspn(shown, "-+")) == 0;
}

/* Another name means another program, as a rule. */
static bool is_same_program(const struct snapshot *snapshot, const struct task *view)
{
	return (snapshot->kernel_thread ? !view->space : snapshot_shows_program(snapshot)) &&
		(!view->comm || is_same_name(view->comm, snapshot->threads.items[0].comm));
}

/* Each exec puts the vdso at a new address. That gives away a program that has run another and
 * then itself again, though it lies where it lay. */
static bool shows_exec(const struct snapshot *snapshot, const struct mapping *known)
{
	if (known->object->id->kind != BINARY_VDSO)
		return false;
	size_t at = snapshot_find_mapping(snapshot, known->start);
	return at == snapshot->maps.count || snapshot->maps.items[at].mmap.start != known->start ||
		strcmp(snapshot->maps.items[at].mmap.path, known->object->path) != 0;
}

static bool space_shows_exec(const struct snapshot *snapshot, const struct space *space)
{
	for (const struct mapping *known = space_next(space, 0); known;
		known = space_next(space, known->end))
		if (shows_exec(snapshot, known))
			return true;
	return false;
}

static struct pc_error *check_view(struct model *model, struct process *process, uint64_t from_ns)
{
	const struct snapshot *snapshot = process->snapshot;
	struct task view;
	tasks_find_without_kernel(model->tasks, process->pid, process->pid, UINT64_MAX, &view);
	if (process_is_new(process) || process->unproved || view.from >= from_ns ||
		!is_same_program(snapshot, &view) || space_shows_exec(snapshot, view.space))
		return withhold_all(model, process, from_ns);
	for (size_t at = 1; at < snapshot->threads.count; at++)
		PC_TRY(check_thread(model, process, &snapshot->threads.items[at], from_ns));
	for (const struct mapping *known = space_next(view.space, 0); known;
		known = space_next(view.space, known->end))
		PC_TRY(check_mapping(model, process, known, from_ns));
	return model_emit_made(model);
}

struct pc_error *process_check_record(
	struct model *model, struct process *process, const struct sideband *record)
{
	const struct snapshot *snapshot = process->snapshot;
	struct task view;
	tasks_find_without_kernel(model->tasks, process->pid, process->pid, UINT64_MAX, &view);
	if (record->kind == SIDEBAND_MMAP) {
		const struct mapping *known = space_find(view.space, record->mmap.start);
		if (known && shows_exec(snapshot, known))
			return withhold_all(model, process, record->time + 1);
		if (known)
			PC_TRY(check_mapping(model, process, known, record->time + 1));
	} else if (record->tid != process->pid) {
		vec_for_each (thread, &snapshot->threads)
			if (thread->tid == record->tid)
				PC_TRY(check_thread(model, process, thread, record->time + 1));
	} else if (!is_same_program(snapshot, &view)) {
		return withhold_all(model, process, record->time + 1);
	}
	return model_emit_made(model);
}

/* A snapshot from inside the doubt confirms names up to its own time, and leaves the rest in doubt.
 * So the queue moves on even while one loss follows another. */
static struct pc_error *begin_check(struct model *model, struct process *process, uint64_t from_ns)
{
	uint64_t read_ns = process->snapshot->start_ns;
	if (from_ns <= model->restated_ns)
		PC_TRY(restate_withhold_ended(model, process));
	PC_TRY(check_view(model, process, from_ns));
	if (process->knowledge == PROCESS_UNREAD)
		process->knowledge = PROCESS_INCOMPLETE;
	process->unproved = false;
	process->has_holes = true;
	process->check =
		(struct check){ from_ns, PC_MIN(read_ns, model_doubt_until_ns(model)), read_ns };
	process_set_doubt(model, process, read_ns < model_doubt_until_ns(model) ? read_ns + 1 : 0);
	return NULL;
}

static struct pc_error *end_check(struct model *model, struct process *process)
{
	uint64_t until_ns = process->check.until_ns;
	process->check.until_ns = 0;
	PC_TRY(process_describe(model, process, until_ns));
	/* Without its exit, which may have been lost, the view would hold it for ever. */
	if (!process->snapshot->threads.count && !process->snapshot->unanswered &&
		!process->exit_ns)
		process->exit_ns = until_ns;
	return keep_exit(model, process);
}

/* No event waits for such a snapshot. It is used if it has come before the process changes again.
 */
static struct pc_error *add_lacking_names(struct model *model, struct process *process)
{
	const struct snapshot *snapshot = process->snapshot;
	if (!process_lacks_names(process) || !snapshot || snapshot->used ||
		snapshot->start_ns <= PC_MAX(model_doubt_until_ns(model), process->changed_ns))
		return NULL;
	return process_describe(model, process, model_doubt_until_ns(model));
}

/* The start of the check that a process needs before this time, or 0. One that was never read has
 * no names to rely on before the doubt either. */
static uint64_t check_needed_from_ns(
	const struct model *model, const struct process *process, uint64_t time_ns)
{
	uint64_t doubt_ns = process_is_new(process) ? model->doubt_from_ns : process->doubt_ns;
	if (!doubt_ns || doubt_ns <= time_ns)
		return doubt_ns;
	bool read_before = process->snapshot && process->snapshot->end_ns < doubt_ns;
	return process->knowledge == PROCESS_UNREAD && !read_before ? PC_MAX(time_ns, 2) - 1 : 0;
}

struct pc_error *process_settle(
	struct model *model, struct process *process, uint64_t time_ns, enum readiness *ret)
{
	const struct snapshot *snapshot = process->snapshot;
	bool lacks_mark = snapshot && snapshot->threads.count && snapshot->end_ns >= model->mark_ns;
	for (*ret = READY; !process->check.until_ns || time_ns > process->check.until_ns;) {
		uint64_t from_ns = check_needed_from_ns(model, process, time_ns);
		bool usable =
			snapshot && snapshot->start_ns >= PC_MAX(from_ns, process->changed_ns);
		if (process->check.until_ns) {
			if (lacks_mark)
				return *ret = LACKS_MARK, NULL;
			PC_TRY(end_check(model, process));
		} else if (!from_ns && process->knowledge != PROCESS_UNREAD) {
			return lacks_mark ? NULL : add_lacking_names(model, process);
		} else if (!usable) {
			return *ret = LACKS_SNAPSHOT, NULL;
		} else if (from_ns) {
			PC_TRY(process_wake(model, process));
			PC_TRY(begin_check(model, process, from_ns));
		} else if (lacks_mark) {
			return *ret = LACKS_MARK, NULL;
		} else {
			if (process_is_new(process))
				process_set_doubt(model, process, model->doubt_from_ns);
			PC_TRY(process_describe(model, process, 0));
		}
	}
	return NULL;
}
