/* Writes to a pipe, a socket or a device, whose reader may stall. */
#include "capture/store/stream.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include "base/file.h"

enum { SIGNAL_CHECK_MS = 100, PATIENCE_MS = 2000 };

struct stream {
	int fd;
	const char *name;
	const struct capture *capture;
	bool is_socket;
	int flags_before; /* -1 if they were not changed */

	pthread_mutex_t lock;
	bool failed;
	uint64_t size;
};

struct pc_error *stream_create(
	int fd, const char *name, const struct capture *capture, struct stream **ret)
{
	struct stat status;
	int flags = fcntl(fd, F_GETFL);
	if (flags < 0 || fstat(fd, &status) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot write %s", name);
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	/* A socket's flags stay, since it may be the command's standard input too. */
	bool changed = S_ISFIFO(status.st_mode) && fcntl(fd, F_SETFL, flags | O_NONBLOCK) == 0;
	**ret = (struct stream){ .fd = fd,
		.name = name,
		.capture = capture,
		.is_socket = S_ISSOCK(status.st_mode),
		.flags_before = changed ? flags : -1,
		.lock = PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

void stream_destroy(struct stream *stream)
{
	if (stream && stream->flags_before >= 0)
		fcntl(stream->fd, F_SETFL, stream->flags_before);
	free(stream);
}

static ssize_t write_what_fits(const struct stream *stream, const struct iovec *runs, size_t count)
{
	const struct msghdr message = { .msg_iov = (struct iovec *)runs, .msg_iovlen = count };
	return stream->is_socket ? sendmsg(stream->fd, &message, MSG_DONTWAIT) :
				   writev(stream->fd, runs, (int)count);
}

/* The conductor may be waiting for this very write, so it cannot be the one to see the signal. */
static struct pc_error *await_room(const struct stream *stream)
{
	struct pollfd room = { stream->fd, POLLOUT };
	for (int waited_ms = 0; waited_ms < PATIENCE_MS;) {
		if (poll(&room, 1, SIGNAL_CHECK_MS) > 0)
			return NULL;
		waited_ms += capture_is_interrupted(stream->capture) ? SIGNAL_CHECK_MS : 0;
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
			PC_TRY(await_room(stream));
		} else if (errno != EINTR) {
			return file_write_error(errno, stream->name);
		}
	}
}

struct pc_error *stream_write(struct stream *stream, const struct iovec *runs, size_t count)
{
	pthread_mutex_lock(&stream->lock);
	struct pc_error *error = stream->failed ? NULL : write_runs(stream, runs, count);
	stream->failed |= error != NULL;
	pthread_mutex_unlock(&stream->lock);
	return error;
}

uint64_t stream_size(const struct stream *stream)
{
	return stream->size;
}
