/* The thread that writes a stream, and the rounds that it marks.
 *
 * A reader of perf's format holds back records that have a time. At a FINISHED_ROUND it releases,
 * in time order, those that are no newer than the newest that it had seen at the FINISHED_ROUND
 * before. So a round's end promises that nothing follows which is older than any record of an
 * earlier round.
 *
 * No record is newer than the clock. The writer therefore reads the clock when it ends a round, and
 * ends the next one only when every producer has passed that time: each open lane by its mark, and
 * the tracker by tracker_written_until_ns(). The latter also means that the processes which were
 * sampled in earlier rounds have been described, by records of time 0 that a reader applies at
 * once. Records themselves are never held back or sorted, and the writer never looks into them.
 *
 * A producer puts its records before it gives the mark that covers them. So a pass reads the marks
 * first, and then writes all that the queues hold. Two rounds release a record, and after those an
 * idle stream has no more.
 */
#include "capture/store/stream.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "capture/engine/wakeup.h"
#include "capture/store/stream_queue.h"
#include "capture/track/tracker.h"
#include "perfdata/format.h"

enum { PASS_EVERY_MS = 50, SIGNAL_CHECK_MS = 100, PATIENCE_MS = 2000 };
enum { LANE_QUEUE_BYTES = 512 << 10, SIDE_QUEUE_BYTES = 1 << 20, TIMELINE_QUEUE_BYTES = 256 << 10 };

/** Sideband that comes without samples ends a round only this seldom, since samples that came just
 * after it would have to wait for the whole of the next. */
#define SIDE_ROUND_NS (2 * NS_PER_S)

struct producer {
	struct stream_queue queue;
	uint64_t mark_ns __attribute__((aligned(PC_CACHE_LINE))); /* of a lane */
	uint64_t head_of_pass;					  /* the writer's own */
};

struct stream {
	int fd;
	const char *name;
	const struct capture_setup *setup;
	bool is_socket;
	int flags_before; /* -1 if they were not changed */

	/* In the order in which a pass writes them: the tracker, the lanes by CPU, the conductor.
	 */
	struct producer *producers;
	size_t producer_count;

	pthread_t thread;
	bool has_begun, running, should_end;
	int wakeup_fd;
	struct pc_error *error; /* the writer publishes it, and one producer takes it */

	/* The writer's own. */
	uint64_t size __attribute__((aligned(PC_CACHE_LINE)));
	uint64_t round_ended_ns; /* at first, when the stream began */
	bool has_round;
	unsigned rounds_owed; /* until a reader has released all that the lanes wrote */
	unsigned side_rounds_owed;
};

static struct producer *side_of(const struct stream *stream)
{
	return &stream->producers[0];
}

static struct producer *lane_of(const struct stream *stream, int cpu)
{
	return &stream->producers[1 + cpu];
}

static struct producer *timeline_of(const struct stream *stream)
{
	return &stream->producers[stream->producer_count - 1];
}

static struct pc_error *make_producers(struct stream *stream)
{
	size_t count = (size_t)(cpuset_last(&stream->setup->plan->lane_cpus) + 1) + 2;
	PC_TRY_ALLOC(stream->producers = parallel_states((unsigned)count, sizeof(struct producer)));
	stream->producer_count = count;
	for (struct producer *producer = side_of(stream); producer <= timeline_of(stream);
		producer++) {
		size_t bytes = producer == side_of(stream) ? SIDE_QUEUE_BYTES : LANE_QUEUE_BYTES;
		stream_queue_init(&producer->queue,
			producer == timeline_of(stream) ? TIMELINE_QUEUE_BYTES : bytes);
		producer->mark_ns = STREAM_NO_LANE;
	}
	return NULL;
}

