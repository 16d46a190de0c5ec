/* Names cgroups. From Linux 5.5 on, a cgroup's id is the inode number of its folder, and its file
 * handle too. Ids are never used again, and so no answer goes stale. */
#include "sys/cgroup_paths.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>

#include "base/arena.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"
#include "sys/event/event.h"

#define HANDLE_TYPE_KERNFS 0xfe

struct cgroup_paths {
	const char *proc_root;
	char top[PATH_MAX]; /* where the hierarchy is mounted */
	int top_fd;	    /* -1 if there is none to ask */
	struct map by_id;   /* id -> path; NULL for one that was looked for in vain */
	VEC(struct known_cgroup) known;
	struct string_vec chosen; /* without a slash at the end, so the top is "" */
	struct arena arena;
};

struct pc_error *cgroup_paths_create(const char *proc_root, struct cgroup_paths **ret)
{
	struct cgroup_paths *paths = *ret = calloc(1, sizeof(*paths));
	PC_TRY_ALLOC(paths);
	paths->proc_root = proc_root;
	paths->top_fd = proc_root && event_cgroup_find_top(proc_root, paths->top) ?
		open(paths->top, O_RDONLY | O_DIRECTORY | O_CLOEXEC) :
		-1;
	return NULL;
}

void cgroup_paths_destroy(struct cgroup_paths *paths)
{
	if (!paths)
		return;
	pc_close(&paths->top_fd);
	map_deinit(&paths->by_id);
	vec_deinit(&paths->known);
	vec_deinit(&paths->chosen);
	arena_deinit(&paths->arena);
	free(paths);
}

static bool is_full(const struct cgroup_paths *paths)
{
	return paths->by_id.count >= CGROUP_PATHS_LIMIT;
}

static struct pc_error *keep(struct cgroup_paths *paths, uint64_t id, const char *path)
{
	if (is_full(paths) || map_pointer(&paths->by_id, id))
		return NULL;
	char *copy = arena_string(&paths->arena, path[0] ? path : "/");
	struct map_entry *entry = map_insert(&paths->by_id, id, NULL);
	PC_TRY_ALLOC(copy && entry && vec_push(&paths->known, ((struct known_cgroup){ id, copy })));
	entry->pointer = copy;
	return NULL;
}

/* Takes over fd. A folder that goes away meanwhile, or may not be read, is left out. */
static struct pc_error *walk(struct cgroup_paths *paths, int fd, struct buf *path)
{
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder) {
		pc_close(&fd);
		return NULL;
	}
	struct pc_error *error = NULL;
	const size_t length = path->size;
	for (const struct dirent *entry; !error && (entry = readdir(folder));) {
		if (entry->d_type != DT_DIR || strcmp(entry->d_name, "..") == 0)
			continue;
		path->size = length;
		if (strcmp(entry->d_name, ".") == 0) {
			error = keep(paths, entry->d_ino, buf_string(path));
			continue;
		}
		buf_printf(path, "/%s", entry->d_name);
		error = buf_check(path);
		if (!error && path->size < PATH_MAX)
			error = walk(paths,
				openat(fd, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
				path);
	}
	closedir(folder);
	return error;
}

struct pc_error *cgroup_paths_add_existing(struct cgroup_paths *paths)
{
	PC_DEINIT(buf) struct buf path = { 0 };
	if (paths->top_fd < 0)
		return NULL;
	return walk(paths, openat(paths->top_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), &path);
}

/** What follows top in a path that is in or below it, or NULL. top has no slash at its end. */
static const char *part_below(const char *path, const char *top)
{
	size_t length = strlen(top);
	return text_starts_with(path, top) && (!path[length] || path[length] == '/') ?
		path + length :
		NULL;
}

/* The path of an open folder within the hierarchy, in target; NULL if it is outside. */
static const char *path_of(const struct cgroup_paths *paths, int fd, char target[static PATH_MAX])
{
	char link[PATH_MAX];
	snprintf(link, sizeof(link), "%s/self/fd/%d", paths->proc_root, fd);
	ssize_t length = readlink(link, target, PATH_MAX - 1);
	if (length < 0)
		return NULL;
	target[length] = '\0';
	return part_below(target, paths->top);
}

