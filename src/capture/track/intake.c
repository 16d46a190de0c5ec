/* Brings records from the sideband rings and from the lanes into the tracker's queue. */
#include "capture/track/state.h"
#include "sys/ring.h"

void tracker_write(struct tracker *tracker, int cpu, const void *records, size_t size)
{
	const struct tracker_options *options = &tracker->options;
	if (!options->write || !size || tracker->write_failed)
		return;
	struct pc_error *error = options->write(options->context, cpu, records, size);
	tracker->write_failed = error;
	tracker_fail(tracker, error);
}

struct pc_error *intake_push(struct tracker *tracker, struct pending pending)
{
	pending.order = tracker->next_order++;
	PC_TRY_ALLOC(vec_push(&tracker->pending, pending));
	return NULL;
}

struct pc_error *pending_parse(
	const struct tracker *tracker, const struct pending *pending, struct sideband *ret)
{
	struct perf_record record = perf_record_at(tracker->pending_bytes.bytes + pending->offset);
	return sideband_parse(&tracker->layout, &record, ret);
}

/* Files are opened ahead of their turn in the queue, for their process may not wait that long. */
static struct pc_error *greet_mapping(struct tracker *tracker, const struct pending *pending)
{
	const struct tracker_options *options = &tracker->options;
	struct sideband record;
	struct mapping mapping;
	PC_TRY(pending_parse(tracker, pending, &record));
	if (!record.mmap.executable)
		return NULL;
	uint32_t known = tasks_object_count(tracker->tasks);
	PC_TRY(tasks_identify(tracker->tasks, &record, &mapping));
	if (mapping.object->number >= known)
		tracker->new_file_ns = tracker->now_ns;
	struct task task;
	tasks_find(tracker->tasks, record.pid, record.pid, record.time, &task);
	const struct sighting where = { record.pid,
		task.parent_pid == SAMPLE_NO_ID ? tracker->last_forker : task.parent_pid,
		mapping.start, mapping.end };
	if (options->scope == TRACK_SYSTEM || options->follow)
		return keeper_hold(tracker->keeper, mapping.object, &where, tracker->now_ns);
	PC_TRY(jit_files_note(&tracker->jit, &options->roots, mapping.object, &where));
	return keeper_keep(tracker->keeper, mapping.object, &where, tracker->now_ns);
}

static struct pc_error *queue_record(struct tracker *tracker, const struct perf_record *record)
{
	struct pending pending = { .time_ns = sideband_time(&tracker->layout, record),
		.offset = (size_t)((const char *)record->bytes - tracker->pending_bytes.bytes) };
	bool names_task = record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_MMAP ||
		record->type == PERF_RECORD_COMM || record->type == PERF_RECORD_FORK ||
		record->type == PERF_RECORD_EXIT;
	if (names_task)
		pending.pid = load_u32(record->bytes + RECORD_HEADER_SIZE);
	else if (record->type != RECORD_KSYMBOL)
		return NULL;
	tracker->active = true;
	if (record->type == PERF_RECORD_FORK)
		tracker->last_forker = load_u32(record->bytes + RECORD_HEADER_SIZE + 4);
	PC_TRY(intake_push(tracker, pending));
	if (record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_MMAP)
		return greet_mapping(tracker, &pending);
	return NULL;
}

/* Queues the records in pending_bytes from start on. */
static struct pc_error *queue_from(struct tracker *tracker, size_t start)
{
	struct buf *bytes = &tracker->pending_bytes;
	PC_TRY(buf_check(bytes));
	if (tracker->error) {
		bytes->size = start;
		return NULL;
	}
	while (start < bytes->size) {
		struct perf_record record = perf_record_at(bytes->bytes + start);
		PC_TRY(queue_record(tracker, &record));
		start += record.size;
	}
	return NULL;
}

static void stamp_id(const struct sample_layout *layout, char *end, uint64_t id)
{
	if (layout->id_back)
		memcpy(end - layout->id_back, &id, sizeof(id));
	if (layout->plain_id_back)
		memcpy(end - layout->plain_id_back, &id, sizeof(id));
}

