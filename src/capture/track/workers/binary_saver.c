/* Gets the binaries of sampled processes into the cache.
 *
 * Each file has one job, which first opens it and then, if it is wanted, moves to a second queue to
 * copy it. So an opening, which races with the end of a process, never waits behind a long copy.
 * Even closing can block, so jobs do that too.
 */
#include "capture/track/workers/binary_saver.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/job_queue.h"
#include "base/map.h"
#include "symbols/files/cache.h"

/* Lanes tell of a sample within about a second. */
#define HOLD_NS (3 * NS_PER_S)

/* A long recording outlasts what the cache holds. */
#define KEPT_NS (600 * NS_PER_S)

/* A file without a build id may be another at each mapping; one not found may turn up. */
#define UNSURE_NS (10 * NS_PER_MS)
#define MISSING_NS NS_PER_S

/* A copy also sleeps when the disk that it goes to is busy. */
#define OPENING_PATIENCE_NS (1200 * NS_PER_MS)
#define COPYING_PATIENCE_NS (5 * NS_PER_S)

struct saved_file {
	struct job job;
	struct binary_saver *saver;
	const struct object *object;
	struct sighting where;
	int fd;
	bool busy;   /* its job is queued or runs */
	bool wanted; /* a copy is to be made */
	uint64_t opened_ns;
	uint64_t settled_until_ns; /* there is nothing to do for it before then */
};

/** A job of which there is only one. */
struct chore {
	struct job job;
	struct binary_saver *saver;
	bool queued;
};

struct binary_saver {
	struct binary_saver_options options;
	struct cache *cache; /* NULL if nothing is copied */
	struct job_queue *opening, *copying;

	pthread_mutex_t lock; /* for all below; never held across I/O, or while a job is added */
	struct map files;     /* the object's number -> struct saved_file */
	VEC(struct saved_file *) held; /* those with a descriptor, oldest first */
	struct chore kernel, closing;
	uint64_t close_before_ns; /* files that were opened earlier */
	bool warned, stopped;
	struct binary_store *store;
};

static void keep_kernel(struct job *job);
static void close_old_files(struct job *job);

struct pc_error *binary_saver_create(
	const struct binary_saver_options *options, struct binary_saver **ret)
{
	struct binary_saver *saver = *ret = malloc(sizeof(*saver));
	PC_TRY_ALLOC(saver);
	*saver = (struct binary_saver){ .options = *options,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.kernel = { { keep_kernel }, saver },
		.closing = { { close_old_files }, saver } };
	PC_TRY(job_queue_create(
		&(struct job_queue_options){ "percore-open", 2, OPENING_PATIENCE_NS },
		&saver->opening));
	PC_TRY(job_queue_create(
		&(struct job_queue_options){ "percore-copy", 1, COPYING_PATIENCE_NS },
		&saver->copying));
	if (!options->copies)
		return NULL;
	PC_SCOPED(pc_error) struct pc_error *error = cache_open(&saver->cache);
	if (error)
		notes_add(options->notes, NOTE_INFO,
			"binaries are not kept, so report before you rebuild them: %s",
			error->message);
	return NULL;
}

/* Called with the lock. Says no more than one thing, however many files fail for one reason. */
static void complain(struct binary_saver *saver, const char *what, struct pc_error *error)
{
	if (error && error->code != PC_ERROR_NOT_FOUND && !saver->warned && !saver->stopped) {
		saver->warned = true;
		notes_add(saver->options.notes, NOTE_INFO, "could not keep a copy of %s: %s", what,
			error->message);
	}
	pc_error_destroy(error);
}

/* Called with the lock. Takes a file's descriptor out of those held. */
static int take_descriptor(struct binary_saver *saver, struct saved_file *file)
{
	size_t kept = 0;
	vec_for_each (other, &saver->held)
		if (*other != file)
			saver->held.items[kept++] = *other;
	saver->held.count = kept;
	return pc_move_fd(&file->fd);
}

/* Called with the lock. The oldest descriptor that no job needs, if it is older than this. */
static struct saved_file *oldest_idle(const struct binary_saver *saver, uint64_t before_ns)
{
	vec_for_each (file, &saver->held)
		if (!(*file)->busy)
			return (*file)->opened_ns < before_ns ? *file : NULL;
	return NULL;
}

