/* Writes the live view out again as records, for a piece of a recording that must stand alone. */
#include <sys/mman.h>

#include "capture/track/model/state.h"
#include "symbols/binary.h"
#include "symbols/jit/life.h"

void restate_log(struct model *model, uint64_t time_ns, const void *record, size_t size)
{
	if (!model->options.restatable)
		return;
	buf_u64(&model->log, time_ns);
	buf_add(&model->log, record, size);
}

static size_t logged_size(const char *entry)
{
	return sizeof(uint64_t) + perf_record_at(entry + sizeof(uint64_t)).size;
}

void restate_trim(struct model *model, uint64_t horizon_ns)
{
	struct buf *log = &model->log;
	size_t kept = 0;
	for (size_t at = 0, size; !log->failed && at < log->size; at += size) {
		size = logged_size(log->bytes + at);
		if (load_u64(log->bytes + at) <= horizon_ns)
			continue;
		memmove(log->bytes + kept, log->bytes + at, size);
		kept += size;
	}
	log->size = kept;
}

static struct sideband record_of(const struct mapping *mapping, uint32_t pid)
{
	const struct binary_id *id = mapping->object->id;
	uint64_t size = mapping->end - mapping->start;
	if (id->kind == BINARY_KSYMBOL)
		return (struct sideband){ .kind = SIDEBAND_KSYMBOL,
			.ksymbol = { .start = mapping->start,
				.size = (uint32_t)size,
				.type = KSYMBOL_TYPE_BPF,
				.name = id->path } };
	struct sideband record = { .kind = SIDEBAND_MMAP,
		.cpumode = pid == SAMPLE_NO_ID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.pid = pid,
		.tid = pid == SAMPLE_NO_ID ? 0 : pid,
		.mmap = { .start = mapping->start,
			.size = size,
			.pgoff = id->kind == BINARY_FILE ? mapping->pgoff : 0,
			.path = id->path,
			.major = id->major,
			.minor = id->minor,
			.inode = id->inode,
			.generation = id->generation,
			.prot = PROT_READ | (mapping->executable ? PROT_EXEC : PROT_WRITE),
			.flags = mapping->shared ? MAP_SHARED : MAP_PRIVATE,
			.executable = mapping->executable,
			.build_id_size = (uint8_t)id->build_id.size } };
	memcpy(record.mmap.build_id, id->build_id.bytes, sizeof(record.mmap.build_id));
	if (id->kind == BINARY_KERNEL)
		record.mmap.pgoff = id->load_address;
	return record;
}

struct restating {
	const struct model *model;
	struct buf *out;
	struct map begun; /* processes */
};

static void put(struct restating *restating, struct sideband record)
{
	synth_sideband(restating->out, &restating->model->options.source, &record);
}

/** life may be NULL. */
static void put_space(struct restating *restating, const struct space *space, uint32_t pid,
	const struct object *life)
{
	for (const struct mapping *mapping = space_next(space, 0); mapping;
		mapping = space_next(space, mapping->end))
		if (!object_is_jitdump(mapping->object) ||
			!life_inherits_dump(life, mapping->object))
			put(restating, record_of(mapping, pid));
}

/** The life that this one was forked from, unless its pid has gone to another; else NULL. */
static const struct object *restatable_parent(
	const struct restating *restating, const struct object *life)
{
	const struct object *parent = life ? life->forked_from : NULL;
	if (!parent)
		return NULL;
	struct task now;
	tasks_find_without_kernel(restating->model->tasks, parent->id->pid, parent->id->pid,
		restating->model->restated_ns, &now);
	const struct jit_life *its = parent->id->life;
	bool is_free = !now.jit && !now.space && !its->ended_ns && !its->succeeded_ns;
	return now.jit == parent || is_free ? parent : NULL;
}

/* The fork tells which of the code that was listed under the pid is this life's, and whose it
 * inherits. So its ancestors are described before it, even those that have exited. */
static struct pc_error *put_process(
	struct restating *restating, uint32_t pid, const struct object *life)
{
	bool first;
	PC_TRY_ALLOC(map_insert(&restating->begun, pid, &first));
	if (!first)
		return NULL;
	const struct object *parent = restatable_parent(restating, life);
	if (parent)
		PC_TRY(put_process(restating, parent->id->pid, parent));
	struct task task;
	tasks_find_without_kernel(
		restating->model->tasks, pid, pid, restating->model->restated_ns, &task);
	struct sideband fork = made_up_fork(pid, pid, parent ? parent->id->pid : SAMPLE_NO_ID, 0);
	if (!task.comm)
		fork.task.parent_tid = SAMPLE_NO_ID;
	if (life)
		fork.task.time = life->id->life->born_ns ?: JIT_BORN_UNSEEN;
	put(restating, fork);
	put_space(restating, task.space, pid, life);
	return NULL;
}

static struct pc_error *put_thread(
	void *context, uint32_t pid, uint32_t tid, const struct task *task)
{
	struct restating *restating = context;
	if (restating->model->options.follow && !task->followed)
		return NULL;
	PC_TRY(put_process(restating, pid, task->jit));
	if (!task->comm)
		return NULL;
	put(restating, made_up_comm(pid, tid, task->comm, 0));
	struct process *process = map_pointer(&restating->model->processes, pid);
	if (process && tid != pid)
		PC_TRY_ALLOC(vec_push(&process->restated_tids, tid));
	return NULL;
}

/* A thread that was born in a gap took its name from one that is now in doubt. In the recording it
 * loses the name with its parent, but a restatement has given it one of its own. The check sees to
 * the threads that live, and the view has no more use for the others. */
struct pc_error *restate_withhold_ended(struct model *model, struct process *process)
{
	if (!process->restated_tids.count)
		return NULL;
	PC_DEINIT(map) struct map living = { 0 };
	vec_for_each (thread, &process->snapshot->threads)
		PC_TRY_ALLOC(map_insert(&living, thread->tid, NULL));
	vec_for_each (tid, &process->restated_tids) {
		struct sideband fork =
			made_up_nameless_fork(process->pid, *tid, model->restated_ns);
		if (!map_find(&living, *tid))
			synth_sideband(&model->output.records, &model->options.source, &fork);
	}
	return NULL;
}

static void put_later_records(const struct buf *log, uint64_t since_ns, struct buf *out)
{
	for (size_t at = 0, size; at < log->size; at += size) {
		size = logged_size(log->bytes + at);
		if (load_u64(log->bytes + at) > since_ns)
			buf_add(out, log->bytes + at + sizeof(uint64_t), size - sizeof(uint64_t));
	}
}

struct pc_error *model_restate(struct model *model, uint64_t since_ns, struct buf *out)
{
	PC_TRY(buf_check(&model->log));
	since_ns = PC_MIN(since_ns, PC_MAX(model->output.complete_ns, 1) - 1);
	model->restated_ns = since_ns;
	map_for_each (entry, &model->processes)
		vec_deinit(&((struct process *)entry->pointer)->restated_tids);
	struct restating restating = { .model = model, .out = out };
	struct task idle;
	tasks_find(model->tasks, 0, 0, since_ns, &idle);
	put_space(&restating, idle.kernel, SAMPLE_NO_ID, NULL);
	struct pc_error *error = tasks_visit(model->tasks, since_ns, put_thread, &restating);
	map_deinit(&restating.begun);
	map_for_each (entry, &model->processes) {
		const struct process *process = entry->pointer;
		buf_add(out, process->dormant.bytes, process->dormant.size);
	}
	put_later_records(&model->log, since_ns, out);
	return error ?: buf_check(out);
}
