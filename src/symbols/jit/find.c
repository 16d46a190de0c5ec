/* Finds the perf map and the jitdumps of one life.
 *
 * What lies in the recording's folder was put there for it, and is believed. A runtime's own file
 * is named by a pid alone, so its time must show that no other life has written it.
 */
#include "base/atomics.h"
#include "base/file.h"
#include "symbols/files/cache.h"
#include "symbols/jit/state.h"
#include "sys/namespaces.h"
#include "sys/task_stat.h"

enum { LIST_SIZE_LIMIT = 1 << 20 };

/** For times on the wall clock that only come near the recording's start or end. */
#define ROUGH_SLACK_NS NS_PER_S

static const struct binary_store_options *options_of(const struct jit_files *jit)
{
	return &jit->binary->store->options;
}

/** On another machine, the same pid was another process. */
static bool is_this_machine(const struct jit_files *jit)
{
	return !options_of(jit)->kernel_build_id.size || jit->binary->store->same_kernel;
}

static uint64_t on_samples_clock(const struct jit_files *jit, uint64_t wall_ns)
{
	const struct binary_store_options *options = options_of(jit);
	if (options->live)
		return jit_monotonic_of(wall_ns);
	if (!options->wall_offset_ns)
		return UINT64_MAX;
	return (uint64_t)PC_MAX((int64_t)wall_ns - options->wall_offset_ns, 1);
}

uint64_t jit_stamp_of(const struct jit_files *jit, const struct stat *status)
{
	return on_samples_clock(jit, cache_timespec_ns(status->st_mtim));
}

/** When the life's process started, on the wall clock, if it still runs; else 0. */
static uint64_t running_since(const struct jit_files *jit)
{
	const struct binary_store_options *options = options_of(jit);
	const struct jit_life *life = &jit->life;
	struct task_stat stat;
	if (life->ended_ns || options->symfs || !is_this_machine(jit) ||
		!task_stat_read(&SYS_ROOTS_HOST, jit->pid, 0, &stat) ||
		(stat.state == 'Z' && stat.thread_count <= 1))
		return 0;
	uint64_t start_ns =
		clock_read_ns(CLOCK_REALTIME) - (clock_read_ns(CLOCK_BOOTTIME) - stat.start_ns);
	uint64_t sampled_ns = on_samples_clock(jit, start_ns);
	bool too_young = (options->ended_wall_ns && start_ns > options->ended_wall_ns) ||
		(life->exit_ns && sampled_ns != UINT64_MAX && sampled_ns > life->exit_ns);
	return too_young ? 0 : start_ns;
}

/** When a file was made, on the wall clock; 0 if its file system does not tell. */
static uint64_t made_ns(const char *path)
{
	struct statx status;
	if (!path || statx(AT_FDCWD, path, 0, STATX_BTIME, &status) < 0 ||
		!(status.stx_mask & STATX_BTIME))
		return 0;
	return (uint64_t)status.stx_btime.tv_sec * NS_PER_S + status.stx_btime.tv_nsec;
}

/** When the life was seen to end; else 0. */
static uint64_t gone_at(const struct jit_life *life)
{
	return life->ended_ns ?: life->exit_ns;
}

static bool predates_life(const struct jit_files *jit, const struct stat *status)
{
	const struct jit_life *life = &jit->life;
	const struct binary_store_options *options = options_of(jit);
	uint64_t wall_ns = cache_timespec_ns(status->st_mtim), stamp_ns = jit_stamp_of(jit, status);
	if (!life->born_ns)
		return wall_ns + JIT_STAMP_SLACK_NS <= running_since(jit);
	if (stamp_ns != UINT64_MAX)
		return stamp_ns + JIT_STAMP_SLACK_NS <= life->born_ns;
	/* perf does not note the wall clock as a rule, but it makes its file as it starts. A file
	 * that took less time to write than the life lasted is a copy, or comes from perf inject.
	 */
	uint64_t started_ns = made_ns(options->recording), gone_ns = gone_at(life);
	uint64_t since_ns = gone_ns ? 0 : running_since(jit);
	if (since_ns)
		return wall_ns + JIT_STAMP_SLACK_NS <= since_ns;
	uint64_t lasted_ns = gone_ns - PC_MIN(gone_ns, life->born_ns);
	return started_ns + PC_MAX(lasted_ns, JIT_STAMP_SLACK_NS) < options->ended_wall_ns &&
		wall_ns + JIT_STAMP_SLACK_NS <= started_ns;
}