static void open_file(struct job *job);
static void copy_file(struct job *job);

/* Called with the lock, which it gives up. Queues what the file needs next, if anything. */
static void go_on(struct saved_file *file, bool needs_opening)
{
	struct binary_saver *saver = file->saver;
	bool busy = file->busy = needs_opening || file->wanted;
	file->job.run = needs_opening ? open_file : copy_file;
	pthread_mutex_unlock(&saver->lock);
	if (busy)
		job_queue_add(
			needs_opening ? saver->opening : saver->copying, &file->job, JOB_URGENT);
}

/* Called with the lock. Gives back the descriptor that there is no room for. */
static int hold(struct binary_saver *saver, struct saved_file *file, int fd)
{
	int dropped = -1;
	if (saver->held.count == BINARY_SAVER_DESCRIPTOR_LIMIT) {
		struct saved_file *oldest = oldest_idle(saver, UINT64_MAX);
		if (!oldest)
			return fd;
		dropped = take_descriptor(saver, oldest);
	}
	if (!vec_push(&saver->held, file))
		return fd;
	file->fd = fd;
	file->opened_ns = clock_now_ns();
	return dropped;
}

static void open_file(struct job *job)
{
	struct saved_file *file = PC_CONTAINER_OF(job, struct saved_file, job);
	struct binary_saver *saver = file->saver;
	const struct binary_id *id = file->object->id;
	pthread_mutex_lock(&saver->lock);
	const struct sighting where = file->where;
	pthread_mutex_unlock(&saver->lock);
	PC_AUTO_CLOSE int fd = mapped_file_open(saver->options.guard, &where, id);
	bool cached = saver->cache && cache_has(saver->cache, &id->build_id, fd);

	pthread_mutex_lock(&saver->lock);
	if (cached || !saver->cache) {
		file->wanted = false;
		file->settled_until_ns = clock_now_ns() + (cached ? KEPT_NS : MISSING_NS);
	}
	if (!cached && fd >= 0)
		fd = hold(saver, file, fd);
	go_on(file, false);
}

static struct pc_error *copy_from(
	struct saved_file *file, const struct sighting *where, int given_fd, bool *ret_found)
{
	struct binary_saver *saver = file->saver;
	const struct binary_id *id = file->object->id;
	*ret_found = true;
	if (id->kind == BINARY_VDSO)
		return cache_keep_vdso(
			saver->cache, id, mount_guard_roots(saver->options.guard)->sys);
	PC_AUTO_CLOSE int fd =
		given_fd >= 0 ? given_fd : mapped_file_open(saver->options.guard, where, id);
	struct pc_error *error = fd >= 0 ? cache_keep(saver->cache, id, fd) : NULL;
	*ret_found = fd >= 0 ? !error || error->code != PC_ERROR_NOT_FOUND :
			       cache_has(saver->cache, &id->build_id, -1);
	return error;
}

static void copy_file(struct job *job)
{
	struct saved_file *file = PC_CONTAINER_OF(job, struct saved_file, job);
	struct binary_saver *saver = file->saver;
	const struct binary_id *id = file->object->id;
	bool lasting = id->build_id.size || id->kind == BINARY_VDSO, found;
	pthread_mutex_lock(&saver->lock);
	const struct sighting where = file->where;
	int fd = take_descriptor(saver, file);
	file->wanted = false;
	file->settled_until_ns = clock_now_ns() + (lasting ? KEPT_NS : UNSURE_NS);
	pthread_mutex_unlock(&saver->lock);
	struct pc_error *error = copy_from(file, &where, fd, &found);

	pthread_mutex_lock(&saver->lock);
	if (!found)
		file->settled_until_ns = clock_now_ns() + MISSING_NS;
	complain(saver, id->kind == BINARY_VDSO ? "the vdso" : id->path, error);
	go_on(file, file->wanted);
}