struct pc_error *stream_create(
	int fd, const char *name, const struct capture_setup *setup, struct stream **ret)
{
	struct stat status;
	int flags = fcntl(fd, F_GETFL);
	if (flags < 0 || fstat(fd, &status) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot write %s", name);
	struct stream *stream = *ret = parallel_states(1, sizeof(*stream));
	PC_TRY_ALLOC(stream);
	/* A socket's flags stay, since it may be the command's standard input too. */
	bool changed = S_ISFIFO(status.st_mode) && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
	*stream = (struct stream){ .fd = fd,
		.name = name,
		.setup = setup,
		.is_socket = S_ISSOCK(status.st_mode),
		.flags_before = changed ? flags : -1,
		.wakeup_fd = -1 };
	struct pc_error *error = wakeup_open(&stream->wakeup_fd) ?: make_producers(stream);
	if (error)
		stream_destroy(PC_MOVE(*ret));
	return error;
}

void stream_destroy(struct stream *stream)
{
	if (!stream)
		return;
	pc_error_destroy(stream_finish(stream));
	if (stream->flags_before >= 0)
		fcntl(stream->fd, F_SETFL, stream->flags_before);
	for (size_t at = 0; at < stream->producer_count; at++)
		stream_queue_deinit(&stream->producers[at].queue);
	free(stream->producers);
	pc_close(&stream->wakeup_fd);
	free(stream);
}

static ssize_t write_what_fits(const struct stream *stream, const struct iovec *runs, size_t count)
{
	const struct msghdr message = { .msg_iov = (struct iovec *)runs, .msg_iovlen = count };
	return stream->is_socket ? sendmsg(stream->fd, &message, MSG_DONTWAIT) :
				   writev(stream->fd, runs, (int)count);
}

/* The conductor may be waiting for this very write, so it cannot be the one to see the signal. */
static struct pc_error *await_reader(const struct stream *stream)
{
	struct pollfd room = { stream->fd, POLLOUT };
	for (int waited_ms = 0; waited_ms < PATIENCE_MS;) {
		if (poll(&room, 1, SIGNAL_CHECK_MS) > 0)
			return NULL;
		waited_ms += capture_is_interrupted(stream->setup->capture) ? SIGNAL_CHECK_MS : 0;
	}
	return pc_error_new(PC_ERROR_LIMIT,
		PC_REMEDY("record to a file, or to a reader that keeps up"),
		"the reader of %s has stalled, so the recording is cut short", stream->name);
}

static struct pc_error *write_runs(struct stream *stream, const struct iovec *runs, size_t count)
{
	size_t done = 0; /* of runs[0] */
	for (;;) {
		for (; count && done >= runs->iov_len; runs++, count--)
			done -= runs->iov_len;
		if (!count)
			return NULL;
		const struct iovec rest = { (char *)runs->iov_base + done, runs->iov_len - done };
		ssize_t written = done ? write_what_fits(stream, &rest, 1) :
					 write_what_fits(stream, runs, count);
		if (written >= 0) {
			done += (size_t)written;
			stream->size += (size_t)written;
		} else if (errno == EAGAIN) {
			PC_TRY(await_reader(stream));
		} else if (errno != EINTR) {
			return file_write_error(errno, stream->name);
		}
	}
}

/** Every record that is older has been put in a queue. A lane that opens later has none so old. */
static uint64_t queued_until_ns(const struct stream *stream)
{
	uint64_t until_ns = tracker_written_until_ns(stream->setup->tracker);
	for (const struct producer *lane = lane_of(stream, 0); lane < timeline_of(stream); lane++) {
		uint64_t mark_ns = shared_observe(&lane->mark_ns);
		until_ns = PC_MIN(until_ns, mark_ns);
	}
	return until_ns;
}

/* The heads are read in the reverse of the order of writing. Sideband then goes out ahead of the
 * samples that were put after it, and the timeline's end behind all else. */
static struct pc_error *write_queues(struct stream *stream)
{
	for (size_t at = stream->producer_count; at--;)
		stream->producers[at].head_of_pass =
			stream_queue_head(&stream->producers[at].queue);
	for (struct producer *producer = side_of(stream); producer <= timeline_of(stream);
		producer++) {
		struct iovec runs[2];
		if (producer->head_of_pass == producer->queue.tail)
			continue;
		stream_queue_peek(&producer->queue, producer->head_of_pass, runs);
		PC_TRY(write_runs(stream, runs, 2));
		stream_queue_release(&producer->queue, producer->head_of_pass);
		if (producer == side_of(stream))
			stream->side_rounds_owed = 2;
		else if (producer != timeline_of(stream))
			stream->rounds_owed = 2;
	}
	return NULL;
}

static struct pc_error *write_pass(struct stream *stream)
{
	uint64_t until_ns = queued_until_ns(stream);
	PC_TRY(write_queues(stream));

	uint64_t now_ns = clock_now_ns();
	bool is_owed = stream->rounds_owed ||
		(stream->side_rounds_owed && now_ns - stream->round_ended_ns >= SIDE_ROUND_NS);
	if (!is_owed || (stream->has_round && until_ns <= stream->round_ended_ns))
		return NULL;
	stream->has_round = true;
	stream->round_ended_ns = now_ns;
	stream->rounds_owed -= stream->rounds_owed > 0;
	stream->side_rounds_owed -= stream->side_rounds_owed > 0;
	struct perf_event_header round = { .type = RECORD_FINISHED_ROUND, .size = sizeof(round) };
	return write_runs(stream, &(struct iovec){ &round, sizeof(round) }, 1);
}

static struct pc_error *write_until_end(struct stream *stream)
{
	struct pollfd wakeup = { stream->wakeup_fd, POLLIN };
	for (;;) {
		if (poll(&wakeup, 1, PASS_EVERY_MS) > 0)
			wakeup_clear(stream->wakeup_fd);
		if (shared_observe(&stream->should_end))
			return write_queues(stream);
		PC_TRY(write_pass(stream));
	}
}

static void abandon_queues(struct stream *stream)
{
	for (size_t at = 0; at < stream->producer_count; at++)
		stream_queue_abandon(&stream->producers[at].queue);
}

static void *run_writer(void *context)
{
	struct stream *stream = context;
	shared_publish(&stream->error, write_until_end(stream));
	abandon_queues(stream);
	return NULL;
}

struct pc_error *stream_write_header(struct stream *stream, const void *header, size_t size)
{
	return write_runs(stream, &(struct iovec){ (void *)header, size }, 1);
}

/* A reader takes a recording without a timeline for perf's, and cannot know that it was cut short.
 * So the timeline's start does not queue behind the first samples. */
static struct pc_error *start_writer(struct stream *stream, const struct iovec *timeline_start)
{
	stream->has_begun = true;
	stream->round_ended_ns = clock_now_ns();
	struct pc_error *error = write_runs(stream, timeline_start, 1) ?:
		thread_start("percore/stream", run_writer, stream, &stream->thread);
	stream->running = !error;
	if (error)
		abandon_queues(stream);
	return error;
}

static struct pc_error *take_error(struct stream *stream)
{
	return PC_UNLIKELY(shared_observe(&stream->error)) ? shared_swap(&stream->error, NULL) :
							     NULL;
}

struct pc_error *stream_finish(struct stream *stream)
{
	if (stream->running) {
		shared_publish(&stream->should_end, true);
		wakeup_send(stream->wakeup_fd);
		pthread_join(stream->thread, NULL);
		stream->running = false;
	}
	return take_error(stream);
}

uint64_t stream_size(const struct stream *stream)
{
	return stream->size;
}

struct pc_error *stream_write_timeline(struct stream *stream, const void *records, size_t size)
{
	const struct iovec run = { (void *)records, size };
	if (!stream->has_begun)
		return start_writer(stream, &run);
	PC_TRY(stream_queue_put(&timeline_of(stream)->queue, &run, 1, stream->wakeup_fd));
	return take_error(stream);
}

struct pc_error *stream_write_lane(
	struct stream *stream, int cpu, const struct iovec *runs, size_t count)
{
	PC_TRY(stream_queue_put(&lane_of(stream, cpu)->queue, runs, count, stream->wakeup_fd));
	return take_error(stream);
}

struct pc_error *stream_mark_lane(struct stream *stream, int cpu, uint64_t time_ns)
{
	shared_publish(&lane_of(stream, cpu)->mark_ns, time_ns);
	return time_ns == STREAM_NO_LANE ? NULL : take_error(stream);
}

/* The stream's error is left to a lane, which ends the capture at once. */
struct pc_error *stream_write_side(struct stream *stream, const void *records, size_t size)
{
	const struct iovec run = { (void *)records, size };
	return stream_queue_put(&side_of(stream)->queue, &run, 1, stream->wakeup_fd);
}
