/* Gets the binaries of sampled processes into the cache.
 *
 * Each file has one job, which first opens it and then, if it is wanted, moves to a second queue to
 * copy it. So an opening, which races with the end of a process, never waits behind a long copy.
 * Even closing can block, so jobs do that too.
 *
 * Another file may take the place of one with a build id and have that id too. So such a file is
 * opened again when it is mapped again, to see which version is there. Of mappings that closely
 * follow each other the model tells only the first two, and so there is one more look after any but
 * a file's first.
 */
#include "capture/track/workers/binary_saver.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/job_queue.h"
#include "base/map.h"
#include "capture/track/workers/container.h"
#include "symbols/files/cache_files.h"
#include "symbols/files/versions.h"

/* Lanes tell of a sample within about a second. */
#define HOLD_NS (3 * NS_PER_S)

/* A long recording outlasts what the cache holds. */
#define KEPT_NS (600 * NS_PER_S)

/* As long as the model keeps quiet about a file that is mapped again. */
#define LOOK_AGAIN_NS (100 * NS_PER_MS)

/* Every program maps the same few packaged files, and a new package brings a new build id. */
#define LOOK_AT_PACKAGE_AGAIN_NS (10 * NS_PER_S)

/* A file without a build id may be another at each mapping; one not found may turn up. */
#define UNSURE_NS (10 * NS_PER_MS)
#define MISSING_NS NS_PER_S

/* The user is told when a run has put this much into the cache. */
#define MUCH_BYTES 200000000

/* A copy also sleeps when the disk that it goes to is busy. */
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

	/* For a file with a build id. */
	uint64_t content; /* of the version that was seen last */
	uint64_t looked_ns;
	uint64_t kept_until_ns; /* the cache need not be asked about that version before then */
	uint64_t last_look_ns;	/* when that is due; 0 unless it awaits one */
	bool sampled, in_last_look;
	bool contained, debug_sought; /* a container may have a debug file for that version */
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
	VEC(struct saved_file *) held;	   /* those with a descriptor, oldest first */
	VEC(struct saved_file *) awaiting; /* a last look */
	struct chore kernel, closing;
	uint64_t close_before_ns; /* files that were opened earlier */
	bool warned, stopped;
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

static uint64_t look_again_ns(const struct binary_id *id)
{
	return cache_is_packaged(id->path) ? LOOK_AT_PACKAGE_AGAIN_NS : LOOK_AGAIN_NS;
}

static void open_file(struct job *job);
static void copy_file(struct job *job);