static void note_overflow(struct tracker *tracker, const struct watched_ring *watched)
{
	uint64_t none = 0;
	shared_swap_if(&tracker->losses.overflow_ns, &none, watched->last_ns);
}

struct tracker_losses tracker_take_losses(struct tracker *tracker)
{
	uint64_t overflow_ns = shared_swap(&tracker->losses.overflow_ns, 0);
	return (struct tracker_losses){ gauge_read(&tracker->losses.records), overflow_ns };
}

/* A loss is not passed on as a record, which readers would count among the lost samples. */
static void copy_record(
	struct tracker *tracker, struct watched_ring *watched, const struct perf_record *record)
{
	struct buf *bytes = &tracker->pending_bytes;
	uint64_t time_ns = sideband_time(&tracker->layout, record);
	if (record->type == PERF_RECORD_LOST) {
		gauge_add(
			&tracker->losses.records, load_u64(record->bytes + RECORD_HEADER_SIZE + 8));
		note_overflow(tracker, watched);
		if (!watched->loss_assumed)
			window_widen(&tracker->new_doubt, watched->last_ns, time_ns);
	} else {
		buf_add(bytes, record->bytes, record->size);
		if (watched->id && !bytes->failed)
			stamp_id(&tracker->layout, bytes->bytes + bytes->size, watched->id);
	}
	watched->loss_assumed = false;
	watched->last_ns = PC_MAX(watched->last_ns, time_ns);
}

struct pc_error *intake_ring(struct tracker *tracker, struct watched_ring *watched)
{
	struct ring *ring = watched->ring;
	size_t start = tracker->pending_bytes.size;
	uint64_t head = ring_head(ring), room = ring->size - (head - ring->tail);
	for (struct batch batch;;) {
		PC_TRY(ring_peek(ring, head, &batch));
		if (!batch.size)
			break;
		for (size_t at = 0; at < batch.size;) {
			struct perf_record record = perf_record_at(batch.bytes + at);
			copy_record(tracker, watched, &record);
			at += record.size;
		}
		ring_release(ring, batch.size);
	}
	/* The kernel owns up to a loss only ahead of its next record, which may never come. */
	if (room < PC_MIN(SIDEBAND_BYTES_LIMIT, ring->size / 4)) {
		window_widen(&tracker->new_doubt, watched->last_ns, clock_now_ns());
		watched->loss_assumed = true;
		note_overflow(tracker, watched);
	}
	if (start == tracker->pending_bytes.size)
		return buf_check(&tracker->pending_bytes);
	if (!tracker->options.follow)
		tracker_write(tracker, watched->cpu, tracker->pending_bytes.bytes + start,
			tracker->pending_bytes.size - start);
	return queue_from(tracker, start);
}

struct pc_error *intake_rings(struct tracker *tracker)
{
	vec_for_each (watched, &tracker->rings)
		PC_TRY(intake_ring(tracker, watched));
	return NULL;
}

struct pc_error *intake_inbox(struct tracker *tracker)
{
	const struct inbox *inbox = &tracker->taken;
	PC_TRY_ALLOC(!inbox->failed && !inbox->records.failed);
	if (inbox->doubt.until_ns)
		window_widen(&tracker->new_doubt, inbox->doubt.from_ns, inbox->doubt.until_ns);
	size_t start = tracker->pending_bytes.size;
	buf_add(&tracker->pending_bytes, inbox->records.bytes, inbox->records.size);
	PC_TRY(queue_from(tracker, start));
	vec_for_each (pid, &inbox->sampled) {
		const struct process *process = map_pointer(&tracker->processes, *pid);
		bool told = process && process->sampled && !process->exit_ns;
		if (tracker->error || (told && !tracker->options.owners))
			continue;
		PC_TRY(intake_push(tracker,
			(struct pending){ .time_ns = tracker->now_ns,
				.kind = PENDING_SAMPLED,
				.pid = *pid }));
	}
	return NULL;
}
