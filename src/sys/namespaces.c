/* Reads from /proc how this process's namespaces differ from the machine's. */
#include "sys/namespaces.h"

#include <stdio.h>

#include "base/file.h"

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
static bool is_shifted(int proc_fd)
{
	PC_DEINIT(buf) struct buf text = { 0 };
	if (pc_failed(file_load_value(proc_fd, "self/timens_offsets", &text)))
		return false;
	const char *line = buf_string(&text), *offset = line + strcspn(line, " ");
	return strcspn(offset, "123456789") < strcspn(offset, "\n");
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
		.shifted_clock = is_shifted(fd),
	};
}