/* Called with the lock. NULL without memory. */
static struct saved_file *file_of(struct binary_saver *saver, const struct object *object)
{
	struct saved_file *file = map_pointer(&saver->files, object->number);
	if (file || !(file = malloc(sizeof(*file))))
		return file;
	*file = (struct saved_file){ .saver = saver, .object = object, .fd = -1 };
	struct map_entry *entry = map_insert(&saver->files, object->number, NULL);
	if (entry)
		return entry->pointer = file;
	free(file);
	return NULL;
}

struct pc_error *binary_saver_note(struct binary_saver *saver, const struct object *object,
	const struct sighting *where, uint64_t now_ns, bool keep)
{
	bool is_vdso = object->id->kind == BINARY_VDSO;
	if (object->transient || (object->id->kind != BINARY_FILE && !is_vdso))
		return NULL;
	pthread_mutex_lock(&saver->lock);
	struct saved_file *file = file_of(saver, object);
	bool has_work = file && now_ns >= file->settled_until_ns;
	if (file)
		file->where = *where;
	if (has_work)
		file->wanted |= saver->cache && (keep || is_vdso);
	if (has_work && !file->busy)
		go_on(file, file->fd < 0 && !is_vdso);
	else
		pthread_mutex_unlock(&saver->lock);
	PC_TRY_ALLOC(file);
	return NULL;
}

static void queue_chore(struct chore *chore, struct job_queue *queue)
{
	pthread_mutex_lock(&chore->saver->lock);
	bool was_queued = chore->queued;
	chore->queued = true;
	pthread_mutex_unlock(&chore->saver->lock);
	if (!was_queued)
		job_queue_add(queue, &chore->job, JOB_ORDINARY);
}

/* From here on it can be queued again. */
static struct binary_saver *begin_chore(struct job *job)
{
	struct chore *chore = PC_CONTAINER_OF(job, struct chore, job);
	pthread_mutex_lock(&chore->saver->lock);
	chore->queued = false;
	pthread_mutex_unlock(&chore->saver->lock);
	return chore->saver;
}

static void keep_kernel(struct job *job)
{
	struct binary_saver *saver = begin_chore(job);
	const struct sys_roots *roots = mount_guard_roots(saver->options.guard);
	struct pc_error *error = cache_keep_kernel(saver->cache, roots->proc, roots->sys);
	pthread_mutex_lock(&saver->lock);
	complain(saver, "the kernel's symbols", error);
	pthread_mutex_unlock(&saver->lock);
}

void binary_saver_keep_kernel(struct binary_saver *saver)
{
	if (saver->cache)
		queue_chore(&saver->kernel, saver->copying);
}

static void close_old_files(struct job *job)
{
	struct binary_saver *saver = begin_chore(job);
	for (;;) {
		pthread_mutex_lock(&saver->lock);
		struct saved_file *file = oldest_idle(saver, saver->close_before_ns);
		int fd = file ? take_descriptor(saver, file) : -1;
		pthread_mutex_unlock(&saver->lock);
		if (!file)
			return;
		close(fd);
	}
}

static void close_before(struct binary_saver *saver, uint64_t time_ns)
{
	pthread_mutex_lock(&saver->lock);
	saver->close_before_ns = time_ns;
	bool any = oldest_idle(saver, time_ns);
	pthread_mutex_unlock(&saver->lock);
	if (any)
		queue_chore(&saver->closing, saver->opening);
}

void binary_saver_expire(struct binary_saver *saver, uint64_t now_ns)
{
	close_before(saver, now_ns - PC_MIN(now_ns, HOLD_NS));
}

void binary_saver_await_opening(struct binary_saver *saver)
{
	job_queue_wait(saver->opening);
}

/* Gives a file whose job has not ended, or NULL. */
static const struct saved_file *any_busy(struct binary_saver *saver)
{
	const struct saved_file *busy = NULL;
	pthread_mutex_lock(&saver->lock);
	map_for_each (entry, &saver->files)
		if (((const struct saved_file *)entry->pointer)->busy)
			busy = entry->pointer;
	pthread_mutex_unlock(&saver->lock);
	return busy;
}

