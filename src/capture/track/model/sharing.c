/* Finds processes that share their memory, and gives each what the other maps.
 *
 * The record of a child that was cloned with CLONE_VM, as by vfork, is that of any fork, and what
 * either then maps is told under its own pid alone. In the view the other would keep what was there
 * before. So a parent and its child are kin until one of them execs or exits. When one maps over
 * code that both have, the queue waits for a snapshot of the other. If that shows the new code, and
 * no record of its own accounts for it, they share. If it shows the old code, they do not.
 */
#include "base/text.h"
#include "capture/track/model/state.h"
#include "symbols/binary.h"

static bool are_kin(const struct process *parent, const struct process *child)
{
	return parent && child->kin_pid == parent->pid && !child->exit_ns && !parent->exit_ns &&
		parent->since_ns <= child->since_ns;
}

/* A doubt may hide the exec that has parted them. */
static bool shares_with_parent(const struct model *model, const struct process *child)
{
	return child->shares_since_ns > model_doubt_until_ns(model);
}

static const struct space *space_of(const struct model *model, const struct process *process)
{
	struct task task;
	tasks_find_without_kernel(model->tasks, process->pid, process->pid, UINT64_MAX, &task);
	return task.space;
}

/* The first code of a file that a record puts something else in the place of, or NULL. */
static struct pc_error *find_displaced(struct model *model, const struct process *process,
	const struct sideband *record, const struct mapping **ret)
{
	const struct space *space = space_of(model, process);
	uint64_t end = record->mmap.start + record->mmap.size;
	for (const struct mapping *old = space_next(space, record->mmap.start);
		record->mmap.executable && old && old->start < end;
		old = space_next(space, old->end)) {
		bool agrees = true;
		if (old->executable && old->object->id->kind == BINARY_FILE)
			PC_TRY(mapping_agrees(model, old, record, &agrees));
		if (!agrees)
			return *ret = old, NULL;
	}
	return *ret = NULL, NULL;
}

/** What the queued records of a process do at one address, before the end of a reading. */
struct doings {
	bool change_it;
	bool map_what_is_shown;
};

static struct pc_error *find_doings(struct model *model, const struct process *process,
	const struct snapshot *snapshot, uint64_t address, struct doings *ret)
{
	const struct sideband *shown =
		&snapshot->maps.items[snapshot_find_mapping(snapshot, address)];
	*ret = (struct doings){ 0 };
	for (const struct event *event = event_numbered(model, process->first_record);
		event && event->time_ns <= snapshot->end_ns;
		event = event_numbered(model, event->next_record)) {
		struct sideband record;
		struct mapping mapping;
		PC_TRY(event_parse(model, event, &record));
		if (record_is_exec(&record) || record_is_birth(&record)) {
			ret->change_it = true;
			break;
		}
		if (record.kind != SIDEBAND_MMAP || address - record.mmap.start >= record.mmap.size)
			continue;
		ret->change_it = true;
		PC_TRY(tasks_identify(model->tasks, &record, &mapping));
		if (!ret->map_what_is_shown)
			PC_TRY(mapping_agrees(model, &mapping, shown, &ret->map_what_is_shown));
	}
	return NULL;
}

/** A mapping that waits to be applied. */
struct mapper {
	struct model *model;
	struct process *process;
	const struct sideband *record;
	const struct mapping *displaced; /* or NULL */
	struct kin_wait wait;
};

static struct pc_error *judge(
	const struct mapper *mapper, struct process *other, struct process *child, uint64_t address)
{
	struct model *model = mapper->model;
	const struct snapshot *snapshot = other->snapshot;
	size_t at = snapshot_find_mapping(snapshot, address);
	if (at == snapshot->maps.count || snapshot->maps.items[at].mmap.start > address)
		return NULL;
	bool shows_old;
	struct doings mappers, others;
	PC_TRY(mapping_agrees(model, mapper->displaced, &snapshot->maps.items[at], &shows_old));
	PC_TRY(find_doings(model, mapper->process, snapshot, address, &mappers));
	PC_TRY(find_doings(model, other, snapshot, address, &others));
	if (others.change_it)
		return NULL;
	/* Text that was copied onto huge pages differs from the view without any sharing. */
	const char *path = snapshot->maps.items[at].mmap.path;
	bool shows_new = !shows_old && path[0] == '/' && path[1] != '/' &&
		!text_ends_with(path, " (deleted)");
	if (shows_old && !mappers.map_what_is_shown) {
		child->kin_pid = 0;
	} else if (shows_new && mappers.map_what_is_shown) {
		child->shares_since_ns = mapper->record->time;
		other->has_shared = mapper->process->has_shared = true;
		/* A gap that is told later may have hidden a record of the other's own. */
		const struct backdating proof = { mapper->record->time, snapshot->end_ns };
		process_note_backdating(other, proof);
		process_note_backdating(mapper->process, proof);
	}
	return NULL;
}

