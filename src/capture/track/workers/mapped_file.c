/* Opens the very file that a process has mapped, whatever has become of its path. */
#include "capture/track/workers/mapped_file.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "symbols/files/cache_files.h"

/* The thread through which a file is sought may end meanwhile. */
enum { THREAD_TRIES = 3 };

/* These show another device to stat() than in a mapping. */
static bool disguises_device(int fd)
{
	struct statfs system;
	return fstatfs(fd, &system) == 0 &&
		((uint32_t)system.f_type == BTRFS_SUPER_MAGIC ||
			system.f_type == OVERLAYFS_SUPER_MAGIC);
}

static bool is_that_file(int fd, const struct stat *status, const struct binary_id *id)
{
	struct build_id found;
	if (id->build_id.size)
		return build_id_read(fd, &found) && build_id_equal(&found, &id->build_id);
	return cache_same_inode(id, status) &&
		(status->st_dev == makedev(id->major, id->minor) || disguises_device(fd));
}

PC_PRINTF(2, 3) static int try_path(const struct binary_id *id, const char *format, ...)
{
	char path[PATH_MAX];
	va_list args;
	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	PC_AUTO_CLOSE int fd = -1;
	struct stat status;
	if (length >= PATH_MAX || pc_failed(file_open_regular(AT_FDCWD, path, 0, &status, &fd)))
		return -1;
	return is_that_file(fd, &status, id) ? pc_move_fd(&fd) : -1;
}

/** A file that is sought. */
struct search {
	const struct sys_roots *roots;
	const struct sighting *where;
	const struct binary_id *id;
	uint32_t tid; /* through which its process is reached */
};

static bool runs_program_of_that_name(const struct search *search)
{
	char link[PATH_MAX], program[PATH_MAX];
	snprintf(link, sizeof(link), "%s/%u/exe", search->roots->proc, search->tid);
	ssize_t size = readlink(link, program, sizeof(program) - 1);
	program[PC_MAX(size, 0)] = '\0';
	program[binary_path_length(program)] = '\0';
	const char *name = text_base_name(search->id->path), *running = text_base_name(program);
	return strlen(running) == binary_path_length(name) && text_starts_with(name, running);
}

static int try_all_paths(const void *context)
{
	const struct search *search = context;
	const char *proc = search->roots->proc;
	const struct sighting *where = search->where;
	const struct binary_id *id = search->id;
	int fd = !where->end ? -1 :
			       try_path(id, "%s/%u/map_files/%" PRIx64 "-%" PRIx64, proc,
				       search->tid, where->start, where->end);
	/* Its path may lead to a newer file with the same build id. */
	if (fd < 0 && where->end && runs_program_of_that_name(search))
		fd = try_path(id, "%s/%u/exe", proc, search->tid);
	if (fd < 0)
		fd = try_path(id, "%s/%u/root%s", proc, search->tid, id->path);
	if (fd < 0)
		fd = try_path(id, "%s", id->path);
	/* It may have been renamed. But a library may have been given the program's build id. */
	if (fd < 0 && where->end && !strstr(text_base_name(id->path), ".so"))
		fd = try_path(id, "%s/%u/exe", proc, search->tid);
	if (fd < 0)
		fd = try_path(id, "%s/%u/root%s", proc,
			proc_living_thread(search->roots, where->parent_pid), id->path);
	return fd;
}

int mapped_file_open(
	struct mount_guard *guard, const struct sighting *where, const struct binary_id *id)
{
	const struct sys_roots *roots = mount_guard_roots(guard);
	struct search search = { roots, where, id, proc_living_thread(roots, where->pid) };
	for (int tries = 1;; tries++) {
		int fd = mount_guard_open(guard, search.tid, id->path, try_all_paths, &search);
		uint32_t tried = search.tid;
		if (fd >= 0 || tries == THREAD_TRIES ||
			(search.tid = proc_living_thread(roots, where->pid)) == tried)
			return fd;
	}
}

/* Reading a link asks nothing of the file system that it leads to, which may hang. */
bool mapped_file_is_program(struct mount_guard *guard, uint32_t pid, int fd)
{
	const char *proc = mount_guard_roots(guard)->proc;
	char link[PATH_MAX], program[PATH_MAX], file[PATH_MAX];
	snprintf(link, sizeof(link), "%s/%u/exe", proc, pid);
	ssize_t size = readlink(link, program, sizeof(program));
	snprintf(link, sizeof(link), "%s/self/fd/%d", proc, fd);
	return size > 0 && readlink(link, file, sizeof(file)) == size &&
		memcmp(program, file, (size_t)size) == 0;
}