/* Called with the lock, which it gives up. Queues what the file needs next, if anything. */
static void go_on(struct saved_file *file, bool opens)
{
	struct binary_saver *saver = file->saver;
	bool busy = file->busy = opens || file->wanted;
	file->job.run = opens ? open_file : copy_file;
	pthread_mutex_unlock(&saver->lock);
	if (busy)
		job_queue_add(opens ? saver->opening : saver->copying, &file->job, JOB_URGENT);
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

/* Gives -1 also if the file now has its code elsewhere than this object. */
static int open_and_see(
	struct saved_file *file, const struct sighting *where, struct stamped_fingerprint *ret)
{
	struct binary_saver *saver = file->saver;
	const struct binary_id *id = file->object->id;
	*ret = (struct stamped_fingerprint){ 0 };
	PC_AUTO_CLOSE int fd = mapped_file_open(saver->options.guard, where, id);
	if (fd < 0 || !id->history)
		return pc_move_fd(&fd);
	struct stamped_fingerprint seen = { 0 };
	if (saver->cache && !file->content)
		seen = cache_recall(saver->cache, &id->build_id);
	bool runs =
		where->mapped_ns && mapped_file_is_program(saver->options.guard, where->pid, fd);
	if (!file_versions_see(id, fd, runs ? where->mapped_ns : 0, &seen))
		return -1;
	*ret = seen;
	return pc_move_fd(&fd);
}

static void open_file(struct job *job)
{
	struct saved_file *file = PC_CONTAINER_OF(job, struct saved_file, job);
	struct binary_saver *saver = file->saver;
	pthread_mutex_lock(&saver->lock);
	struct sighting where = file->where;
	if (file->in_last_look)
		where = (struct sighting){ where.pid, where.parent_pid };
	file->in_last_look = false;
	pthread_mutex_unlock(&saver->lock);
	uint64_t now_ns = clock_now_ns();
	struct stamped_fingerprint seen;
	PC_AUTO_CLOSE int fd = open_and_see(file, &where, &seen);
	uint64_t content = seen.fingerprint.content;
	PC_AUTO_CLOSE int outdated_fd = -1;
	object_examine(file->object, fd);

	/* Only the file's own job touches what tells of the version. */
	bool is_other = content && content != file->content;
	if (is_other) {
		file->content = content;
		file->kept_until_ns = 0;
		file->debug_sought = false;
	}
	file->contained = saver->cache && content && !file->debug_sought &&
		container_holds(saver->options.guard, &where);
	/* Once a version has been seen, another with its build id does not stand in for it. */
	if (saver->cache && now_ns >= file->kept_until_ns && content == file->content &&
		cache_has(saver->cache, &file->object->id->build_id, &seen))
		file->kept_until_ns = now_ns + KEPT_NS;
	bool cached = now_ns < file->kept_until_ns && !file->contained;

	pthread_mutex_lock(&saver->lock);
	file->looked_ns = now_ns;
	file->wanted |= is_other && file->sampled;
	if (cached || !saver->cache) {
		file->wanted = false;
		const struct binary_id *id = file->object->id;
		uint64_t rest_ns = content ? look_again_ns(id) : LOOK_AGAIN_NS;
		file->settled_until_ns = now_ns + (id->history ? rest_ns : MISSING_NS);
	}
	if (is_other && file->fd >= 0)
		outdated_fd = take_descriptor(saver, file);
	if (!cached && fd >= 0 && file->fd < 0)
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
	struct stamped_fingerprint seen = { 0 };
	PC_AUTO_CLOSE int fd = given_fd >= 0 ? given_fd : open_and_see(file, where, &seen);
	file->content = seen.fingerprint.content ?: file->content;
	struct pc_error *error = fd >= 0 ? cache_keep(saver->cache, id, fd) : NULL;
	*ret_found = fd >= 0 && (!error || error->code != PC_ERROR_NOT_FOUND);
	if (*ret_found && id->build_id.size)
		file->kept_until_ns = clock_now_ns() + KEPT_NS;
	if (error || fd < 0 || !file->contained)
		return error;
	file->contained = false;
	PC_AUTO_CLOSE int debug_fd = container_open_debug(saver->options.guard, where, id, fd);
	/* If that process has ended, a later one may show it. */
	file->debug_sought = debug_fd >= 0 || container_holds(saver->options.guard, where);
	return debug_fd < 0 ? NULL : cache_keep_debug(saver->cache, id, file->content, debug_fd);
}

static void copy_file(struct job *job)
{
	struct saved_file *file = PC_CONTAINER_OF(job, struct saved_file, job);
	struct binary_saver *saver = file->saver;
	const struct binary_id *id = file->object->id;
	uint64_t rest_ns = id->build_id.size ? LOOK_AGAIN_NS : UNSURE_NS;
	if (id->kind == BINARY_VDSO)
		rest_ns = KEPT_NS;
	bool found;
	pthread_mutex_lock(&saver->lock);
	const struct sighting where = file->where;
	int fd = take_descriptor(saver, file);
	file->wanted = false;
	file->settled_until_ns = clock_now_ns() + rest_ns;
	pthread_mutex_unlock(&saver->lock);
	struct pc_error *error = copy_from(file, &where, fd, &found);

	pthread_mutex_lock(&saver->lock);
	if (!found && !id->history)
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

/* Called with the lock. Packages are not replaced within a moment of being run. */
static void await_last_look(struct saved_file *file, uint64_t now_ns)
{
	const struct binary_id *id = file->object->id;
	if (id->history && !cache_is_packaged(id->path) &&
		(file->last_look_ns || vec_push(&file->saver->awaiting, file)))
		file->last_look_ns = now_ns + LOOK_AGAIN_NS;
}

static void start_last_looks(struct binary_saver *saver, uint64_t due_ns)
{
	pthread_mutex_lock(&saver->lock);
	for (size_t at = 0; at < saver->awaiting.count;) {
		struct saved_file *file = saver->awaiting.items[at];
		if (file->busy || file->last_look_ns > due_ns) {
			at++;
			continue;
		}
		saver->awaiting.items[at] = saver->awaiting.items[--saver->awaiting.count];
		file->last_look_ns = 0;
		file->in_last_look = true;
		go_on(file, true);
		pthread_mutex_lock(&saver->lock);
	}
	pthread_mutex_unlock(&saver->lock);
}

/* Called with the lock. */
static bool needs_opening(const struct saved_file *file, uint64_t now_ns)
{
	const struct binary_id *id = file->object->id;
	bool may_be_other = id->history && now_ns >= file->looked_ns + look_again_ns(id);
	return id->kind != BINARY_VDSO && (file->fd < 0 || may_be_other);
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
	if (file) {
		bool mapped_before = file->where.pid || object->id->version;
		if (where->mapped_ns && mapped_before)
			await_last_look(file, now_ns);
		file->where = *where;
		file->sampled |= keep;
	}
	if (has_work)
		file->wanted |= saver->cache && (keep || is_vdso);
	if (has_work && !file->busy)
		go_on(file, needs_opening(file, now_ns));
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
	start_last_looks(saver, now_ns);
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

static void tell_growth(const struct binary_saver *saver)
{
	uint64_t bytes = saver->cache ? cache_copied_bytes(saver->cache) : 0;
	if (bytes >= MUCH_BYTES)
		notes_add(saver->options.notes, NOTE_INFO,
			"copied %ju MB of programs into the cache %s; 'percore cache --trim SIZE' "
			"shrinks it, and record -N keeps no copies",
			(uintmax_t)(bytes / 1000000), cache_path(saver->cache));
}

/* A file that was mapped again while it was being copied goes round once more. */
void binary_saver_finish(struct binary_saver *saver)
{
	for (int round = 0; round < 2; round++) {
		start_last_looks(saver, UINT64_MAX);
		job_queue_wait(saver->opening);
		job_queue_wait(saver->copying);
	}
	tell_growth(saver);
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
	vec_deinit(&saver->awaiting);
	cache_destroy(saver->cache);
	free(saver);
}

int binary_saver_recall(
	struct binary_saver *saver, const struct object *object, struct sighting *ret)
{
	pthread_mutex_lock(&saver->lock);
	const struct saved_file *file = map_pointer(&saver->files, object->number);
	*ret = file ? file->where : (struct sighting){ 0 };
	int fd = file && file->fd >= 0 ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
	pthread_mutex_unlock(&saver->lock);
	return fd;
}