static struct pc_error *test_pair(
	struct mapper *mapper, struct process *other, struct process *child)
{
	struct model *model = mapper->model;
	uint64_t time_ns = mapper->record->time;
	uint64_t address = PC_MAX(mapper->displaced->start, mapper->record->mmap.start);
	const struct mapping *others = space_find(space_of(model, other), address);
	if (shares_with_parent(model, child) || !others ||
		others->object != mapper->displaced->object || !process_matters(model, other->pid))
		return NULL;
	/* Before its check, a lost record of its own would look like one that it has shared. */
	if (other->doubt_ns || other->check.until_ns)
		return NULL;
	if (!other->snapshot || other->snapshot->start_ns < time_ns) {
		mapper->wait = (struct kin_wait){ true, mapper->wait.lacking ?: other };
		other->wanted_from_ns = time_ns;
		return process_ask(model, other, true);
	}
	if (other->snapshot->maps.count && other->snapshot->end_ns >= model->mark_ns) {
		mapper->wait.waits = true;
		return NULL;
	}
	return judge(mapper, other, child, address);
}

/* Children are not listed, since each fork would pay for that. */
static struct pc_error *find_kin_children(
	struct model *model, struct process *parent, struct process_vec *out)
{
	if (!parent->may_have_kin)
		return NULL;
	parent->may_have_kin = false;
	map_for_each (entry, &model->processes) {
		if (!are_kin(parent, entry->pointer))
			continue;
		parent->may_have_kin = true;
		PC_TRY_ALLOC(vec_push(out, entry->pointer));
	}
	return NULL;
}

static struct process *find_kin_parent(const struct model *model, const struct process *child)
{
	struct process *parent =
		child->kin_pid ? map_pointer(&model->processes, child->kin_pid) : NULL;
	return are_kin(parent, child) ? parent : NULL;
}

struct pc_error *sharing_test(struct model *model, struct process *process,
	const struct sideband *record, struct kin_wait *ret)
{
	struct mapper mapper = { model, process, record };
	*ret = mapper.wait;
	if ((!process->kin_pid && !process->may_have_kin) ||
		record->time <= model_doubt_until_ns(model))
		return NULL;
	PC_TRY(find_displaced(model, process, record, &mapper.displaced));
	if (!mapper.displaced)
		return NULL;
	struct process *parent = find_kin_parent(model, process);
	if (parent)
		PC_TRY(test_pair(&mapper, parent, process));
	PC_DEINIT(vec) struct process_vec children = { 0 };
	PC_TRY(find_kin_children(model, process, &children));
	vec_for_each (child, &children)
		PC_TRY(test_pair(&mapper, *child, *child));
	*ret = mapper.wait;
	return NULL;
}

struct pc_error *sharing_find(struct model *model, struct process *process, struct process_vec *out)
{
	struct process *parent = find_kin_parent(model, process);
	if (parent && shares_with_parent(model, process))
		PC_TRY_ALLOC(vec_push(out, parent));
	else
		parent = process;
	PC_DEINIT(vec) struct process_vec children = { 0 };
	PC_TRY(find_kin_children(model, parent, &children));
	vec_for_each (child, &children)
		if (*child != process && shares_with_parent(model, *child))
			PC_TRY_ALLOC(vec_push(out, *child));
	return NULL;
}

struct pc_error *sharing_copy(
	struct model *model, const struct sideband *record, struct process *other)
{
	struct sideband copy = *record;
	copy.pid = copy.tid = other->pid;
	other->changed_ns = PC_MAX(other->changed_ns, record->time);
	other->blank = false;
	PC_TRY_ALLOC(vec_push(&model->made, copy));
	PC_TRY(model_emit_made(model));
	PC_TRY(model_mark_if_repeated(model, &copy));
	return other->sampled ? process_keep_files(model, other->pid, UINT64_MAX) : NULL;
}
