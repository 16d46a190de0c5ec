/* Writes the live view out again as records, for a piece of a recording that must stand alone. */
#include <sys/mman.h>

#include "capture/track/state.h"

void restate_trim(struct tracker *tracker, uint64_t horizon_ns)
{
	struct buf *log = &tracker->log;
	size_t old = 0;
	while (old < log->size) {
		struct perf_record record = perf_record_at(log->bytes + old);
		if (sideband_time(&tracker->layout, &record) > horizon_ns)
			break;
		old += record.size;
	}
	if (old) {
		log->size -= old;
		memmove(log->bytes, log->bytes + old, log->size);
	}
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
			.path = id->kind == BINARY_JIT ? "//anon" : id->path,
			.major = id->major,
			.minor = id->minor,
			.inode = id->inode,
			.generation = id->generation,
			.prot = PROT_READ | (mapping->executable ? PROT_EXEC : PROT_WRITE),
			.flags = MAP_PRIVATE,
			.executable = mapping->executable,
			.build_id_size = (uint8_t)id->build_id.size } };
	memcpy(record.mmap.build_id, id->build_id.bytes, sizeof(record.mmap.build_id));
	if (id->kind == BINARY_KERNEL)
		record.mmap.pgoff = id->load_address;
	return record;
}

struct restating {
	const struct tracker *tracker;
	struct buf *out;
	struct map begun; /* processes */
};

static void put(struct restating *restating, struct sideband record)
{
	synth_sideband(restating->out, &restating->tracker->source, &record);
}

static void put_space(struct restating *restating, const struct space *space, uint32_t pid)
{
	for (const struct mapping *mapping = space_next(space, 0); mapping;
		mapping = space_next(space, mapping->end))
		put(restating, record_of(mapping, pid));
}

static struct pc_error *put_thread(
	void *context, uint32_t pid, uint32_t tid, const struct task *task)
{
	struct restating *restating = context;
	if (restating->tracker->options.follow && !task->followed)
		return NULL;
	bool first;
	PC_TRY_ALLOC(map_insert(&restating->begun, pid, &first));
	if (first) {
		put(restating, made_up_fork(pid, pid, SAMPLE_NO_ID, 0));
		put_space(restating, task->space, pid);
	}
	if (task->comm)
		put(restating, made_up_comm(pid, tid, task->comm, 0));
	return NULL;
}

static void put_later_records(const struct tracker *tracker, uint64_t since_ns, struct buf *out)
{
	for (size_t at = 0; at < tracker->log.size;) {
		struct perf_record record = perf_record_at(tracker->log.bytes + at);
		if (sideband_time(&tracker->layout, &record) > since_ns)
			buf_add(out, record.bytes, record.size);
		at += record.size;
	}
	/* When following, those in the queue have not been written yet. */
	vec_for_each (pending, &tracker->pending) {
		if (pending->kind != PENDING_RECORD || tracker->options.follow)
			continue;
		struct perf_record record =
			perf_record_at(tracker->pending_bytes.bytes + pending->offset);
		buf_add(out, record.bytes, record.size);
	}
}

static struct pc_error *restate(struct tracker *tracker, uint64_t since_ns, struct buf *out)
{
	if (tracker->started && !tracker->finished)
		tracker_pass(tracker, false);
	if (tracker->error)
		return pc_error_new(tracker->error->code, tracker->error->remedy, "%s",
			tracker->error->message);
	struct restating restating = { .tracker = tracker, .out = out };
	struct task idle;
	tasks_find(tracker->tasks, 0, 0, since_ns, &idle);
	put_space(&restating, idle.kernel, SAMPLE_NO_ID);
	struct pc_error *error = tasks_visit(tracker->tasks, since_ns, put_thread, &restating);
	map_deinit(&restating.begun);
	put_later_records(tracker, since_ns, out);
	return error ? error : buf_check(out);
}

struct pc_error *tracker_restate(struct tracker *tracker, uint64_t since_ns, struct buf *out,
	struct pc_error *(*seam)(void *context), void *context)
{
	pthread_mutex_lock(&tracker->pass_lock);
	struct pc_error *error = restate(tracker, since_ns, out);
	if (!error && seam)
		error = seam(context);
	pthread_mutex_unlock(&tracker->pass_lock);
	return error;
}
