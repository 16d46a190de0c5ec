/* Opens the very file of an object for whoever needs it during the run. */
#include "capture/track/workers/object_opener.h"

#include "base/atomics.h"
#include "base/clock.h"
#include "base/job_queue.h"
#include "symbols/files/versions.h"

struct object_opener {
	struct mount_guard *guard;
	struct binary_saver *saver;
	struct job_queue *queue;
	struct binary_store *store; /* shared: made on first need */
};

struct pc_error *object_opener_create(
	struct mount_guard *guard, struct binary_saver *saver, struct object_opener **ret)
{
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct object_opener){ guard, saver };
	return job_queue_create(
		&(struct job_queue_options){ "percore-open", 2, OPENING_PATIENCE_NS },
		&(*ret)->queue);
}

bool object_opener_stop(struct object_opener *opener)
{
	return !opener || job_queue_stop(opener->queue);
}

void object_opener_destroy(struct object_opener *opener)
{
	if (!opener)
		return;
	job_queue_destroy(opener->queue);
	binary_store_destroy(opener->store);
	free(opener);
}

/** One call of object_opener_open(). */
struct lookup {
	struct job job;
	struct object_opener *opener;
	const struct object *object;
	int fd;
	struct pc_error *error;
};

static struct pc_error *open_from_store(
	struct object_opener *opener, const struct binary_id *id, int *ret_fd)
{
	const struct binary_store_options options = { .live = true, .offline = true };
	struct binary_store *store = shared_observe(&opener->store), *first = NULL;
	if (!store) {
		PC_TRY(binary_store_create(&options, &store));
		if (!shared_swap_if(&opener->store, &first, store)) {
			binary_store_destroy(store);
			store = first;
		}
	}
	struct binary *binary;
	PC_TRY(binary_store_get(store, id, &binary));
	*ret_fd = binary_open(binary);
	return NULL;
}

static void close_unless_admitted(const struct binary_id *id, int *fd)
{
	struct stamped_fingerprint seen = { 0 };
	if (*fd < 0 || !id->history)
		return;
	bool fits = file_versions_see(id, *fd, 0, &seen);
	const struct file_evidence evidence = file_versions_evidence(id);
	if (!fits || !file_evidence_admits(&evidence, id, &seen.fingerprint))
		pc_close(fd);
}

static void look_up(struct job *job)
{
	struct lookup *lookup = PC_CONTAINER_OF(job, struct lookup, job);
	struct object_opener *opener = lookup->opener;
	const struct binary_id *id = lookup->object->id;
	struct sighting where;
	lookup->fd = binary_saver_recall(opener->saver, lookup->object, &where);
	close_unless_admitted(id, &lookup->fd);
	if (lookup->fd < 0 && id->kind == BINARY_FILE) {
		lookup->fd = mapped_file_open(opener->guard, &where, id);
		close_unless_admitted(id, &lookup->fd);
	}
	/* The store would try the path again. */
	struct mount_guard *guard = opener->guard;
	if (lookup->fd < 0 &&
		!mount_guard_is_silent(
			guard, proc_living_thread(mount_guard_roots(guard), where.pid), id->path))
		lookup->error = open_from_store(opener, id, &lookup->fd);
}

static void drop_lookup(struct job *job)
{
	struct lookup *lookup = PC_CONTAINER_OF(job, struct lookup, job);
	pc_close(&lookup->fd);
	pc_error_destroy(lookup->error);
	free(lookup);
}

struct pc_error *object_opener_open(
	struct object_opener *opener, const struct object *object, int *ret_fd)
{
	struct lookup *lookup = object->transient ? NULL : malloc(sizeof(*lookup));
	int fd = -1;
	PC_TRY_ALLOC(lookup || object->transient);
	if (lookup) {
		*lookup = (struct lookup){ { look_up, drop_lookup }, opener, object, .fd = -1 };
		if (job_queue_call(opener->queue, &lookup->job)) {
			PC_AUTO_FREE struct lookup *done = lookup;
			PC_TRY(done->error);
			fd = done->fd;
		} else {
			mount_guard_blame(opener->guard, object->path);
		}
	}
	if (fd < 0)
		return pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY,
			"%s is no longer the file that was mapped, or does not answer",
			object->path);
	*ret_fd = fd;
	return NULL;
}
