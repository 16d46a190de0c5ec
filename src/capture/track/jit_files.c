/* The perf maps and jitdumps of processes that generate code, held open until they are saved. */
#include "capture/track/jit_files.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/file.h"
#include "sys/proc.h"
#include "sys/task_stat.h"

/* Past this many, every second mark is dropped. */
#define MARK_LIMIT 4096

/* Most processes that generate code write no map, and those that do, begin early. */
#define FIRST_LOOKS 50
#define LATER_LOOKS_EVERY 20

struct mark {
	uint64_t time_ns, size;
};

struct jit_file {
	uint32_t pid, inner_pid, uid;
	bool is_dump;
	int fd;
	int folder_fd; /* its /tmp, until the map has appeared there */
	time_t oldest; /* a map last written before this is another process's */
	unsigned looks;
	bool ended, saved;
	VEC(struct mark) marks;
};

static void drop(struct jit_files *jit, size_t at)
{
	struct jit_file *file = &jit->files.items[at];
	pc_close(&file->fd);
	pc_close(&file->folder_fd);
	vec_deinit(&file->marks);
	memmove(file, file + 1, (--jit->files.count - at) * sizeof(*file));
}

static bool make_room(struct jit_files *jit)
{
	for (size_t at = 0; jit->files.count == JIT_DESCRIPTOR_LIMIT && at < jit->files.count; at++)
		if (jit->files.items[at].ended)
			drop(jit, at);
	return jit->files.count < JIT_DESCRIPTOR_LIMIT;
}

/* A runtime may have opened its map as root, before it gave up that right. */
static bool is_owners(const struct jit_file *file, const struct stat *status)
{
	return status->st_uid == file->uid || (status->st_uid == 0 && status->st_mode & S_IROTH);
}

static void look_for_map(struct jit_file *file)
{
	char name[32];
	snprintf(name, sizeof(name), "perf-%u.map", file->inner_pid);
	PC_AUTO_CLOSE int fd = -1;
	struct stat status;
	if (pc_failed(file_open_regular(file->folder_fd, name, O_NOFOLLOW, &status, &fd)) ||
		!is_owners(file, &status) || status.st_mtime < file->oldest)
		return;
	file->fd = pc_move_fd(&fd);
	pc_close(&file->folder_fd);
}

