/* File system calls, with their retries and their errors. */
#include "base/file.h"

#include <ctype.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/parse.h"

enum { SHORT_VALUE_BYTES = 2048, VALUE_LIMIT = 1 << 20 };

static const char *write_remedy(int os_errno)
{
	if (os_errno == ENOSPC || os_errno == EDQUOT)
		return PC_REMEDY("free some space, or write to another file system");
	return os_errno == EFBIG ? PC_REMEDY("raise the file size limit (ulimit -f)") : NULL;
}

struct pc_error *file_write_error(int os_errno, const char *name)
{
	return pc_error_os(os_errno, write_remedy(os_errno), "cannot write %s", name);
}

struct pc_error *file_write_all(int fd, const void *bytes, size_t size, const char *name)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(fd, (const char *)bytes + done, size - done);
		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return file_write_error(errno, name);
	}
	return NULL;
}

struct pc_error *file_read_at(
	int fd, void *bytes, size_t size, uint64_t offset, const char *name, size_t *ret_size)
{
	size_t done = 0;
	while (done < size) {
		ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
		if (got == 0)
			break;
		if (got > 0)
			done += (size_t)got;
		else if (errno != EINTR)
			return pc_error_os(errno, PC_NO_REMEDY, "cannot read %s", name);
	}
	*ret_size = done;
	return NULL;
}

struct pc_error *file_check_size(uint64_t size, size_t limit, const char *name)
{
	if (size <= limit)
		return NULL;
	return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
		"%s is larger than the limit of %zu bytes", name, limit);
}

struct pc_error *file_read_rest(int fd, size_t limit, const char *name, struct buf *out)
{
	for (size_t total = 0; total <= limit;) {
		char *room = buf_room(out, 4096);
		PC_TRY_ALLOC(room);
		ssize_t got = read(fd, room, out->capacity - out->size - 1);
		if (got == 0)
			return NULL;
		if (got > 0) {
			out->size += (size_t)got;
			total += (size_t)got;
		} else if (errno != EINTR) {
			return pc_error_os(errno, PC_NO_REMEDY, "cannot read %s", name);
		}
	}
	return file_check_size(UINT64_MAX, limit, name);
}

struct pc_error *file_load(int dir_fd, const char *path, size_t limit, struct buf *out)
{
	out->size = 0;
	PC_AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot open %s", path);
	return file_read_rest(fd, limit, path, out);
}

static void drop_final_space(struct buf *text)
{
	while (text->size && isspace((unsigned char)text->bytes[text->size - 1]))
		text->size--;
}

struct pc_error *file_load_value(int dir_fd, const char *path, struct buf *out)
{
	PC_TRY(file_load(dir_fd, path, VALUE_LIMIT, out));
	drop_final_space(out);
	return NULL;
}

struct pc_error *file_load_attribute(int dir_fd, const char *path, struct buf *out)
{
	out->size = 0;
	char *room = buf_room(out, SHORT_VALUE_BYTES);
	PC_TRY_ALLOC(room);
	ssize_t size = file_read_small(dir_fd, path, room, SHORT_VALUE_BYTES);
	if (size < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot read %s", path);
	/* A long list of CPUs may come a page at a time. */
	if (size == SHORT_VALUE_BYTES - 1)
		return file_load_value(dir_fd, path, out);
	out->size = (size_t)size;
	drop_final_space(out);
	return NULL;
}

ssize_t file_read_small(int dir_fd, const char *path, char *text, size_t size)
{
	PC_AUTO_CLOSE int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : read(fd, text, size - 1);
	text[PC_MAX(length, 0)] = '\0';
	return length;
}

struct pc_error *file_load_i64(int dir_fd, const char *path, int64_t *ret)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	PC_TRY(file_load_value(dir_fd, path, &text));
	return pc_error_wrap(parse_i64(buf_string(&text), INT64_MIN, INT64_MAX, ret), "%s", path);
}

bool file_paths_are_same(const char *path, const char *other)
{
	struct stat a, b;
	return stat(path, &a) == 0 && stat(other, &b) == 0 && file_is_same(&a, &b);
}

int file_reopen(int fd, int dir_fd, const char *path, int flags)
{
	char link[32];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	flags |= O_CLOEXEC | O_NOCTTY;
	int again = open(link, flags & ~O_NOFOLLOW);
	if (again < 0 && errno == ENOENT) /* /proc is not mounted */
		again = openat(dir_fd, path, flags);
	struct stat old, new;
	if (again < 0 ||
		(fstat(fd, &old) == 0 && fstat(again, &new) == 0 && file_is_same(&old, &new)))
		return again;
	close(again);
	errno = ESTALE;
	return -1;
}

struct pc_error *file_open_regular(
	int dir_fd, const char *path, int flags, struct stat *ret_stat, int *ret_fd)
{
	/* O_PATH pins the file without opening it, so nothing can be swapped in after the check. */
	PC_AUTO_CLOSE int pinned = openat(dir_fd, path, O_PATH | O_CLOEXEC | flags);
	struct stat status;
	if (pinned < 0 || fstat(pinned, &status) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return pc_error_new(
			PC_ERROR_UNSUPPORTED, PC_NO_REMEDY, "%s is not a regular file", path);

	/* O_NONBLOCK: a lease on the file must not hold us up either. */
	*ret_fd = file_reopen(pinned, dir_fd, path, O_RDONLY | O_NONBLOCK | flags);
	if (*ret_fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot open %s", path);
	if (ret_stat)
		*ret_stat = status;
	return NULL;
}

struct pc_error *file_make_folders(const char *path, mode_t mode)
{
	if (mkdir(path, mode) == 0 || errno == EEXIST)
		return NULL;
	PC_AUTO_FREE char *prefix = strdup(path);
	PC_TRY_ALLOC(prefix);
	for (char *end = prefix + (*prefix == '/');; end++) {
		end = strchrnul(end, '/');
		bool last = !*end;
		*end = '\0';
		if (mkdir(prefix, mode) < 0 && errno != EEXIST)
			return pc_error_os(
				errno, PC_NO_REMEDY, "cannot make the folder %s", prefix);
		if (last)
			return NULL;
		*end = '/';
	}
}

struct pc_error *file_make_temporary(int *ret_fd)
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
	*ret_fd = memfd_create("percore", MFD_CLOEXEC);
	if (*ret_fd < 0)
		return pc_error_os(errno, PC_REMEDY("set TMPDIR to a folder that you can write"),
			"cannot make a temporary file");
	return NULL;
}
