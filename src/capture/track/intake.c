/* Brings records from the sideband rings and from the lanes into time order.
 *
 * The kernel does not say which rings have records short of their watermark, so a drain compares
 * the head of each with its tail. Those pairs lie in one array, which is all that an idle CPU
 * costs. The tracker reads the clock before a drain. All older records have then been seen, so that
 * time is a mark for all the rings together.
 */
#include "capture/track/intake.h"

#include <sys/epoll.h>

#include "base/clock.h"
#include "perfdata/order/merger.h"
#include "perfdata/record_iter.h"

struct source {
	struct ring *ring;
	struct lane_link *link; /* NULL for one of the kernel's rings, which the rest is for */
	int cpu, fd;
	uint64_t id;
	uint64_t last_ns;  /* of the last record */
	bool loss_assumed; /* it was found full, and the kernel has yet to say so */
	struct source *added_before;
};

struct source_position {
	const __u64 *head;
	uint64_t tail;
};

struct intake {
	struct intake_options options;
	struct source *last_added; /* shared: a stack of those that are not in the arrays yet */
	VEC(struct source *) sources;
	VEC(struct source_position) positions; /* of the same sources */
	struct time_merger *merger;
	uint64_t arrivals;
	struct buf records; /* of one ring */
	struct intake_news news;
	struct tracker_losses losses; /* shared */
};

struct pc_error *intake_create(const struct intake_options *options, struct intake **ret)
{
	struct intake *intake = *ret = calloc(1, sizeof(*intake));
	PC_TRY_ALLOC(intake);
	intake->options = *options;
	return time_merger_create(1, &intake->merger);
}

static void source_destroy(struct source *source)
{
	lane_link_destroy(source->link);
	free(source);
}

void intake_destroy(struct intake *intake)
{
	if (!intake)
		return;
	for (struct source *source = intake->last_added, *next; source; source = next) {
		next = source->added_before;
		source_destroy(source);
	}
	vec_for_each (source, &intake->sources)
		source_destroy(*source);
	vec_deinit(&intake->sources);
	vec_deinit(&intake->positions);
	time_merger_destroy(intake->merger);
	buf_deinit(&intake->records);
	free(intake);
}

static void push_added(struct intake *intake, struct source *source)
{
	source->added_before = shared_observe(&intake->last_added);
	while (!shared_swap_if(&intake->last_added, &source->added_before, source))
		;
}

static struct pc_error *add_source(struct intake *intake, struct source value)
{
	struct source *source = malloc(sizeof(*source));
	PC_TRY_ALLOC(source);
	*source = value;
	push_added(intake, source);
	return NULL;
}

/* Edge-triggered, since a ring hangs up for good once its task has gone. */
struct pc_error *intake_add_ring(
	struct intake *intake, int cpu, struct ring *ring, int fd, uint64_t id)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET, .data.fd = fd };
	if (fd >= 0 && epoll_ctl(intake->options.epoll_fd, EPOLL_CTL_ADD, fd, &wanted) < 0)
		return pc_error_os(errno, PC_REMEDY("raise fs.epoll.max_user_watches"),
			"cannot watch the ring of CPU %d", cpu);
	return add_source(intake, (struct source){ ring, NULL, cpu, fd, id, clock_now_ns() });
}

struct pc_error *intake_add_link(struct intake *intake, struct lane_link *link)
{
	return add_source(intake, (struct source){ &link->ring, link, .cpu = -1 });
}

static struct pc_error *adopt_added(struct intake *intake)
{
	if (PC_LIKELY(!shared_observe(&intake->last_added)))
		return NULL;
	bool fits = true;
	for (struct source *source = shared_swap(&intake->last_added, NULL), *next; source;
		source = next) {
		next = source->added_before;
		fits = fits && vec_reserve(&intake->sources, 1) &&
			vec_reserve(&intake->positions, 1);
		if (!fits) {
			push_added(intake, source);
			continue;
		}
		intake->sources.items[intake->sources.count++] = source;
		intake->positions.items[intake->positions.count++] =
			(struct source_position){ &source->ring->page->data_head,
				source->ring->tail };
	}
	PC_TRY_ALLOC(fits);
	return NULL;
}