static bool postdates_life(const struct jit_files *jit, const struct stat *status)
{
	const struct jit_life *life = &jit->life;
	uint64_t stamp_ns = jit_stamp_of(jit, status), end_ns = options_of(jit)->ended_wall_ns;
	if (life->succeeded_ns &&
		(stamp_ns == UINT64_MAX || stamp_ns + JIT_STAMP_SLACK_NS > life->succeeded_ns))
		return true;
	uint64_t gone_ns = gone_at(life);
	bool later = stamp_ns != UINT64_MAX ?
		stamp_ns > gone_ns + NS_PER_MS :
		end_ns && cache_timespec_ns(status->st_mtim) > end_ns + JIT_STAMP_SLACK_NS;
	return gone_ns && later && !running_since(jit);
}

bool jit_file_is_of_life(
	struct jit_files *jit, const struct jit_file *file, const struct stat *status)
{
	if (options_of(jit)->symfs)
		return true;
	/* The life made its jitdump itself, perhaps on a server with another clock. */
	bool earlier = !file->is_dump && predates_life(jit, status);
	if (!earlier && !postdates_life(jit, status))
		return true;
	const char *recording = options_of(jit)->recording;
	PC_DEINIT(buf) struct buf text = { 0 };
	if (jit->refusal)
		return false;
	buf_printf(&text, "%s was written %s this process ran its program, and so by another",
		file->name.text, earlier ? "before" : "after");
	if (recording) {
		buf_puts(&text, "; if it is a copy of the right one, move it into ");
		cache_folder_of(recording, &text);
	}
	shared_publish(&jit->refusal, arena_string(&jit->arena, buf_string(&text)));
	return false;
}

/** Java can be asked for its map after the recording, but a later process may have had the pid. */
static void warn_if_unproved(const struct jit_files *jit, const char *path)
{
	const struct binary_store_options *options = options_of(jit);
	if (options->ended_wall_ns && !options->symfs && !options->growing &&
		made_ns(path) > options->ended_wall_ns + ROUGH_SLACK_NS && !running_since(jit))
		notes_add(options->notes, NOTE_WARNING,
			"%s was made after the recording, and its process has ended: "
			"if another had the pid by then, the names from it are wrong",
			path);
}

/** One file that is looked for. */
struct search {
	struct jit_files *jit;
	struct jit_file *file;
	const char *found; /* in the arena */
};

static bool take_saved(struct binary *binary, const char *path, void *context)
{
	struct search *search = context;
	struct stat status;
	if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
		search->found = arena_string(&search->jit->arena, path);
	return search->found;
}

static bool take_own(struct binary *binary, const char *path, void *context)
{
	struct search *search = context;
	struct stat status;
	if (lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
		jit_file_is_of_life(search->jit, search->file, &status))
		search->found = arena_string(&search->jit->arena, path);
	return search->found;
}

static const char *find_saved(struct jit_files *jit, struct jit_saved_name name)
{
	struct search search = { jit };
	PC_DEINIT(buf) struct buf folder = { 0 };
	if (options_of(jit)->recording) {
		cache_folder_of(options_of(jit)->recording, &folder);
		locate_try(
			jit->binary, take_saved, &search, "%s/%s", buf_string(&folder), name.text);
	}
	return search.found;
}

/** Looks where a process that runs, perhaps in a container, has put the file. A NULL path stands
 * for its perf map. */
static const char *find_in_process(struct jit_files *jit, struct jit_file *file, const char *path)
{
	struct search search = { jit, file };
	struct proc_status status;
	if ((!options_of(jit)->live && !running_since(jit)) ||
		pc_failed(proc_read_status(&SYS_ROOTS_HOST, jit->pid, &status)))
		return NULL;
	uint32_t tid =
		status.state == 'Z' ? proc_living_thread(&SYS_ROOTS_HOST, jit->pid) : jit->pid;
	if (path)
		locate_try(jit->binary, take_own, &search, "/proc/%u/root%s", tid, path);
	else
		locate_try(jit->binary, take_own, &search, "/proc/%u/root/tmp/perf-%u.map", tid,
			status.inner_pid);
	return search.found;
}

static const char *find_own(struct jit_files *jit, struct jit_file *file, const char *path)
{
	const char *root = options_of(jit)->symfs;
	struct search search = { jit, file, root ? NULL : find_in_process(jit, file, path) };
	if (search.found || (!root && !is_this_machine(jit)))
		return search.found;
	if (path)
		locate_try(jit->binary, take_own, &search, "%s%s", root ?: "", path);
	else
		locate_try(
			jit->binary, take_own, &search, "%s/tmp/perf-%u.map", root ?: "", jit->pid);
	return search.found;
}

