/* Runs each reading as a job, and gathers the results on a stack that needs no lock. */
#include "capture/track/workers/proc_readers.h"

#include <sys/eventfd.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/job_queue.h"
#include "capture/track/workers/build_ids.h"
#include "capture/track/workers/fixed_maps.h"
#include "capture/track/workers/read_process.h"

#define PATIENCE_NS NS_PER_S

struct reading_job {
	struct job job;
	struct proc_readers *readers;
	bool urgent;
	struct reading reading;
	struct reading_job *earlier;
};

struct proc_readers {
	struct proc_readers_options options;
	struct job_queue *queue;
	struct build_ids *build_ids;
	struct fixed_maps *fixed_maps;
	struct kernel_maps kernel_maps; /* the job's, while kernel_asked is set */
	bool kernel_asked;
	size_t untaken;
	bool moved; /* a process has been asked about, or answered for, since moved_ns was set */
	uint64_t moved_ns;

	/* Shared with the jobs. */
	bool finds_fixed;
	size_t unfinished;
	struct reading_job *latest;
};

struct pc_error *proc_readers_create(
	const struct proc_readers_options *options, struct proc_readers **ret)
{
	struct proc_readers *readers = *ret = calloc(1, sizeof(*readers));
	PC_TRY_ALLOC(readers);
	readers->options = *options;
	PC_TRY(build_ids_create(
		options->guard, options->width, options->file_patience_ns, &readers->build_ids));
	PC_TRY(fixed_maps_create(
		options->guard, options->width, options->file_patience_ns, &readers->fixed_maps));
	return job_queue_create(
		&(struct job_queue_options){ "percore-proc", options->width, PATIENCE_NS },
		&readers->queue);
}

static void reading_job_destroy(struct reading_job *job)
{
	struct proc_readers *readers = job->readers;
	readers->moved |= job->reading.kind != READING_KERNEL;
	readers->kernel_asked &= job->reading.kind != READING_KERNEL;
	if (!--readers->untaken)
		build_ids_forget(readers->build_ids);
	pc_error_destroy(job->reading.error);
	vec_deinit(&job->reading.pids);
	snapshot_destroy(job->reading.snapshot);
	vec_deinit(&job->reading.records);
	free(job);
}

bool proc_readers_stop(struct proc_readers *readers)
{
	if (!readers)
		return true;
	bool ended = job_queue_stop(readers->queue);
	ended &= fixed_maps_stop(readers->fixed_maps);
	return build_ids_stop(readers->build_ids) && ended;
}

void proc_readers_destroy(struct proc_readers *readers)
{
	if (!readers)
		return;
	job_queue_destroy(readers->queue);
	for (struct reading_job *job = readers->latest, *earlier; job; job = earlier) {
		earlier = job->earlier;
		reading_job_destroy(job);
	}
	build_ids_destroy(readers->build_ids);
	fixed_maps_destroy(readers->fixed_maps);
	kernel_maps_deinit(&readers->kernel_maps);
	free(readers);
}

static uint32_t read_owner(const struct sys_roots *roots, uint32_t pid)
{
	struct proc_status status;
	return pc_failed(proc_read_status(roots, pid, &status)) ? SAMPLE_NO_ID : status.uid;
}

static struct pc_error *read_snapshot(struct proc_readers *readers, struct reading *reading)
{
	const struct proc_readers_options *options = &readers->options;
	const struct sys_roots *roots = mount_guard_roots(options->guard);
	PC_TRY(read_process(roots, reading->pid, options->maps, &reading->snapshot));
	if (options->owners)
		reading->snapshot->uid = read_owner(roots, reading->pid);
	PC_TRY(build_ids_fill(readers->build_ids, reading->snapshot));
	if (shared_observe(&readers->finds_fixed))
		PC_TRY(fixed_maps_find(readers->fixed_maps, reading->snapshot));
	return snapshot_encode(reading->snapshot, &options->source);
}

