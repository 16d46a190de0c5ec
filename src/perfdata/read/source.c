/* Opens a recording's input, tells what else a file is, and spools streams. */
#include "perfdata/read/source.h"

#include <ctype.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/signalfd.h>

#include "base/file.h"

#define SPOOL_BLOCK_SIZE ((size_t)1 << 18)

struct signature {
	const char *bytes;
	size_t size;
	const char *what, *remedy;
};

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1

static const struct signature signatures[] = {
	{ SIGNATURE("2ELIFREP"), "a recording of the other byte order",
		"read it on a machine of the kind that made it" },
	{ SIGNATURE("PERFFILE"), "a recording in the format that perf left in 2012", NULL },
	{ SIGNATURE("ELIFFREP"), "a recording in the format that perf left in 2012", NULL },
	{ SIGNATURE("\x1f\x8b"), "compressed with gzip", "unpack it: zcat FILE > perf.data" },
	{ SIGNATURE("\x28\xb5\x2f\xfd"), "compressed with zstd",
		"unpack it: zstdcat FILE > perf.data" },
	{ SIGNATURE("\3757zXZ"), "compressed with xz", "unpack it: xzcat FILE > perf.data" },
	{ SIGNATURE("BZh"), "compressed with bzip2", "unpack it: bzcat FILE > perf.data" },
	{ SIGNATURE("PK\3\4"), "a zip archive", "unpack it first" },
	{ SIGNATURE("\177ELF"), "a program, library or core dump (ELF), not a recording",
		"to profile a program: percore record -- PROGRAM" },
	{ SIGNATURE("DTiJ"), "a jitdump file, not a recording", NULL },
	{ SIGNATURE("\x17\x08\x44tracing"), "a trace of trace-cmd, not a recording", NULL },
	{ SIGNATURE("FLR\0"), "a Java flight recording, not a perf.data", NULL },
};

static bool looks_like_text(const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size; at++)
		if (bytes[at] < ' ' && !isspace(bytes[at]))
			return false;
	return true;
}

struct pc_error *source_identify(const void *start, size_t size, const char *name)
{
	const uint64_t magic = PERF_MAGIC;
	if (!size)
		return pc_error_new(PC_ERROR_CORRUPT,
			PC_REMEDY("check that the recorder succeeded"), "%s is empty", name);
	if (memcmp(start, &magic, PC_MIN(size, sizeof(magic))) == 0)
		return size >= sizeof(struct pipe_header) ?
			NULL :
			pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY,
				"%s is cut short within its header", name);

	for (const struct signature *known = signatures; known < signatures + PC_COUNT(signatures);
		known++)
		if (size >= known->size && memcmp(start, known->bytes, known->size) == 0)
			return pc_error_new(
				PC_ERROR_UNSUPPORTED, known->remedy, "%s is %s", name, known->what);
	return pc_error_new(PC_ERROR_CORRUPT, PC_REMEDY("name a perf.data file or folder with -i"),
		"%s is %snot a recording", name, looks_like_text(start, size) ? "text, " : "");
}

struct pc_error *source_make_temporary(int *ret_fd)
{
	/* /var/tmp comes before /tmp, which is often held in memory. */
	const char *folders[] = { getenv("TMPDIR"), "/var/tmp", "/tmp" };
	for (size_t at = 0; at < PC_COUNT(folders); at++) {
		if (!folders[at])
			continue;
		*ret_fd = open(folders[at], O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
		if (*ret_fd >= 0)
			return NULL;
	}
	*ret_fd = memfd_create("recording", MFD_CLOEXEC);
	if (*ret_fd < 0)
		return pc_error_os(errno, PC_REMEDY("set TMPDIR to a folder that you can write"),
			"cannot make a temporary file");
	return NULL;
}

struct pc_error *source_write_temporary(int fd, const void *bytes, size_t size)
{
	return pc_error_advise(file_write_all(fd, bytes, size, "a temporary copy of the recording"),
		"set TMPDIR to a folder with more room");
}

struct pc_error *source_read(
	const struct source *source, uint64_t offset, size_t size, struct buf *out)
{
	size_t got;
	char *room = buf_room(out, size);
	PC_TRY_ALLOC(room);
	PC_TRY(file_read_at(source->fd, room, size, offset, source->name, &got));
	if (got < size)
		return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "%s shrank while it was read",
			source->name);
	out->size += size;
	return NULL;
}

/* Ctrl-C reaches a recorder and its reader together. The first one is left to the recorder, so that
 * what it has written is still read. */
struct interrupt_hold {
	int fd;
	sigset_t before;
};

static void interrupt_hold_init(struct interrupt_hold *hold)
{
	sigset_t interrupt;
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	hold->fd = signalfd(-1, &interrupt, SFD_CLOEXEC | SFD_NONBLOCK);
	if (hold->fd >= 0)
		pthread_sigmask(SIG_BLOCK, &interrupt, &hold->before);
}

