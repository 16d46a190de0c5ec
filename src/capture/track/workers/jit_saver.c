/* The perf maps and jitdumps of processes that generate code, held open until they are saved.
 *
 * Each file has one job. While the file is busy, it belongs to that job, so one that hangs holds up
 * no other.
 */
#include "capture/track/workers/jit_saver.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/job_queue.h"
#include "sys/proc.h"
#include "sys/task_stat.h"

#define PATIENCE_NS (2 * NS_PER_S)

/* Past this many, every second mark is dropped. */
#define MARK_LIMIT 4096

/* Most processes that generate code write no map, and those that do, begin early. */
#define FIRST_POLLS 50
#define LATER_POLLS_EVERY 20

struct mark {
	uint64_t time_ns, size;
};

struct jit_file {
	struct job job;
	struct jit_saver *jit;
	uint32_t pid;
	bool is_dump;
	bool busy;  /* shared: the job hands the file back by clearing it */
	bool ended; /* a gauge */

	struct sighting where;
	struct binary_id dump; /* its path is path */
	uint32_t inner_pid, uid;
	int fd;
	int folder_fd; /* its /tmp, until the map has appeared there */
	time_t oldest; /* a map last written before this is another process's */
	unsigned polls;
	bool saved;
	VEC(struct mark) marks;
	char *save_folder;
	struct pc_error *error;
	char path[];
};

struct jit_file_vec {
	VEC_FIELDS(struct jit_file *);
};

struct jit_saver {
	struct mount_guard *guard;
	struct job_queue *queue;
	pthread_mutex_t lock; /* for all below, and for making a file busy; no job takes it */
	struct jit_file_vec files;
	bool saving;
};

struct pc_error *jit_saver_create(struct mount_guard *guard, struct jit_saver **ret)
{
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct jit_saver){ .guard = guard, .lock = PTHREAD_MUTEX_INITIALIZER };
	return job_queue_create(
		&(struct job_queue_options){ "percore-jit", 1, PATIENCE_NS }, &(*ret)->queue);
}

static struct jit_file *file_of(struct job *job)
{
	return PC_CONTAINER_OF(job, struct jit_file, job);
}

static void hand_back(struct job *job)
{
	shared_publish(&file_of(job)->busy, false);
}

static void destroy_file(struct job *job)
{
	struct jit_file *file = file_of(job);
	pc_close(&file->fd);
	pc_close(&file->folder_fd);
	vec_deinit(&file->marks);
	free(file->save_folder);
	pc_error_destroy(file->error);
	free(file);
}

static bool is_idle(const struct jit_file *file)
{
	return !shared_observe(&file->busy);
}

static void start_job(struct jit_file *file, void (*run)(struct job *job))
{
	gauge_set(&file->busy, true);
	file->job = (struct job){ run, run == destroy_file ? destroy_file : hand_back };
	job_queue_add(file->jit->queue, &file->job, JOB_URGENT);
}

static void drop(struct jit_saver *jit, size_t at)
{
	struct jit_file **slot = &jit->files.items[at], *file = *slot;
	memmove(slot, slot + 1, (--jit->files.count - at) * sizeof(struct jit_file *));
	start_job(file, destroy_file);
}

static bool make_room(struct jit_saver *jit)
{
	for (size_t at = 0; jit->files.count == JIT_DESCRIPTOR_LIMIT && at < jit->files.count; at++)
		if (is_idle(jit->files.items[at]) && jit->files.items[at]->ended)
			drop(jit, at);
	return jit->files.count < JIT_DESCRIPTOR_LIMIT;
}

/* A runtime may have opened its map as root, before it gave up that right. */
static bool is_owners(const struct jit_file *file, const struct stat *status)
{
	return status->st_uid == file->uid || (status->st_uid == 0 && status->st_mode & S_IROTH);
}

static void find_map(struct jit_file *file)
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

static void open_file(struct job *job)
{
	struct jit_file *file = file_of(job);
	struct mount_guard *guard = file->jit->guard;
	struct proc_status status;
	if (pc_failed(proc_read_status(mount_guard_roots(guard), file->pid, &status))) {
		gauge_set(&file->ended, true);
	} else if (file->is_dump) {
		file->fd = mapped_file_open(guard, &file->where, &file->dump);
	} else {
		file->inner_pid = status.inner_pid;
		file->uid = status.uid;
		if (!pc_failed(open_tmp(file, mount_guard_roots(guard))))
			find_map(file);
	}
	hand_back(job);
}

static struct pc_error *add_file(struct jit_saver *jit, uint32_t pid, bool is_dump,
	const struct binary_id *id, const struct sighting *where)
{
	vec_for_each (file, &jit->files)
		if ((*file)->pid == pid && (*file)->is_dump == is_dump &&
			!gauge_read(&(*file)->ended))
			return NULL;
	if (!make_room(jit))
		return NULL;
	size_t size = strlen(id->path) + 1;
	PC_TRY_ALLOC(vec_reserve(&jit->files, 1));
	struct jit_file *file = malloc(sizeof(*file) + size);
	PC_TRY_ALLOC(file);
	*file = (struct jit_file){ .jit = jit,
		.pid = pid,
		.is_dump = is_dump,
		.where = *where,
		.dump = *id,
		.fd = -1,
		.folder_fd = -1 };
	file->dump.path = memcpy(file->path, id->path, size);
	jit->files.items[jit->files.count++] = file;
	start_job(file, open_file);
	return NULL;
}

