/* Reads from /proc how this process's namespaces differ from the machine's. */
#include "sys/namespaces.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "sys/proc.h"

/* The kernel gives its first pid namespace a fixed inode. */
#define FIRST_PID_NAMESPACE 0xeffffffcU

static bool is_foreign(int proc_fd)
{
	char seen[16] = "", own[16];
	struct stat link;
	snprintf(own, sizeof(own), "%d", getpid());
	/* Where we have no id at all, the link is there and cannot be read. */
	if (readlinkat(proc_fd, "self", seen, sizeof(seen) - 1) < 0)
		return errno == ENOENT && fstatat(proc_fd, "self", &link, AT_SYMLINK_NOFOLLOW) == 0;
	return strcmp(seen, own) != 0;
}

/* The first line has the monotonic clock's name, and its offset in seconds and nanoseconds. */
static int64_t read_clock_offset(int dir_fd, const char *path)
{
	char text[128];
	if (file_read_small(dir_fd, path, text, sizeof(text)) < 0)
		return 0;
	char *at = text + strcspn(text, " ");
	int64_t seconds = strtoll(at, &at, 10);
	return seconds * (int64_t)NS_PER_S + strtoll(at, NULL, 10);
}

int64_t namespaces_clock_offset(const struct sys_roots *roots, uint32_t pid)
{
	PC_AUTO_CLOSE int fd = -1;
	struct stat own, children;
	if (pc_failed(sys_open_folder(roots->proc, &fd, "%u", proc_living_thread(roots, pid))))
		return 0;
	/* The file tells of the namespace that the process's children get. */
	if (fstatat(fd, "ns/time", &own, 0) == 0 &&
		fstatat(fd, "ns/time_for_children", &children, 0) == 0 &&
		own.st_ino != children.st_ino)
		return 0;
	return read_clock_offset(fd, "timens_offsets");
}

struct namespaces namespaces_read(const struct sys_roots *roots)
{
	PC_AUTO_CLOSE int fd = open(roots->proc, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return (struct namespaces){ 0 };
	struct stat status;
	return (struct namespaces){
		.hides_tasks = fstatat(fd, "self/ns/pid", &status, 0) == 0 &&
			status.st_ino != FIRST_PID_NAMESPACE,
		.foreign_proc = is_foreign(fd),
		.shifted_clock = read_clock_offset(fd, "self/timens_offsets"),
	};
}