static struct pc_error *open_tmp(struct jit_file *file, const struct sys_roots *roots)
{
	PC_AUTO_CLOSE int fd = -1;
	struct task_stat stat;
	PC_TRY(sys_open_folder(roots->proc, &fd, "%u", file->pid));
	PC_TRY(task_stat_read_in(fd, &stat));
	uint64_t age_s = (clock_read_ns(CLOCK_BOOTTIME) - stat.start_ns) / NS_PER_S;
	file->oldest = time(NULL) - (time_t)age_s - 2;
	file->folder_fd = openat(fd, "root/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return NULL;
}

struct pc_error *jit_files_note(struct jit_files *jit, const struct sys_roots *roots,
	const struct object *object, const struct sighting *where)
{
	bool is_dump = object->id->kind == BINARY_FILE && object_is_jitdump(object);
	if (!is_dump && object->id->kind != BINARY_JIT)
		return NULL;
	/* A forked child runs code that is listed under its parent. */
	uint32_t pid = is_dump ? where->pid : object->id->pid;
	vec_for_each (file, &jit->files)
		if (file->pid == pid && file->is_dump == is_dump && !file->ended)
			return NULL;

	struct proc_status status;
	if (pc_failed(proc_read_status(roots, pid, &status)) || !make_room(jit))
		return NULL;
	struct jit_file *file = vec_add(&jit->files);
	PC_TRY_ALLOC(file);
	*file = (struct jit_file){ .pid = pid,
		.inner_pid = status.inner_pid,
		.uid = status.uid,
		.is_dump = is_dump,
		.fd = is_dump ? mapped_file_open(roots, where, object->id) : -1,
		.folder_fd = -1 };
	if (!is_dump && !pc_failed(open_tmp(file, roots)))
		look_for_map(file);
	return NULL;
}

static struct pc_error *mark_growth(struct jit_file *file)
{
	struct stat status;
	if (fstat(file->fd, &status) < 0)
		return NULL;
	const struct mark mark = { clock_now_ns(), (uint64_t)status.st_size };
	size_t count = file->marks.count;
	if (count && mark.size < file->marks.items[count - 1].size)
		count = 0; /* it has been written anew */
	/* Of a stretch without growth, the first and the last look say it all. */
	if (count >= 2 && file->marks.items[count - 2].size == mark.size)
		count--;
	if (count == MARK_LIMIT) {
		count /= 2;
		for (size_t at = 0; at < count; at++)
			file->marks.items[at] = file->marks.items[2 * at];
	}
	file->marks.count = count;
	PC_TRY_ALLOC(vec_push(&file->marks, mark));
	return NULL;
}

static bool has_ended(const struct jit_file *file, const struct sys_roots *roots)
{
	PC_AUTO_CLOSE int fd = -1;
	return pc_failed(sys_open_folder(roots->proc, &fd, "%u", file->pid));
}

static struct pc_error *look(struct jit_files *jit, const struct sys_roots *roots, bool thorough)
{
	for (size_t at = jit->files.count; at-- > 0;) {
		struct jit_file *file = &jit->files.items[at];
		if (file->ended)
			continue;
		bool due = thorough || ++file->looks % LATER_LOOKS_EVERY == 0;
		file->ended = due && has_ended(file, roots);
		if (file->folder_fd >= 0 && (due || file->looks < FIRST_LOOKS))
			look_for_map(file);
		if (file->fd >= 0 && !file->is_dump)
			PC_TRY(mark_growth(file));
		if (file->ended && file->fd < 0)
			drop(jit, at);
	}
	return NULL;
}

struct pc_error *jit_files_poll(struct jit_files *jit, const struct sys_roots *roots)
{
	return look(jit, roots, false);
}

struct copy {
	const struct jit_file *file;
	const char *name;
	int fd;
	uint64_t offset;
	struct buf out;
};

/* Copies up to end; with whole_lines, only as far as the last newline before it. */
static struct pc_error *copy_until(struct copy *copy, uint64_t end, bool whole_lines)
{
	enum { STEP = 1 << 16 };
	end = PC_MIN(end, JIT_FILE_LIMIT);
	while (copy->offset < end) {
		char *room = buf_room(&copy->out, STEP);
		PC_TRY_ALLOC(room);
		size_t size;
		PC_TRY(file_read_at(copy->file->fd, room, PC_MIN(STEP, end - copy->offset),
			copy->offset, copy->name, &size));
		if (whole_lines) {
			const char *last = memrchr(room, '\n', size);
			size = last ? (size_t)(last + 1 - room) : 0;
		}
		if (!size)
			break;
		copy->offset += size;
		copy->out.size += size;
		PC_TRY(buf_spill(&copy->out, copy->fd, copy->name));
	}
	return NULL;
}

static struct pc_error *copy_with_marks(struct copy *copy)
{
	vec_for_each (mark, &copy->file->marks) {
		PC_TRY(copy_until(copy, mark->size, true));
		buf_printf(&copy->out, "#time %" PRIu64 "\n", mark->time_ns);
	}
	PC_TRY(copy_until(copy, UINT64_MAX, false));
	return buf_flush(&copy->out, copy->fd, copy->name);
}

static struct pc_error *save_one(const struct jit_file *file, int folder_fd)
{
	char name[32];
	snprintf(name, sizeof(name), file->is_dump ? "jit-%u.dump" : "perf-%u.map", file->pid);
	unlinkat(folder_fd, name, 0);
	PC_AUTO_CLOSE int fd =
		openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot save %s", name);
	struct copy copy = { .file = file, .name = name, .fd = fd };
	struct pc_error *error = copy_with_marks(&copy);
	buf_deinit(&copy.out);
	return error;
}

static struct pc_error *open_own_folder(const char *path, int *ret_fd)
{
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot make %s", path);
	struct stat status;
	*ret_fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (*ret_fd < 0 || fstat(*ret_fd, &status) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot open %s", path);
	if (status.st_uid != geteuid())
		return pc_error_os(EACCES, PC_REMEDY("remove it"), "%s is another user's", path);
	return NULL;
}

struct pc_error *jit_files_save(
	struct jit_files *jit, const struct sys_roots *roots, const char *folder)
{
	PC_TRY(look(jit, roots, true));
	for (size_t at = jit->files.count; at-- > 0;)
		if (jit->files.items[at].saved)
			drop(jit, at);
	PC_AUTO_CLOSE int folder_fd = -1;
	vec_for_each (file, &jit->files) {
		if (file->fd < 0)
			continue;
		if (folder_fd < 0)
			PC_TRY(open_own_folder(folder, &folder_fd));
		PC_TRY(save_one(file, folder_fd));
		file->saved = file->ended;
	}
	return NULL;
}

void jit_files_deinit(struct jit_files *jit)
{
	while (jit->files.count)
		drop(jit, jit->files.count - 1);
	vec_deinit(&jit->files);
}
