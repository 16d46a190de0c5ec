/* Searches a process's own file tree with a store whose --symfs is that process's root. */
#include "capture/track/workers/container.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"

static bool shares_with_us(const char *proc, uint32_t tid, const char *name)
{
	char path[PATH_MAX], theirs[PATH_MAX], ours[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%u/%s", proc, tid, name);
	ssize_t size = readlink(path, theirs, sizeof(theirs));
	snprintf(path, sizeof(path), "%s/self/%s", proc, name);
	return size < 0 ||
		(readlink(path, ours, sizeof(ours)) == size &&
			memcmp(theirs, ours, (size_t)size) == 0);
}

bool container_holds(struct mount_guard *guard, const struct sighting *where)
{
	const struct sys_roots *roots = mount_guard_roots(guard);
	uint32_t tid = proc_living_thread(roots, where->pid);
	return !shares_with_us(roots->proc, tid, "ns/mnt") ||
		!shares_with_us(roots->proc, tid, "root");
}

/** The file tree of one process. */
struct tree {
	struct mount_guard *guard;
	uint32_t tid;
	char root[PATH_MAX]; /* empty for our own */
};

static int open_regular(const void *path)
{
	int fd;
	return pc_failed(file_open_regular(AT_FDCWD, path, 0, NULL, &fd)) ? -1 : fd;
}

static bool is_safe_to_open(void *context, const char *path)
{
	const struct tree *tree = context;
	return mount_guard_allows(
		tree->guard, tree->tid, path + strlen(tree->root), open_regular, path);
}

static int open_debug_in(struct tree *tree, const struct binary_id *id, int fd)
{
	const struct binary_store_options options = { .symfs = tree->root,
		.offline = true,
		.is_safe_to_open = is_safe_to_open,
		.context = tree,
		.live = true };
	/* The descriptor is of the version that is meant, whichever that is. */
	const struct binary_id any_version = { .path = id->path, .build_id = id->build_id };
	PC_SCOPED(binary_store) struct binary_store *store = NULL;
	struct binary *binary;
	if (pc_failed(binary_store_create(&options, &store)) ||
		pc_failed(binary_store_get(store, &any_version, &binary)))
		return -1;
	binary_offer(binary, fd);
	return binary_open_debug(binary);
}

int container_open_debug(
	struct mount_guard *guard, const struct sighting *where, const struct binary_id *id, int fd)
{
	const struct sys_roots *roots = mount_guard_roots(guard);
	struct tree theirs = { guard, proc_living_thread(roots, where->pid) };
	snprintf(theirs.root, sizeof(theirs.root), "%s/%u/root", roots->proc, theirs.tid);
	PC_AUTO_CLOSE int found = open_debug_in(&theirs, id, fd);
	PC_AUTO_CLOSE int at_hand =
		found < 0 ? -1 : open_debug_in(&(struct tree){ guard, (uint32_t)getpid() }, id, fd);
	return at_hand < 0 ? pc_move_fd(&found) : -1;
}
