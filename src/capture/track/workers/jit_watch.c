/* Follows the JIT files of the processes that have one pid. */
#include "capture/track/workers/jit_watch.h"

#include <stdio.h>

#include "base/file.h"
#include "symbols/jit/life.h"
#include "sys/namespaces.h"
#include "sys/task_stat.h"

void jit_watch_init(struct jit_watch *watch, struct mount_guard *guard, uint32_t pid)
{
	*watch = (struct jit_watch){ .guard = guard,
		.pid = pid,
		.piece_fd = -1,
		.process_fd = -1,
		.tmp_fd = -1,
		.map = { .fd = -1, .pid = pid } };
}

static void close_all(struct jit_watch *watch)
{
	pc_close(&watch->process_fd);
	pc_close(&watch->tmp_fd);
	pc_close(&watch->map.fd);
	vec_for_each (dump, &watch->dumps)
		pc_close(&dump->copy.fd);
	vec_deinit(&watch->dumps);
}

void jit_watch_deinit(struct jit_watch *watch)
{
	close_all(watch);
	dump_sightings_deinit(&watch->sightings);
}

void jit_watch_restart(struct jit_watch *watch)
{
	jit_copy_restart(&watch->map);
	vec_for_each (dump, &watch->dumps) {
		jit_copy_restart(&dump->copy);
		dump->listed = false;
	}
}