static const char *find_own_map(struct jit_files *jit, struct jit_file *file)
{
	const char *path = find_own(jit, file, NULL);
	if (path)
		warn_if_unproved(jit, path);
	return path;
}

/** NULL without memory. */
static struct jit_file *file_at(struct jit_files *jit, unsigned index, uint32_t number)
{
	const struct binary_store_options *options = options_of(jit);
	struct jit_file *file = jit->files[index];
	if (file || !(file = malloc(sizeof(*file))))
		return file;
	bool is_dump = index != JIT_MAP_INDEX;
	*file = (struct jit_file){ .is_dump = is_dump,
		.code = { .raw_names = options->no_demangle, .shared = options->live },
		.name = jit_saved_name(is_dump ? JIT_SAVED_DUMP : JIT_SAVED_MAP, jit->pid, number),
		.parser = { .code = &file->code,
			.life = &jit->life,
			.ignore_times = options->foreign_clock } };
	shared_publish(&jit->files[index], file);
	return file;
}

static struct pc_error *find_map(struct jit_files *jit)
{
	struct jit_file *file = file_at(jit, JIT_MAP_INDEX, 0);
	PC_TRY_ALLOC(file);
	if (file->path)
		return NULL;
	const char *path = find_saved(jit, file->name);
	file->saved = path;
	shared_publish(&file->path, path ?: find_own_map(jit, file));
	return NULL;
}

const char *jit_find_later_map(struct jit_files *jit, bool *ret_saved)
{
	struct jit_file *file = jit->files[JIT_MAP_INDEX];
	const struct jit_parser *parser = &file->parser;
	bool is_empty = !file->code.pieces.count;
	if (!file->saved || (!is_empty && (!parser->has_end || jit->life.ended_ns)))
		return NULL;
	const char *path = jit->life.ended_ns ?
		NULL :
		find_saved(jit, jit_saved_name(JIT_SAVED_LATER_MAP, jit->pid, 0));
	*ret_saved = path;
	if (path || is_empty)
		return path ?: find_own_map(jit, file);
	if (!(path = find_in_process(jit, file, NULL)))
		return NULL;
	PC_AUTO_CLOSE int fd = locate_open(path, NULL);
	return fd >= 0 && jit_hash_ends(fd, parser->end_size) != parser->end_hash ? path : NULL;
}

/** A runtime that outlived the recording may have emptied its buffer since. */
static const char *find_grown(struct jit_files *jit, struct jit_file *file, const char *saved)
{
	struct stat before, now;
	if (stat(saved, &before) < 0)
		return NULL;
	uint64_t size = (uint64_t)before.st_size;
	PC_AUTO_CLOSE int saved_fd = locate_open(saved, NULL);
	/* An empty copy could be the start of any of several. */
	for (unsigned at = size || !jit->life.dumps[1] ? 0 : JIT_DUMP_LIMIT;
		at < JIT_DUMP_LIMIT && jit->life.dumps[at]; at++) {
		const char *path = find_own(jit, file, jit->life.dumps[at]);
		PC_AUTO_CLOSE int fd = path ? locate_open(path, &now) : -1;
		if (fd >= 0 && now.st_size > before.st_size &&
			(!size || jit_hash_ends(fd, size) == jit_hash_ends(saved_fd, size)))
			return path;
	}
	return NULL;
}

static struct pc_error *add_saved_dump(
	struct jit_files *jit, uint32_t number, struct jit_writer writer)
{
	struct jit_saved_name name = jit_saved_name(JIT_SAVED_DUMP, jit->pid, number);
	unsigned index = JIT_FIRST_DUMP;
	for (; index < JIT_FILE_LIMIT && jit->files[index]; index++)
		if (strcmp(jit->files[index]->name.text, name.text) == 0)
			return NULL;
	const char *saved = index < JIT_FILE_LIMIT ? find_saved(jit, name) : NULL;
	if (!saved)
		return NULL;
	struct jit_file *file = file_at(jit, index, number);
	PC_TRY_ALLOC(file);
	const char *grown = find_grown(jit, file, saved);
	file->saved = !grown;
	file->parser.writer = writer;
	shared_publish(&file->path, grown ?: saved);
	return NULL;
}

