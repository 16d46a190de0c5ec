/* Whole reads and writes, and safe opening of paths that someone else controls.
 *
 * dir_fd is a folder's descriptor, or AT_FDCWD. Descriptors are opened close-on-exec, and belong
 * to the caller. name is what an error calls the file. Threads: any.
 */
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include "base/buf.h"

/** The error of a write that has failed, with its remedy. */
PC_CHECKED PC_NEVER_NULL struct pc_error *file_write_error(int os_errno, const char *name);

/** Writes every byte, through short writes, signals and a full non-blocking pipe. */
PC_CHECKED struct pc_error *file_write_all(
	int fd, const void *bytes, size_t size, const char *name);

/** Reads size bytes at offset. *ret_size is less than size only at the end of the file. */
PC_CHECKED struct pc_error *file_read_at(
	int fd, void *bytes, size_t size, uint64_t offset, const char *name, size_t *ret_size);

/** The error that file_read_rest() would end in, for a file whose size is known beforehand. */
PC_CHECKED struct pc_error *file_check_size(uint64_t size, size_t limit, const char *name);

/** Appends the rest of fd to out. More than limit bytes is a PC_ERROR_LIMIT. */
PC_CHECKED struct pc_error *file_read_rest(int fd, size_t limit, const char *name, struct buf *out);

/** Replaces what out holds with a trusted file, such as one under /proc or /sys. */
PC_CHECKED struct pc_error *file_load(int dir_fd, const char *path, size_t limit, struct buf *out);

/** As file_load(), for a file of one value: white space at the end is dropped. */
PC_CHECKED struct pc_error *file_load_value(int dir_fd, const char *path, struct buf *out);

/** As file_load_value(), for a file of sysfs, which gives all that it has at the first read. */
PC_CHECKED struct pc_error *file_load_attribute(int dir_fd, const char *path, struct buf *out);

/** Reads a small file under /proc with one call, and terminates the text. Gives its length, or -1
 * with errno set. It allocates nothing, for loops over every task. */
ssize_t file_read_small(int dir_fd, const char *path, char *text, size_t size);

/** Reads a trusted file that holds one decimal number. */
PC_CHECKED struct pc_error *file_load_i64(int dir_fd, const char *path, int64_t *ret);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/** Whether both paths lead to one file. False if either leads to none. */
bool file_paths_are_same(const char *path, const char *other);

/** Opens the very file that fd has, whatever path leads to by now. Gives a descriptor, or -1 with
 * errno set. Without /proc it has to go by path, and a file that was replaced gives ESTALE. */
int file_reopen(int fd, int dir_fd, const char *path, int flags);

/** Opens path for reading only if it is a regular file, so that no FIFO blocks us and no device
 * is woken. flags is 0 or O_NOFOLLOW. ret_stat may be NULL. */
PC_CHECKED struct pc_error *file_open_regular(
	int dir_fd, const char *path, int flags, struct stat *ret_stat, int *ret_fd);

/** Makes a folder, and those above it that are missing. */
PC_CHECKED struct pc_error *file_make_folders(const char *path, mode_t mode);

/** Opens an empty file without a name, on a disk if there is one to write to. */
PC_CHECKED struct pc_error *file_make_temporary(int *ret_fd);