/* An administrator can go straight to the folder. Anyone else has to list them all. */
static struct pc_error *look_for(struct cgroup_paths *paths, uint64_t id)
{
	if (paths->top_fd < 0 || is_full(paths))
		return NULL;
	PC_TRY_ALLOC(map_insert(&paths->by_id, id, NULL));
	PC_AUTO_FREE struct file_handle *handle = malloc(sizeof(*handle) + sizeof(id));
	PC_TRY_ALLOC(handle);
	handle->handle_bytes = sizeof(id);
	handle->handle_type = HANDLE_TYPE_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	PC_AUTO_CLOSE int fd = open_by_handle_at(paths->top_fd, handle, O_PATH | O_CLOEXEC);
	if (fd < 0)
		return errno == ESTALE ? NULL : cgroup_paths_add_existing(paths);
	char target[PATH_MAX];
	const char *path = path_of(paths, fd, target);
	return path && !text_ends_with(path, " (deleted)") ? keep(paths, id, path) : NULL;
}

/* The kernel's records have the host's paths, so in a container the file system knows better. */
struct pc_error *cgroup_paths_add(struct cgroup_paths *paths, uint64_t id, const char *path)
{
	if (!map_find(&paths->by_id, id))
		PC_TRY(look_for(paths, id));
	return keep(paths, id, path);
}

const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id)
{
	if (id && !map_find(&paths->by_id, id))
		pc_error_destroy(look_for(paths, id));
	return map_pointer(&paths->by_id, id);
}

/* A recording does not tell where its machine had the hierarchy, so the usual places are taken. */
static void put_plain_path(struct buf *out, const char *name)
{
	static const char *const tops[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup/perf_event",
		"/sys/fs/cgroup" };
	const char *rest = NULL;
	for (size_t i = 0; !rest && i < PC_COUNT(tops); i++)
		rest = part_below(name, tops[i]);
	for (rest = rest ?: name; *(rest += strspn(rest, "/"));) {
		size_t length = strcspn(rest, "/");
		if (length > 1 || rest[0] != '.')
			buf_printf(out, "/%.*s", (int)length, rest);
		rest += length;
	}
}

static struct pc_error *find_recorded(
	const struct cgroup_paths *paths, const char *name, struct buf *out)
{
	put_plain_path(out, name);
	PC_TRY(buf_check(out));
	vec_for_each (cgroup, &paths->known)
		if (part_below(cgroup->path, buf_string(out)))
			return NULL;
	return pc_error_new(PC_ERROR_NOT_FOUND,
		PC_REMEDY("percore script --show-cgroup-events lists those that it has"),
		"the recording has no cgroup '%s'", name);
}

static struct pc_error *find_existing(
	const struct cgroup_paths *paths, const char *name, struct buf *out)
{
	PC_AUTO_CLOSE int fd = -1;
	PC_TRY(event_cgroup_open(paths->proc_root, name, &fd));
	char target[PATH_MAX];
	const char *path = path_of(paths, fd, target);
	if (!path)
		return pc_error_advise(
			pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "'%s' is no cgroup", name),
			"name a folder under %s", paths->top);
	buf_puts(out, path);
	return buf_check(out);
}

struct pc_error *cgroup_paths_choose(struct cgroup_paths *paths, const char *name)
{
	PC_DEINIT(buf) struct buf path = { 0 };
	PC_TRY(paths->proc_root ? find_existing(paths, name, &path) :
				  find_recorded(paths, name, &path));
	const char *copy = arena_string(&paths->arena, buf_string(&path));
	PC_TRY_ALLOC(copy && vec_push(&paths->chosen, copy));
	return NULL;
}

bool cgroup_paths_is_chosen(struct cgroup_paths *paths, uint64_t id)
{
	const char *path = cgroup_paths_find(paths, id);
	vec_for_each (top, &paths->chosen)
		if (path && part_below(path, *top))
			return true;
	return false;
}

const struct known_cgroup *cgroup_paths_list(const struct cgroup_paths *paths, size_t *ret_count)
{
	*ret_count = paths->known.count;
	return paths->known.items;
}
