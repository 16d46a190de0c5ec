/* Reads one process from /proc. */
#include "capture/track/workers/read_process.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "sys/task_stat.h"

/* Records of the kernel's hold no more; /proc adds a worker's current job to its name. */
#define COMM_LENGTH 15

static struct pc_error *add_mapping(void *context, const struct proc_mapping *mapping)
{
	struct snapshot *snapshot = context;
	struct sideband *record = vec_add(&snapshot->maps);
	PC_TRY_ALLOC(record);
	record->kind = SIDEBAND_MMAP;
	record->cpumode = PERF_RECORD_MISC_USER;
	record->pid = record->tid = snapshot->pid;
	record->mmap = (struct sideband_mmap){
		.start = mapping->start,
		.size = mapping->end - mapping->start,
		.pgoff = mapping->pgoff,
		.path = *mapping->path ? arena_string(&snapshot->paths, mapping->path) : "//anon",
		.prot = mapping->prot,
		.flags = mapping->shared ? MAP_SHARED : MAP_PRIVATE,
		.executable = mapping->prot & PROT_EXEC,
		.major = mapping->major,
		.minor = mapping->minor,
		.inode = mapping->inode,
	};
	PC_TRY_ALLOC(record->mmap.path);
	return NULL;
}

/* A process that has gone, or that is closed to us, is simply not described. */
static struct pc_error *only_if_ours(struct pc_error *error)
{
	if (error && error->code == PC_ERROR_OS && error->os_errno != EMFILE &&
		error->os_errno != ENFILE && error->os_errno != ENOMEM) {
		pc_error_destroy(error);
		return NULL;
	}
	return error;
}

/* A leader that has exited shows no mappings, or refuses to, though its other threads run on. Any
 * of them may also end while it is being read, and then has shown only some. */
static struct pc_error *read_maps(struct snapshot *snapshot, int process_fd, bool data)
{
	const struct proc_maps_options options = { .data = data };
	struct pc_error *error = proc_read_maps(process_fd, &options, add_mapping, snapshot);
	for (size_t at = 1; (error || !snapshot->maps.count) && at < snapshot->threads.count;
		at++) {
		if (error && !proc_is_gone(error) && !snapshot->leader_exited)
			break;
		char path[32];
		snprintf(path, sizeof(path), "task/%u", snapshot->threads.items[at].tid);
		PC_AUTO_CLOSE int fd = openat(process_fd, path, O_PATH | O_CLOEXEC);
		if (fd < 0)
			continue;
		PC_TRY(only_if_ours(error));
		snapshot->maps.count = 0;
		error = proc_read_maps(fd, &options, add_mapping, snapshot);
	}
	return error;
}

static struct pc_error *read_folder(
	struct snapshot *snapshot, const struct sys_roots *roots, enum tracked_maps maps)
{
	PC_AUTO_CLOSE int fd = -1;
	struct task_stat stat;
	PC_TRY(sys_open_folder(roots->proc, &fd, "%u", snapshot->pid));
	PC_TRY(task_stat_read_in(fd, &stat));
	snapshot->parent_pid = stat.parent_pid;
	snapshot->kernel_thread = stat.kernel_thread;
	snapshot->leader_exited = stat.state == 'Z' || stat.state == 'X';
	uint64_t age_ns = clock_read_ns(CLOCK_BOOTTIME) - stat.start_ns;
	snapshot->born_ns = snapshot->start_ns - PC_MIN(age_ns, snapshot->start_ns);
	if (stat.thread_count > 1) {
		PC_TRY(proc_read_threads(fd, &snapshot->threads));
	} else {
		struct proc_thread *leader = vec_add(&snapshot->threads);
		PC_TRY_ALLOC(leader);
		leader->tid = snapshot->pid;
		memcpy(leader->comm, stat.comm, sizeof(leader->comm));
	}
	if (stat.kernel_thread)
		return NULL;
	snapshot->omits_maps =
		maps == TRACK_NO_MAPS && (!snapshot->leader_exited || stat.thread_count > 1);
	return maps == TRACK_NO_MAPS ? NULL : read_maps(snapshot, fd, maps == TRACK_ALL_MAPS);
}

struct pc_error *read_process(
	const struct sys_roots *roots, uint32_t pid, enum tracked_maps maps, struct snapshot **ret)
{
	PC_SCOPED(snapshot) struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
	PC_TRY_ALLOC(snapshot);
	snapshot->pid = pid;
	snapshot->uid = SAMPLE_NO_ID;
	snapshot->start_ns = clock_now_ns();
	PC_TRY(only_if_ours(read_folder(snapshot, roots, maps)));
	snapshot->end_ns = clock_now_ns();
	/* /proc also answers to the id of a thread that has taken the place of a process. */
	if (snapshot->threads.count && snapshot->threads.items[0].tid != pid) {
		snapshot->threads.count = snapshot->maps.count = 0;
		snapshot->omits_maps = false;
	}
	vec_for_each (thread, &snapshot->threads)
		thread->comm[COMM_LENGTH] = '\0';
	*ret = PC_MOVE(snapshot);
	return NULL;
}
