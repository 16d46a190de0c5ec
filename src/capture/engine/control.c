/* Reads commands from a FIFO or a descriptor, and acknowledges them. */
#include "capture/engine/control.h"

#include <limits.h>
#include <poll.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/text.h"

static struct pc_error *open_fifo(const char *path, int *ret_fd)
{
	struct stat status;
	if (stat(path, &status) == 0 && !S_ISFIFO(status.st_mode))
		return pc_error_new(
			PC_ERROR_USAGE, PC_REMEDY("make it with mkfifo"), "%s is not a FIFO", path);
	/* Holding both ends means that the other side may come and go. */
	*ret_fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (*ret_fd < 0)
		return pc_error_os(errno, errno == ENOENT ? "make it with mkfifo" : PC_NO_REMEDY,
			"cannot open %s", path);
	return NULL;
}

static struct pc_error *copy_descriptor(const char *number, int *ret_fd)
{
	uint64_t fd;
	PC_TRY(parse_u64(number, 0, INT_MAX, &fd));
	*ret_fd = fcntl((int)fd, F_DUPFD_CLOEXEC, 0);
	return *ret_fd < 0 ? pc_error_os(errno, PC_NO_REMEDY, "cannot use descriptor %s", number) :
			     NULL;
}

struct pc_error *control_init(struct control *control, const char *channel)
{
	*control = CONTROL_CLOSED;
	bool fifo = text_starts_with(channel, "fifo:");
	if (!fifo && !text_starts_with(channel, "fd:"))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("use fifo:CTL[,ACK] or fd:CTL[,ACK]"),
			"'%s' is no control channel", channel);
	PC_AUTO_FREE char *names = strdup(strchr(channel, ':') + 1);
	PC_TRY_ALLOC(names);
	char *ack = strchr(names, ',');
	if (ack)
		*ack++ = '\0';
	__auto_type open_end = fifo ? open_fifo : copy_descriptor;
	PC_TRY(open_end(names, &control->fd));
	return ack && *ack ? open_end(ack, &control->ack_fd) : NULL;
}

void control_deinit(struct control *control)
{
	pc_close(&control->fd);
	pc_close(&control->ack_fd);
}

static bool is_ready(int fd, short events)
{
	struct pollfd one = { .fd = fd, .events = events };
	return fd >= 0 && poll(&one, 1, 0) > 0;
}

static enum control_word word_of(const char *line)
{
	static const char *const words[] = { [CONTROL_ENABLE] = "enable",
		[CONTROL_DISABLE] = "disable",
		[CONTROL_SNAPSHOT] = "snapshot",
		[CONTROL_PING] = "ping",
		[CONTROL_STOP] = "stop" };
	for (enum control_word word = CONTROL_ENABLE; word < CONTROL_UNKNOWN; word++)
		if (strcmp(line, words[word]) == 0)
			return word;
	return CONTROL_UNKNOWN;
}

enum control_word control_next(struct control *control)
{
	/* The bound keeps an endless line from holding up the caller. */
	for (size_t turn = 0; turn < PIPE_BUF && is_ready(control->fd, POLLIN); turn++) {
		char byte = '\0';
		ssize_t size = read(control->fd, &byte, 1);
		if (size < 0 && errno == EAGAIN)
			break;
		if (size <= 0)
			pc_close(&control->fd);
		if (byte && byte != '\n') {
			if (control->length < sizeof(control->line) - 1)
				control->line[control->length++] = byte;
		} else if (control->length) {
			control->line[control->length] = '\0';
			control->length = 0;
			return word_of(control->line);
		}
	}
	return CONTROL_NONE;
}

void control_acknowledge(const struct control *control)
{
	/* perf sends the terminator too, and some clients read exactly five bytes. */
	static const char ack[] = "ack\n";
	if (is_ready(control->ack_fd, POLLOUT))
		pc_error_destroy(file_write_all(control->ack_fd, ack, sizeof(ack), "the ack"));
}