/* A file that was mapped again while it was being copied goes round once more. */
void binary_saver_finish(struct binary_saver *saver)
{
	for (int round = 0; round < 2; round++) {
		job_queue_wait(saver->opening);
		job_queue_wait(saver->copying);
	}
	const struct saved_file *stuck = any_busy(saver);
	if (stuck)
		mount_guard_blame(saver->options.guard, stuck->object->path);
}

bool binary_saver_stop(struct binary_saver *saver)
{
	if (!saver)
		return true;
	if (saver->opening) {
		close_before(saver, UINT64_MAX);
		job_queue_wait(saver->opening);
	}
	pthread_mutex_lock(&saver->lock);
	saver->stopped = true;
	pthread_mutex_unlock(&saver->lock);
	bool ended = job_queue_stop(saver->opening);
	return job_queue_stop(saver->copying) && ended;
}

void binary_saver_destroy(struct binary_saver *saver)
{
	if (!saver)
		return;
	job_queue_destroy(saver->opening);
	job_queue_destroy(saver->copying);
	map_for_each (entry, &saver->files) {
		pc_close(&((struct saved_file *)entry->pointer)->fd);
		free(entry->pointer);
	}
	map_deinit(&saver->files);
	vec_deinit(&saver->held);
	binary_store_destroy(saver->store);
	cache_destroy(saver->cache);
	free(saver);
}

/** One call of binary_saver_open(). */
struct lookup {
	struct job job;
	struct binary_saver *saver;
	const struct object *object;
	int fd;
	struct pc_error *error;
};

static struct pc_error *open_from_store(
	struct binary_saver *saver, const struct binary_id *id, int *ret_fd)
{
	const struct binary_store_options options = { .live = true, .offline = true };
	struct binary_store *store = shared_observe(&saver->store), *first = NULL;
	if (!store) {
		PC_TRY(binary_store_create(&options, &store));
		if (!shared_swap_if(&saver->store, &first, store)) {
			binary_store_destroy(store);
			store = first;
		}
	}
	struct binary *binary;
	PC_TRY(binary_store_get(store, id, &binary));
	*ret_fd = binary_open(binary);
	return NULL;
}

static void look_up(struct job *job)
{
	struct lookup *lookup = PC_CONTAINER_OF(job, struct lookup, job);
	struct binary_saver *saver = lookup->saver;
	const struct binary_id *id = lookup->object->id;
	struct sighting where = { 0 };
	pthread_mutex_lock(&saver->lock);
	const struct saved_file *file = map_pointer(&saver->files, lookup->object->number);
	if (file) {
		where = file->where;
		lookup->fd = file->fd < 0 ? -1 : fcntl(file->fd, F_DUPFD_CLOEXEC, 0);
	}
	pthread_mutex_unlock(&saver->lock);
	if (lookup->fd < 0 && id->kind == BINARY_FILE)
		lookup->fd = mapped_file_open(saver->options.guard, &where, id);
	/* The store would try the path again. */
	struct mount_guard *guard = saver->options.guard;
	if (lookup->fd < 0 &&
		!mount_guard_is_silent(
			guard, proc_living_thread(mount_guard_roots(guard), where.pid), id->path))
		lookup->error = open_from_store(saver, id, &lookup->fd);
}

static void drop_lookup(struct job *job)
{
	struct lookup *lookup = PC_CONTAINER_OF(job, struct lookup, job);
	pc_close(&lookup->fd);
	pc_error_destroy(lookup->error);
	free(lookup);
}

struct pc_error *binary_saver_open(
	struct binary_saver *saver, const struct object *object, int *ret_fd)
{
	struct lookup *lookup = object->transient ? NULL : malloc(sizeof(*lookup));
	int fd = -1;
	PC_TRY_ALLOC(lookup || object->transient);
	if (lookup) {
		*lookup = (struct lookup){ { look_up, drop_lookup }, saver, object, .fd = -1 };
		if (job_queue_call(saver->opening, &lookup->job)) {
			PC_AUTO_FREE struct lookup *done = lookup;
			PC_TRY(done->error);
			fd = done->fd;
		} else {
			mount_guard_blame(saver->options.guard, object->path);
		}
	}
	if (fd < 0)
		return pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY,
			"%s is no longer the file that was mapped, or does not answer",
			object->path);
	*ret_fd = fd;
	return NULL;
}