static void remove_source(struct intake *intake, size_t at)
{
	source_destroy(intake->sources.items[at]);
	intake->sources.items[at] = intake->sources.items[--intake->sources.count];
	intake->positions.items[at] = intake->positions.items[--intake->positions.count];
}

static bool is_for_model(uint32_t type)
{
	return type == PERF_RECORD_MMAP2 || type == PERF_RECORD_MMAP || type == PERF_RECORD_COMM ||
		type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT || type == RECORD_KSYMBOL;
}

static struct pc_error *take_record(struct intake *intake, const struct perf_record *record)
{
	struct placed_record placed = { *record, .position = intake->arrivals++ };
	if (!intake->options.model)
		return NULL;
	if (record->type == MESSAGE_SAMPLED) {
		placed.time = load_u64(record->bytes + offsetof(struct sampled_message, time_ns));
	} else if (is_for_model(record->type)) {
		placed.time = sideband_time(&intake->options.layout, record);
		intake->news.records = true;
		PC_TRY(model_preview(intake->options.model, record));
	} else if (record->type == RECORD_CGROUP && intake->options.take_cgroup) {
		return intake->options.take_cgroup(intake->options.context, record);
	} else {
		return NULL;
	}
	return time_merger_push(intake->merger, 0, &placed);
}

static void note_overflow(struct intake *intake, const struct source *source, bool is_news)
{
	uint64_t none = 0, *loss_ns = &intake->news.loss_ns;
	shared_swap_if(&intake->losses.overflow_ns, &none, source->last_ns);
	if (is_news)
		*loss_ns = *loss_ns ? PC_MIN(*loss_ns, source->last_ns) : source->last_ns;
}

struct tracker_losses intake_take_losses(struct intake *intake)
{
	uint64_t overflow_ns = shared_swap(&intake->losses.overflow_ns, 0);
	return (struct tracker_losses){ gauge_read(&intake->losses.records), overflow_ns };
}

static void stamp_id(const struct sample_layout *layout, char *end, uint64_t id)
{
	if (layout->id_back)
		memcpy(end - layout->id_back, &id, sizeof(id));
	if (layout->plain_id_back)
		memcpy(end - layout->plain_id_back, &id, sizeof(id));
}

/* A loss is not passed on as a record, which readers would count among the lost samples. */
static void copy_record(
	struct intake *intake, struct source *source, const struct perf_record *record)
{
	struct buf *copies = &intake->records;
	if (record->type == PERF_RECORD_LOST) {
		gauge_add(
			&intake->losses.records, load_u64(record->bytes + RECORD_HEADER_SIZE + 8));
		note_overflow(intake, source, !source->loss_assumed);
	} else {
		buf_add(copies, record->bytes, record->size);
		if (source->id && !copies->failed)
			stamp_id(&intake->options.layout, copies->bytes + copies->size, source->id);
	}
	source->loss_assumed = false;
	source->last_ns = PC_MAX(source->last_ns, sideband_time(&intake->options.layout, record));
}

/* Leaves out the lane's own messages. */
static void write_set_aside(const struct intake *intake, const struct buf *copies)
{
	const struct intake_options *options = &intake->options;
	const uint8_t *start = (const uint8_t *)copies->bytes, *end = start + copies->size;
	record_for_each (record, copies->bytes, copies->size) {
		if (record->type != MESSAGE_SAMPLED)
			continue;
		options->write(options->context, -1, start, (size_t)(record->bytes - start));
		start = record->bytes + record->size;
	}
	options->write(options->context, -1, start, (size_t)(end - start));
}

static struct pc_error *drain_source(struct intake *intake, size_t at)
{
	struct source *source = intake->sources.items[at];
	struct ring *ring = source->ring;
	struct buf *copies = &intake->records;
	uint64_t head = ring_head(ring), old_tail = ring->tail;
	copies->size = 0;
	while (ring->tail != head) {
		struct batch batch;
		PC_TRY(ring_peek(ring, head, &batch));
		if (source->link)
			buf_add(copies, batch.bytes, batch.size);
		else
			record_for_each (record, batch.bytes, batch.size)
				copy_record(intake, source, record);
		ring_skip(ring, batch.size);
	}
	ring_release(ring, 0);
	intake->positions.items[at].tail = head;
	intake->news.messages |= source->link != NULL;