struct pc_error *jit_saver_note(
	struct jit_saver *jit, const struct object *object, const struct sighting *where)
{
	bool is_dump = object->id->kind == BINARY_FILE && object_is_jitdump(object);
	if (!is_dump && object->id->kind != BINARY_JIT)
		return NULL;
	/* A forked child runs code that is listed under its parent. */
	uint32_t pid = is_dump ? where->pid : object->id->pid;
	pthread_mutex_lock(&jit->lock);
	struct pc_error *error = add_file(jit, pid, is_dump, object->id, where);
	pthread_mutex_unlock(&jit->lock);
	return error;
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
	/* Of a stretch without growth, the first and the last poll say it all. */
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

static struct pc_error *examine(struct jit_file *file, bool thorough)
{
	if (file->ended)
		return NULL;
	gauge_set(&file->ended, thorough && has_ended(file, mount_guard_roots(file->jit->guard)));
	if (file->folder_fd >= 0 && (thorough || file->polls < FIRST_POLLS))
		find_map(file);
	return file->fd >= 0 && !file->is_dump ? mark_growth(file) : NULL;
}

static bool is_thorough_poll(const struct jit_file *file)
{
	return file->polls % LATER_POLLS_EVERY == 0;
}

static void poll_file(struct job *job)
{
	struct jit_file *file = file_of(job);
	file->error = pc_error_first(file->error, examine(file, is_thorough_poll(file)));
	hand_back(job);
}

static bool needs_poll(struct jit_file *file)
{
	file->polls++;
	return is_thorough_poll(file) ||
		(file->fd >= 0 ? !file->is_dump : file->polls < FIRST_POLLS);
}

bool jit_saver_poll(struct jit_saver *jit)
{
	pthread_mutex_lock(&jit->lock);
	bool any_runs = jit->saving;
	for (size_t at = jit->saving ? 0 : jit->files.count; at-- > 0;) {
		struct jit_file *file = jit->files.items[at];
		any_runs |= !gauge_read(&file->ended);
		if (!is_idle(file))
			continue;
		if (file->ended && file->fd < 0)
			drop(jit, at);
		else if (!file->ended && needs_poll(file))
			start_job(file, poll_file);
	}
	pthread_mutex_unlock(&jit->lock);
	return any_runs;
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

static struct pc_error *examine_and_save(struct jit_file *file)
{
	PC_TRY(examine(file, true));
	if (file->fd < 0)
		return NULL;
	PC_AUTO_CLOSE int folder_fd = -1;
	PC_TRY(open_own_folder(file->save_folder, &folder_fd));
	file->saved = file->ended;
	return save_one(file, folder_fd);
}

static void save_file(struct job *job)
{
	struct jit_file *file = file_of(job);
	file->error = pc_error_first(file->error, examine_and_save(file));
}

/* Polls have stopped, so a file that is still busy is stuck. */
static struct pc_error *claim_unsaved(struct jit_saver *jit, struct jit_file_vec *out)
{
	for (size_t at = jit->files.count; at-- > 0;)
		if (is_idle(jit->files.items[at]) && jit->files.items[at]->saved)
			drop(jit, at);
	PC_TRY_ALLOC(vec_reserve(out, jit->files.count));
	vec_for_each (file, &jit->files) {
		if (!is_idle(*file))
			continue;
		gauge_set(&(*file)->busy, true);
		out->items[out->count++] = *file;
	}
	return NULL;
}

static struct pc_error *save_claimed(struct jit_file *file, const char *folder)
{
	free(file->save_folder);
	file->save_folder = strdup(folder);
	file->job = (struct job){ save_file, hand_back };
	if (file->save_folder && !job_queue_call(file->jit->queue, &file->job)) {
		mount_guard_blame(file->jit->guard, file->is_dump ? file->path : "a perf map");
		return NULL;
	}
	struct pc_error *error = file->save_folder ? PC_MOVE(file->error) : pc_error_no_memory();
	hand_back(&file->job);
	return error;
}

static void set_saving(struct jit_saver *jit, bool saving)
{
	pthread_mutex_lock(&jit->lock);
	jit->saving = saving;
	pthread_mutex_unlock(&jit->lock);
}

struct pc_error *jit_saver_save(struct jit_saver *jit, const char *folder)
{
	set_saving(jit, true);
	if (!job_queue_wait(jit->queue))
		mount_guard_blame(jit->guard, "a perf map or jitdump");
	PC_DEINIT(vec) struct jit_file_vec claimed = { 0 };
	pthread_mutex_lock(&jit->lock);
	struct pc_error *error = claim_unsaved(jit, &claimed);
	pthread_mutex_unlock(&jit->lock);
	vec_for_each (file, &claimed)
		error = pc_error_first(error, save_claimed(*file, folder));
	set_saving(jit, false);
	return error;
}

bool jit_saver_stop(struct jit_saver *jit)
{
	if (!jit || !jit->queue)
		return true;
	job_queue_wait(jit->queue);
	for (size_t at = jit->files.count; at-- > 0;)
		if (is_idle(jit->files.items[at]))
			drop(jit, at);
	job_queue_wait(jit->queue);
	return job_queue_stop(jit->queue);
}

void jit_saver_destroy(struct jit_saver *jit)
{
	if (!jit)
		return;
	job_queue_destroy(jit->queue);
	vec_for_each (file, &jit->files)
		destroy_file(&(*file)->job);
	vec_deinit(&jit->files);
	free(jit);
}
