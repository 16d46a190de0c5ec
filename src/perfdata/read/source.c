/* Opens a recording's input, tells what else a file is, and makes temporary files. */
#include "perfdata/read/source.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"

struct signature {
	const char *bytes;
	size_t size;
	const char *what, *remedy;
};

#define SIGNATURE(bytes) bytes, sizeof(bytes) - 1

static const struct signature signatures[] = {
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

static bool has_other_byte_order(const char *start, size_t size)
{
	if (size < sizeof(PERF_MAGIC))
		return false;
	if (load_u64(start) == __builtin_bswap64(PERF_MAGIC) || memcmp(start, "ELIFFREP", 8) == 0)
		return true;
	/* The first magic does not tell, but the header's size is a small number. */
	return size >= sizeof(struct pipe_header) && memcmp(start, PERF_FIRST_MAGIC, 8) == 0 &&
		__builtin_bswap64(load_u64(start + 8)) - 1 < sizeof(struct file_header);
}

struct pc_error *source_identify(const void *start, size_t size, const char *name)
{
	const uint64_t magic = PERF_MAGIC;
	if (!size)
		return pc_error_new(PC_ERROR_CORRUPT,
			PC_REMEDY("check that the recorder succeeded"), "%s is empty", name);
	bool has_magic = memcmp(start, &magic, PC_MIN(size, sizeof(magic))) == 0 ||
		memcmp(start, PERF_FIRST_MAGIC, PC_MIN(size, sizeof(magic))) == 0;
	if (has_magic && size < sizeof(struct pipe_header))
		return pc_error_new(
			PC_ERROR_CORRUPT, PC_NO_REMEDY, "%s is cut short within its header", name);
	if (has_other_byte_order(start, size))
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("read it with perf, or on a machine of the kind that made it"),
			"%s is a recording of the other byte order", name);
	if (has_magic)
		return NULL;

	for (const struct signature *known = signatures; known < signatures + PC_COUNT(signatures);
		known++)
		if (size >= known->size && memcmp(start, known->bytes, known->size) == 0)
			return pc_error_new(
				PC_ERROR_UNSUPPORTED, known->remedy, "%s is %s", name, known->what);
	return pc_error_new(PC_ERROR_CORRUPT, PC_REMEDY("name a perf.data file or folder with -i"),
		"%s is %snot a recording", name, looks_like_text(start, size) ? "text, " : "");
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

struct pc_error *source_open(const char *path, bool force, int *ret_fd, bool *ret_is_stream)
{
	struct stat status = { 0 };
	PC_AUTO_CLOSE int fd = -1;
	PC_TRY(strcmp(path, "-") == 0 ? open_standard_input(&status, &fd) :
					open_path(path, force, &status, &fd));
	*ret_is_stream = !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
	*ret_fd = pc_move_fd(&fd);
	return NULL;
}