	/* The kernel owns up to a loss only ahead of its next record, which may never come. The
	 * ring may also have filled while we read it. */
	uint64_t slack = PC_MIN(SIDEBAND_BYTES_LIMIT, ring->size / 4), newest = ring_head(ring);
	if (!source->link && newest - old_tail + slack > ring->size) {
		note_overflow(intake, source, true);
		source->loss_assumed = newest == head;
	}
	PC_TRY(buf_check(copies));
	/* Records without their build ids are better than none. */
	struct pc_error *error = intake->options.mapping_ids ?
		mapping_ids_fill(intake->options.mapping_ids, copies->bytes, copies->size) :
		NULL;
	if (source->link && source->link->options.tracker_writes && copies->size)
		write_set_aside(intake, copies);
	else if (!source->link && intake->options.write)
		intake->options.write(
			intake->options.context, source->cpu, copies->bytes, copies->size);
	PC_TRY(error);
	record_for_each (record, copies->bytes, copies->size)
		PC_TRY(take_record(intake, record));
	return NULL;
}

static bool has_records(const struct source_position *position)
{
	return gauge_read(position->head) != position->tail;
}

struct pc_error *intake_drain(struct intake *intake, struct intake_news *ret)
{
	PC_TRY(adopt_added(intake));
	const struct source_position *first = intake->positions.items;
	const struct source_position *end = first ? first + intake->positions.count : NULL;
	for (const struct source_position *position = first; position != end; position++)
		if (PC_UNLIKELY(has_records(position)))
			PC_TRY(drain_source(intake, (size_t)(position - first)));
	*ret = intake->news;
	intake->news = (struct intake_news){ 0 };
	return NULL;
}

struct pc_error *intake_remove_ring(struct intake *intake, int cpu, bool drain)
{
	struct pc_error *error = adopt_added(intake);
	for (size_t at = intake->sources.count; at-- > 0;) {
		const struct source *source = intake->sources.items[at];
		if (source->cpu != cpu)
			continue;
		if (drain)
			error = pc_error_first(error, drain_source(intake, at));
		epoll_ctl(intake->options.epoll_fd, EPOLL_CTL_DEL, source->fd, NULL);
		remove_source(intake, at);
	}
	return error;
}

struct pc_error *intake_oldest_needed(struct intake *intake, uint64_t now_ns, uint64_t *ret_ns)
{
	PC_TRY(adopt_added(intake));
	*ret_ns = now_ns;
	for (size_t at = intake->sources.count; at-- > 0;) {
		const struct lane_link *link = intake->sources.items[at]->link;
		uint64_t oldest_ns = link ? shared_observe(&link->oldest_ns) : UINT64_MAX;
		*ret_ns = PC_MIN(*ret_ns, oldest_ns);
		if (link && shared_observe(&link->has_left) &&
			!has_records(&intake->positions.items[at]))
			remove_source(intake, at);
	}
	return NULL;
}

struct pc_error *intake_release(struct intake *intake, uint64_t mark_ns)
{
	struct model *model = intake->options.model;
	time_merger_mark(intake->merger, 0, mark_ns);
	for (;;) {
		const struct placed_record *placed;
		PC_TRY(time_merger_next(intake->merger, &placed));
		if (!placed)
			return NULL;
		const uint8_t *pid = placed->record.bytes + offsetof(struct sampled_message, pid);
		PC_TRY(placed->record.type == MESSAGE_SAMPLED ?
				model_take_sampled(model, (uint32_t)load_u64(pid), placed->time) :
				model_take_record(model, &placed->record, placed->time));
	}
}

void intake_bypass_model(struct intake *intake)
{
	intake->options.model = NULL;
}

size_t intake_source_count(const struct intake *intake)
{
	return intake->sources.count;
}