/** A process may change its root or its user between its start and its runtime's. */
static void read_surroundings(struct jit_watch *watch)
{
	const struct sys_roots *roots = mount_guard_roots(watch->guard);
	struct proc_status status;
	PC_AUTO_CLOSE int thread_fd = -1;
	if (pc_failed(proc_read_status(roots, watch->pid, &status)))
		return;
	uint32_t tid = status.state == 'Z' ? proc_living_thread(roots, watch->pid) : watch->pid;
	watch->writer.inner_pid = status.inner_pid;
	watch->uid = status.uid;
	int tmp_fd = pc_failed(sys_open_folder(roots->proc, &thread_fd, "%u", tid)) ?
		-1 :
		openat(thread_fd, "root/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (tmp_fd < 0)
		return;
	pc_close(&watch->tmp_fd);
	watch->tmp_fd = tmp_fd;
}

/** Turns to the process that has the pid now. False if there is none. */
static bool attach(struct jit_watch *watch)
{
	PC_AUTO_CLOSE int fd = -1;
	struct task_stat stat;
	if (pc_failed(sys_open_folder(
		    mount_guard_roots(watch->guard)->proc, &fd, "%u", watch->pid)) ||
		pc_failed(task_stat_read_in(fd, &stat)))
		return false;
	close_all(watch);
	jit_copy_restart(&watch->map);
	watch->process_fd = pc_move_fd(&fd);
	watch->has_ended = false;
	watch->writer = (struct jit_writer){ .started_ns = jit_monotonic_of_boot(stat.start_ns) };
	read_surroundings(watch);
	return true;
}

/** Of a process that has ended unseen, a map of our own user's may still be in our own /tmp. */
static void attach_first(struct jit_watch *watch)
{
	watch->attached = true;
	watch->has_ended = !attach(watch);
	if (watch->tmp_fd >= 0)
		return;
	watch->tmp_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
	watch->uid = watch->has_ended ? geteuid() : watch->uid;
}

static void check_alive(struct jit_watch *watch)
{
	watch->has_ended = watch->has_ended || faccessat(watch->process_fd, "stat", F_OK, 0) < 0;
}

/* A runtime may have opened its map as root, before it gave up that right. */
static bool is_owners(const struct jit_watch *watch, const struct stat *status)
{
	return status->st_uid == watch->uid || (status->st_uid == 0 && status->st_mode & S_IROTH);
}

/** Opens the map, if the path has one that is new. One that is only deleted is still written to. */
static bool open_new_map(struct jit_watch *watch, int *ret_fd, struct stat *ret_status)
{
	char name[32];
	snprintf(name, sizeof(name), "perf-%u.map", watch->writer.inner_pid ?: watch->pid);
	const struct jit_seen *seen = &watch->map.seen;
	if (fstatat(watch->tmp_fd, name, ret_status, AT_SYMLINK_NOFOLLOW) < 0 ||
		(watch->map.fd >= 0 && ret_status->st_ino == seen->inode &&
			ret_status->st_dev == seen->device))
		return false;
	return !pc_failed(file_open_regular(watch->tmp_fd, name, O_NOFOLLOW, ret_status, ret_fd)) &&
		is_owners(watch, ret_status);
}

static struct pc_error *copy_map(struct jit_watch *watch, uint64_t begun_ns)
{
	struct jit_map_look look = { .begun_ns = begun_ns,
		.since_ns = PC_MAX(watch->writer.started_ns, watch->born_ns) };
	if (watch->map.fd < 0 || fstat(watch->map.fd, &look.status) < 0)
		return NULL;
	if (!jit_is_as_seen(&watch->map.seen, &look.status))
		check_alive(watch);
	look.has_ended = watch->has_ended;
	return jit_copy_map(&watch->map, watch->piece_fd, &look);
}

static struct pc_error *look_at_map(struct jit_watch *watch)
{
	uint64_t begun_ns = clock_now_ns(), looked_ns = watch->map.looked_ns;
	PC_TRY(copy_map(watch, begun_ns));
	PC_AUTO_CLOSE int fd = -1;
	struct stat status;
	if (!open_new_map(watch, &fd, &status)) {
		if (watch->map.fd < 0)
			watch->map.looked_ns = begun_ns;
		return NULL;
	}
	pc_close(&watch->map.fd);
	watch->map.fd = pc_move_fd(&fd);
	watch->map.looked_ns = looked_ns;
	return copy_map(watch, begun_ns);
}

static struct pc_error *copy_dump(struct jit_watch *watch, struct watched_dump *dump)
{
	/* After the end of its process, a jitdump that is written anew is another's. */
	struct jit_copy before = dump->copy;
	if (jit_copy_look_at_dump(&dump->copy)) {
		check_alive(watch);
		if (watch->has_ended) {
			dump->copy = before;
			return NULL;
		}
		if (dump->listed)
			dump->mapped_ns = clock_now_ns();
		dump->listed = false;
	}
	PC_TRY(jit_copy_dump(&dump->copy, watch->piece_fd));
	if (!dump->listed)
		PC_TRY(jit_copy_list_dump(
			&dump->copy, watch->piece_fd, dump->mapped_ns, &watch->writer));
	dump->listed = true;
	return NULL;
}

/** The one that has this file, or else a new one; NULL without memory. Takes *fd if it is new. */
static struct watched_dump *dump_for(struct jit_watch *watch, int *fd)
{
	struct stat status, other;
	if (fstat(*fd, &status) < 0)
		return NULL;
	vec_for_each (dump, &watch->dumps)
		if (fstat(dump->copy.fd, &other) == 0 && file_is_same(&other, &status))
			return dump;
	if (watch->dumps.count == JIT_DUMP_LIMIT) {
		pc_close(&watch->dumps.items[0].copy.fd);
		memmove(watch->dumps.items, watch->dumps.items + 1,
			--watch->dumps.count * sizeof(*watch->dumps.items));
	}
	struct watched_dump *dump = vec_add(&watch->dumps);
	if (dump)
		*dump = (struct watched_dump){ .copy = {
						       .fd = pc_move_fd(fd), .pid = watch->pid } };
	return dump;
}

static struct pc_error *take_sighting(struct jit_watch *watch, const struct dump_sighting *sighting)
{
	vec_for_each (dump, &watch->dumps)
		if (dump->serial == sighting->id.serial)
			return NULL;
	PC_AUTO_CLOSE int fd = mapped_file_open(watch->guard, &sighting->where, &sighting->id);
	struct watched_dump *dump = fd >= 0 ? dump_for(watch, &fd) : NULL;
	if (!dump)
		return NULL;
	if (!watch->has_ended)
		watch->writer.clock_offset_ns =
			namespaces_clock_offset(mount_guard_roots(watch->guard), watch->pid) ?:
			watch->writer.clock_offset_ns;
	dump->serial = sighting->id.serial;
	dump->mapped_ns = sighting->id.first_mapped_ns;
	dump->listed = false;
	jit_copy_look_at_dump(&dump->copy);
	return copy_dump(watch, dump);
}

static struct pc_error *look_at_files(struct jit_watch *watch)
{
	struct pc_error *error = look_at_map(watch);
	vec_for_each (dump, &watch->dumps)
		if (dump->copy.number || dump->mapped_ns >= watch->born_ns)
			error = pc_error_first(error, copy_dump(watch, dump));
	return error;
}

struct pc_error *jit_watch_look(struct jit_watch *watch, enum jit_look look)
{
	struct pc_error *error = NULL;
	if (!watch->attached) {
		attach_first(watch);
	} else if (look != LOOK_QUICK || watch->noted) {
		check_alive(watch);
		/* The pid may have gone to a new process, so the old one's files get a last look.
		 */
		if (watch->has_ended && watch->noted) {
			error = look_at_files(watch);
			attach(watch);
		} else if (!watch->has_ended && (watch->noted || watch->map.fd < 0)) {
			read_surroundings(watch);
		}
	}
	vec_for_each (sighting, &watch->sightings) {
		error = pc_error_first(error, take_sighting(watch, *sighting));
		free(*sighting);
	}
	watch->sightings.count = 0;
	error = pc_error_first(error, look_at_files(watch));
	if (look == LOOK_LAST && !watch->has_ended)
		error = pc_error_first(error, jit_copy_end_map(&watch->map, watch->piece_fd));
	return error;
}

bool jit_watch_is_cut(const struct jit_watch *watch)
{
	bool cut = watch->map.cut;
	vec_for_each (dump, &watch->dumps)
		cut |= dump->copy.cut;
	return cut;
}