static struct pc_error *read_any(struct proc_readers *readers, struct reading *reading)
{
	const struct sys_roots *roots = mount_guard_roots(readers->options.guard);
	reading->start_ns = clock_now_ns();
	switch (reading->kind) {
	case READING_LISTING:
		return proc_list_processes(roots, &reading->pids);
	case READING_SNAPSHOT:
		return read_snapshot(readers, reading);
	case READING_OWNER:
		reading->uid = read_owner(roots, reading->pid);
		return NULL;
	default:
		return kernel_maps_read(&readers->kernel_maps, roots, &reading->records);
	}
}

static void run_reading(struct job *queued)
{
	struct reading_job *job = PC_CONTAINER_OF(queued, struct reading_job, job);
	struct proc_readers *readers = job->readers;
	job->reading.error = read_any(readers, &job->reading);
	bool pressing = job->urgent || job->reading.kind == READING_LISTING;
	bool quiet = job->reading.kind == READING_KERNEL && !job->reading.records.count;
	job->earlier = shared_observe(&readers->latest);
	while (!shared_swap_if(&readers->latest, &job->earlier, job))
		;
	bool last = shared_add(&readers->unfinished, -1) == 1;
	if (pressing || (last && !quiet))
		eventfd_write(readers->options.wake_fd, 1);
}

/* Only the thread that asks ever cancels. */
static void drop_reading(struct job *queued)
{
	struct reading_job *job = PC_CONTAINER_OF(queued, struct reading_job, job);
	shared_add(&job->readers->unfinished, -1);
	reading_job_destroy(job);
}

struct pc_error *proc_readers_ask(
	struct proc_readers *readers, enum reading_kind kind, uint32_t pid, bool urgent)
{
	if (kind == READING_KERNEL && readers->kernel_asked)
		return NULL;
	struct reading_job *job = malloc(sizeof(*job));
	PC_TRY_ALLOC(job);
	*job = (struct reading_job){ { run_reading, drop_reading }, readers, urgent,
		{ kind, pid } };
	readers->kernel_asked |= kind == READING_KERNEL;
	readers->moved |= kind != READING_KERNEL;
	readers->untaken++;
	shared_add(&readers->unfinished, 1);
	job_queue_add(readers->queue, &job->job, urgent ? JOB_URGENT : JOB_ORDINARY);
	return NULL; /* NOLINT(clang-analyzer-unix.Malloc): the queue owns the job */
}

void proc_readers_find_fixed(struct proc_readers *readers)
{
	shared_publish(&readers->finds_fixed, true);
}

struct pc_error *proc_readers_read_kernel(struct proc_readers *readers, struct sideband_vec *out)
{
	if (readers->kernel_asked)
		return NULL;
	return kernel_maps_read(
		&readers->kernel_maps, mount_guard_roots(readers->options.guard), out);
}

void proc_readers_cancel(struct proc_readers *readers)
{
	job_queue_cancel(readers->queue, JOB_ORDINARY);
}

bool proc_readers_are_busy(struct proc_readers *readers, uint64_t now_ns)
{
	if (readers->moved)
		readers->moved_ns = now_ns;
	readers->moved = false;
	return readers->untaken > readers->kernel_asked && now_ns < readers->moved_ns + PATIENCE_NS;
}

struct pc_error *proc_readers_take(struct proc_readers *readers, reading_fn *take, void *context)
{
	if (!readers->untaken)
		return NULL;
	struct reading_job *first = NULL, *next;
	for (struct reading_job *job = shared_swap(&readers->latest, NULL); job; job = next) {
		next = job->earlier;
		job->earlier = first;
		first = job;
	}
	struct pc_error *error = NULL;
	for (struct reading_job *job = first; job; job = next) {
		next = job->earlier;
		if (!error)
			error = PC_MOVE(job->reading.error) ?: take(context, &job->reading);
		reading_job_destroy(job);
	}
	return error;
}
