/* Finds the FUSE mount of a path without touching it, and tries it in a child process. */
#include "capture/track/workers/mount_guard.h"

#include <limits.h>
#include <mntent.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "base/vec.h"

#define ANSWER_MS 1000

/* A mount that gave no answer is not tried again for this long, nor while the child hangs in it. */
#define SILENT_NS (30 * NS_PER_S)

/* A process's files come one after another, and few processes see any FUSE mount. */
#define NO_FUSE_NS (100 * NS_PER_MS)

struct silent_mount {
	uint64_t mount; /* a hash of its place */
	uint64_t since_ns;
	pid_t child;
};

struct mount_guard {
	struct sys_roots roots;
	pthread_mutex_t lock; /* for all below */
	VEC(struct silent_mount) silent;
	uint32_t pid_without_fuse;
	uint64_t without_fuse_until_ns;
	char *blamed;
};

struct pc_error *mount_guard_create(const struct sys_roots *roots, struct mount_guard **ret)
{
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct mount_guard){ *roots, PTHREAD_MUTEX_INITIALIZER };
	return NULL;
}

void mount_guard_destroy(struct mount_guard *guard)
{
	if (!guard)
		return;
	vec_deinit(&guard->silent);
	free(guard->blamed);
	free(guard);
}

const struct sys_roots *mount_guard_roots(const struct mount_guard *guard)
{
	return &guard->roots;
}

void mount_guard_blame(struct mount_guard *guard, const char *path)
{
	pthread_mutex_lock(&guard->lock);
	guard->blamed = guard->blamed ?: strdup(path);
	pthread_mutex_unlock(&guard->lock);
}

void mount_guard_tell(struct mount_guard *guard, const struct notes *notes)
{
	pthread_mutex_lock(&guard->lock);
	if (guard->blamed)
		notes_add(notes, NOTE_WARNING,
			"the file system of %s did not answer, so code from there may have no names",
			guard->blamed);
	pthread_mutex_unlock(&guard->lock);
}

static FILE *open_mounts(const struct mount_guard *guard, uint32_t pid)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/%u/mounts", guard->roots.proc, pid);
	FILE *mounts = setmntent(path, "re");
	snprintf(path, sizeof(path), "%s/self/mounts", guard->roots.proc);
	return mounts ?: setmntent(path, "re");
}

static bool is_fuse(const char *type)
{
	return strcmp(type, "fuse") == 0 || text_starts_with(type, "fuse.") ||
		text_starts_with(type, "fuseblk");
}

/* The last FUSE mount on the way to path, or 0. *ret_any tells whether the process sees any. */
static uint64_t find_fuse_mount(
	const struct mount_guard *guard, uint32_t pid, const char *path, bool *ret_any)
{
	FILE *mounts = open_mounts(guard, pid);
	char line[2 * PATH_MAX];
	uint64_t found = 0;
	for (struct mntent mount; mounts && getmntent_r(mounts, &mount, line, sizeof(line));) {
		if (!is_fuse(mount.mnt_type))
			continue;
		*ret_any = true;
		size_t length = strlen(mount.mnt_dir);
		if (strncmp(path, mount.mnt_dir, length) == 0 &&
			(length == 1 || path[length] == '/' || !path[length]))
			found = hash_bytes(mount.mnt_dir, length) | 1;
	}
	if (mounts)
		endmntent(mounts);
	return found;
}

static uint64_t fuse_mount_of(struct mount_guard *guard, uint32_t pid, const char *path)
{
	uint64_t now_ns = clock_now_ns();
	pthread_mutex_lock(&guard->lock);
	bool has_none = pid == guard->pid_without_fuse && now_ns < guard->without_fuse_until_ns;
	pthread_mutex_unlock(&guard->lock);
	if (has_none)
		return 0;
	bool any = false;
	uint64_t mount = find_fuse_mount(guard, pid, path, &any);
	if (!any) {
		pthread_mutex_lock(&guard->lock);
		guard->pid_without_fuse = pid;
		guard->without_fuse_until_ns = now_ns + NO_FUSE_NS;
		pthread_mutex_unlock(&guard->lock);
	}
	return mount;
}

static bool is_known_silent(struct mount_guard *guard, uint64_t mount)
{
	bool found = false;
	pthread_mutex_lock(&guard->lock);
	for (size_t at = guard->silent.count; at-- > 0;) {
		struct silent_mount *silent = &guard->silent.items[at];
		if (clock_now_ns() > silent->since_ns + SILENT_NS &&
			waitpid(silent->child, NULL, WNOHANG))
			*silent = guard->silent.items[--guard->silent.count];
		else
			found |= silent->mount == mount;
	}
	pthread_mutex_unlock(&guard->lock);
	return found;
}

/* A child that hangs must not keep our output, events or files open. */
static void try_in_child(int pipe_fd, guarded_open_fn *open_file, const void *context)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	dup2(pipe_fd, STDIN_FILENO);
	closefrom(STDOUT_FILENO);
	int fd = open_file(context);
	pc_close(&fd);
	_exit(0);
}

/* Without a child to send ahead, the file is taken to answer. */
static bool answers(
	struct mount_guard *guard, uint64_t mount, guarded_open_fn *open_file, const void *context)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return true;
	pid_t child = fork();
	if (child == 0)
		try_in_child(ends[1], open_file, context);
	close(ends[1]);
	bool ended = child < 0 || poll(&(struct pollfd){ ends[0], POLLIN }, 1, ANSWER_MS) != 0;
	close(ends[0]);
	if (ended) {
		if (child > 0)
			waitpid(child, NULL, 0);
		return true;
	}
	kill(child, SIGKILL);
	pthread_mutex_lock(&guard->lock);
	(void)vec_push(&guard->silent, (struct silent_mount){ mount, clock_now_ns(), child });
	pthread_mutex_unlock(&guard->lock);
	return false;
}

bool mount_guard_allows(struct mount_guard *guard, uint32_t pid, const char *path,
	guarded_open_fn *open_file, const void *context)
{
	uint64_t mount = fuse_mount_of(guard, pid, path);
	if (!mount || (!is_known_silent(guard, mount) && answers(guard, mount, open_file, context)))
		return true;
	mount_guard_blame(guard, path);
	return false;
}

int mount_guard_open(struct mount_guard *guard, uint32_t pid, const char *path,
	guarded_open_fn *open_file, const void *context)
{
	return mount_guard_allows(guard, pid, path, open_file, context) ? open_file(context) : -1;
}

bool mount_guard_is_silent(struct mount_guard *guard, uint32_t pid, const char *path)
{
	uint64_t mount = fuse_mount_of(guard, pid, path);
	return mount && is_known_silent(guard, mount);
}
