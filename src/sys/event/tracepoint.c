/* Walks the events folder of tracefs. */
#include "sys/event/tracepoint.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"

#define FORMAT_LIMIT (1 << 20)

/* A plain name is not looked for: listing a folder of tracefs is slow. */
static struct pc_error *match_in(struct event_source *source, const char *folder,
	const char *pattern, struct string_vec *out)
{
	if (!strpbrk(pattern, "*?[")) {
		if (pattern[0] && pattern[0] != '.' && !strchr(pattern, '/'))
			PC_TRY_ALLOC(vec_push(out, pattern));
		return NULL;
	}
	PC_DEINIT(vec) struct string_vec names = { 0 };
	PC_TRY(source_list_folder(source, source->tracefs_fd, folder, &names));
	vec_for_each (name, &names)
		if (fnmatch(pattern, *name, 0) == 0)
			PC_TRY_ALLOC(vec_push(out, *name));
	return NULL;
}

static struct pc_error *match_system(
	struct event_source *source, const char *system, const char *event, struct string_vec *out)
{
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "events/%s", system);
	PC_DEINIT(vec) struct string_vec events = { 0 };
	PC_TRY(match_in(source, path, event, &events));
	vec_for_each (found, &events) {
		snprintf(path, sizeof(path), "events/%s/%s/id", system, *found);
		struct stat status;
		if (fstatat(source->tracefs_fd, path, &status, 0) < 0 && errno != EACCES)
			continue;
		const char *name = arena_printf(source->arena, "%s:%s", system, *found);
		PC_TRY_ALLOC(name && vec_push(out, name));
	}
	return NULL;
}

struct pc_error *tracepoint_match(
	struct event_source *source, const char *system, const char *event, struct string_vec *out)
{
	int fd;
	PC_TRY(source_tracefs(source, &fd));
	PC_DEINIT(vec) struct string_vec systems = { 0 };
	PC_TRY(match_in(source, "events", system, &systems));
	vec_for_each (found, &systems)
		PC_TRY(match_system(source, *found, event, out));
	return NULL;
}

static void file_of(const char *name, const char *file, char path[static PATH_MAX])
{
	int system = (int)strcspn(name, ":");
	snprintf(path, PATH_MAX, "events/%.*s/%s/%s", system, name, name + system + 1, file);
}

struct pc_error *tracepoint_id(struct event_source *source, const char *name, uint64_t *ret)
{
	char path[PATH_MAX];
	file_of(name, "id", path);
	int64_t id = 0;
	struct pc_error *error = file_load_i64(source->tracefs_fd, path, &id);
	*ret = (uint64_t)id;
	return error && error->os_errno == EACCES ? pc_error_advise(error, "run as root") : error;
}

struct pc_error *tracepoint_format(struct event_source *source, const char *name, struct buf *out)
{
	char path[PATH_MAX];
	file_of(name, "format", path);
	PC_AUTO_CLOSE int fd = openat(source->tracefs_fd, path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot read the format of %s", name);
	return file_read_rest(fd, FORMAT_LIMIT, path, out);
}