/** Without a list, the folder has a jitdump for each pid, or what `archive` has put there. */
static struct pc_error *find_saved_dumps(struct jit_files *jit)
{
	const struct jit_life *life = &jit->life;
	const char *path = find_saved(jit, jit_saved_name(JIT_SAVED_DUMP_LIST, jit->pid, 0));
	PC_AUTO_CLOSE int fd = path ? locate_open(path, NULL) : -1;
	PC_DEINIT(buf) struct buf list = { 0 };
	if (fd < 0 || pc_failed(file_read_rest(fd, LIST_SIZE_LIMIT, path, &list))) {
		for (uint32_t at = 0; at < JIT_DUMP_LIMIT; at++)
			if (life->dumps[at] || (!at && !life->born_ns))
				PC_TRY(add_saved_dump(jit, at + 1, (struct jit_writer){ 0 }));
		return NULL;
	}
	for (char *at = (char *)buf_string(&list), *end; (end = strchr(at, '\n')); at = end + 1) {
		*end = '\0';
		uint32_t number = (uint32_t)strtoul(at, &at, 10);
		uint64_t mapped_ns = strtoull(at, &at, 10);
		struct jit_writer writer = { strtoll(at, &at, 10) };
		writer.inner_pid = (uint32_t)strtoul(at, &at, 10);
		writer.started_ns = strtoull(at, &at, 10);
		if (mapped_ns >= life->born_ns && (!life->ended_ns || mapped_ns < life->ended_ns))
			PC_TRY(add_saved_dump(jit, number, writer));
	}
	return NULL;
}

/** Of a process that has ended, only a jitdump with its pid shows that it had no other pid. */
static struct jit_writer describe_writer(const struct jit_files *jit)
{
	struct proc_status status;
	struct task_stat stat;
	if (running_since(jit) && task_stat_read(&SYS_ROOTS_HOST, jit->pid, 0, &stat) &&
		!pc_failed(proc_read_status(&SYS_ROOTS_HOST, jit->pid, &status)))
		return (struct jit_writer){ namespaces_clock_offset(&SYS_ROOTS_HOST, jit->pid),
			status.inner_pid, jit_monotonic_of_boot(stat.start_ns) };
	struct jit_saved_name name = jit_saved_name(JIT_SAVED_DUMP, jit->pid, 1);
	for (unsigned at = 0; at < JIT_DUMP_LIMIT && jit->life.dumps[at]; at++)
		if (strcmp(text_base_name(jit->life.dumps[at]), name.text) == 0)
			return (struct jit_writer){ .inner_pid = jit->pid };
	return (struct jit_writer){ 0 };
}

static struct pc_error *find_own_dumps(struct jit_files *jit)
{
	for (unsigned at = 0; at < JIT_DUMP_LIMIT && jit->life.dumps[at]; at++) {
		struct jit_file *file = file_at(jit, JIT_FIRST_DUMP + at, at + 1);
		PC_TRY_ALLOC(file);
		const char *path = file->path ? NULL : find_own(jit, file, jit->life.dumps[at]);
		if (!path)
			continue;
		file->parser.writer = describe_writer(jit);
		shared_publish(&file->path, path);
	}
	return NULL;
}

struct pc_error *jit_find_files(struct jit_files *jit)
{
	PC_TRY(find_map(jit));
	if (!options_of(jit)->recording)
		return find_own_dumps(jit);
	if (jit->readings == 1)
		PC_TRY(find_saved_dumps(jit));
	return jit->readings > 1 || jit->files[JIT_FIRST_DUMP] ? NULL : find_own_dumps(jit);
}

/* A way to the file through /proc ends with its thread, but the last lines are still wanted then,
 * so the same file is looked for under our own root. */
int jit_file_open(const struct jit_file *file, struct stat *ret_status)
{
	const char *path = shared_observe(&file->path), *root = strstr(path, "/root/");
	int flags = file->saved ? 0 : O_NOFOLLOW;
	PC_AUTO_CLOSE int fd = -1;
	if (!pc_failed(file_open_regular(AT_FDCWD, path, flags, ret_status, &fd)))
		return pc_move_fd(&fd);
	bool same = text_starts_with(path, "/proc/") && root &&
		!pc_failed(file_open_regular(
			AT_FDCWD, root + strlen("/root"), flags, ret_status, &fd)) &&
		ret_status->st_dev == file->seen.device && ret_status->st_ino == file->seen.inode;
	return same ? pc_move_fd(&fd) : -1;
}