static void interrupt_hold_deinit(struct interrupt_hold *hold)
{
	if (hold->fd >= 0)
		pthread_sigmask(SIG_SETMASK, &hold->before, NULL);
	pc_close(&hold->fd);
}

struct stream {
	int fd;
	const char *name;
	const struct notes *notes;
	struct interrupt_hold *hold;
};

/** Waits for more bytes and appends them to block, which gains none at the end of the stream. */
static struct pc_error *stream_read(const struct stream *stream, struct buf *block)
{
	char *room = buf_room(block, SPOOL_BLOCK_SIZE);
	PC_TRY_ALLOC(room);
	for (;;) {
		struct pollfd waits[] = { { stream->fd, POLLIN }, { stream->hold->fd, POLLIN } };
		struct signalfd_siginfo signal;
		if (poll(waits, PC_COUNT(waits), -1) < 0 && errno != EINTR)
			return pc_error_os(errno, PC_NO_REMEDY, "cannot wait for %s", stream->name);
		if (waits[1].revents && read(stream->hold->fd, &signal, sizeof(signal)) > 0) {
			interrupt_hold_deinit(stream->hold);
			notes_add(stream->notes, NOTE_INFO,
				"waiting for the end of %s; press Ctrl-C again to quit",
				stream->name);
		}
		if (!waits[0].revents)
			continue;
		ssize_t got = read(stream->fd, room, SPOOL_BLOCK_SIZE);
		if (got >= 0) {
			block->size += (size_t)got;
			return NULL;
		}
		if (errno != EINTR && errno != EAGAIN)
			return pc_error_os(errno, PC_NO_REMEDY, "cannot read %s", stream->name);
	}
}

static struct pc_error *spool(int fd, const char *name, const struct notes *notes, int *ret_fd)
{
	PC_DEINIT(interrupt_hold) struct interrupt_hold hold = { .fd = -1 };
	PC_DEINIT(buf) struct buf block = { 0 };
	PC_AUTO_CLOSE int copy = -1;
	const struct stream stream = { fd, name, notes, &hold };

	/* What is no recording is refused before it can fill the disk. */
	for (size_t before = SIZE_MAX;
		block.size < sizeof(struct pipe_header) && block.size != before;) {
		before = block.size;
		PC_TRY(stream_read(&stream, &block));
	}
	PC_TRY(source_identify(block.bytes, block.size, name));
	PC_TRY(source_make_temporary(&copy));
	interrupt_hold_init(&hold);
	while (block.size) {
		PC_TRY(source_write_temporary(copy, block.bytes, block.size));
		block.size = 0;
		PC_TRY(stream_read(&stream, &block));
	}
	*ret_fd = pc_move_fd(&copy);
	return NULL;
}

static struct pc_error *check_kind_and_owner(
	const struct stat *status, const char *name, bool force)
{
	bool foreign = status->st_uid != 0 && status->st_uid != geteuid();
	if (!S_ISREG(status->st_mode) && !S_ISDIR(status->st_mode) && !S_ISFIFO(status->st_mode))
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"%s is a device or a socket, not a recording", name);
	if (foreign && S_ISFIFO(status->st_mode))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("to read it anyway: -i - < FIFO"),
			"%s is another user's FIFO, which could block forever", name);
	if (foreign && !force)
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("pass -f to read it anyway"),
			"%s belongs neither to you nor to root", name);
	return NULL;
}

static struct pc_error *open_path(const char *path, bool force, struct stat *status, int *ret_fd)
{
	/* Looking first keeps a device from being opened; looking again closes the race. */
	if (stat(path, status) < 0)
		return pc_error_os(errno,
			errno == ENOENT ? PC_REMEDY("run percore record first, or name a "
						    "recording with -i") :
					  PC_NO_REMEDY,
			"cannot open %s", path);
	PC_TRY(check_kind_and_owner(status, path, force));
	*ret_fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (*ret_fd < 0 || fstat(*ret_fd, status) < 0)
		return pc_error_os(errno,
			errno == EACCES ? PC_REMEDY("read it as the user who recorded it") :
					  PC_NO_REMEDY,
			"cannot open %s", path);
	return check_kind_and_owner(status, path, force);
}

static struct pc_error *open_standard_input(struct stat *status, int *ret_fd)
{
	if (isatty(STDIN_FILENO))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("pipe a recording in, or name one"),
			"standard input is a terminal");
	*ret_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (*ret_fd < 0 || fstat(*ret_fd, status) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot read standard input");
	return NULL;
}

struct pc_error *source_open(
	const char *path, const char *name, bool force, const struct notes *notes, int *ret_fd)
{
	struct stat status = { 0 };
	PC_AUTO_CLOSE int fd = -1;
	PC_TRY(strcmp(path, "-") == 0 ? open_standard_input(&status, &fd) :
					open_path(path, force, &status, &fd));
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return spool(fd, name, notes, ret_fd);
	*ret_fd = pc_move_fd(&fd);
	return NULL;
}
