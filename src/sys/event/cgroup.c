/* Finds a cgroup's folder in the hierarchy that perf events follow. */
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "sys/event/event.h"

/* A version 1 hierarchy with the perf_event controller takes it away from version 2. */
bool event_cgroup_find_top(const char *proc_root, char folder[static PATH_MAX])
{
	char line[2 * PATH_MAX];
	snprintf(line, sizeof(line), "%s/mounts", proc_root);
	FILE *mounts = setmntent(line, "re");
	folder[0] = '\0';
	for (struct mntent entry; mounts && getmntent_r(mounts, &entry, line, sizeof(line));) {
		bool version1 =
			strcmp(entry.mnt_type, "cgroup") == 0 && hasmntopt(&entry, "perf_event");
		if (version1 || (!folder[0] && strcmp(entry.mnt_type, "cgroup2") == 0))
			snprintf(folder, PATH_MAX, "%s", entry.mnt_dir);
		if (version1)
			break;
	}
	if (mounts)
		endmntent(mounts);
	return folder[0];
}

struct pc_error *event_cgroup_open(const char *proc_root, const char *name, int *ret_fd)
{
	char folder[PATH_MAX];
	if (!event_cgroup_find_top(proc_root, folder))
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("mount -t cgroup2 none /sys/fs/cgroup"),
			"no cgroup file system is mounted");
	PC_DEINIT(buf) struct buf path = { 0 };
	buf_printf(&path, "%s/%s", text_starts_with(name, folder) ? "" : folder, name);
	PC_TRY(buf_check(&path));
	*ret_fd = open(buf_string(&path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*ret_fd < 0)
		return pc_error_advise(
			pc_error_os(errno, PC_NO_REMEDY, "cannot open the cgroup '%s'", name),
			"name a folder under %s", folder);
	return NULL;
}

/* Each hierarchy numbers its folders from 1, whatever a namespace shows as its top. */
bool event_cgroup_is_root(const char *proc_root, const char *name)
{
	PC_AUTO_CLOSE int fd = -1;
	struct stat folder;
	return !pc_failed(event_cgroup_open(proc_root, name, &fd)) && fstat(fd, &folder) == 0 &&
		folder.st_ino == 1;
}
