/* Gets the binaries of sampled processes into the cache, on a thread of its own. */
#include "capture/track/keeper.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/vec.h"
#include "symbols/cache.h"

/* Lanes tell of a sample within about a second. */
#define HOLD_NS (3 * NS_PER_S)

/* A long recording outlasts what the cache holds. */
#define KEPT_NS (600 * NS_PER_S)

/* A file without a build id may be another at each mapping; one not found may turn up. */
#define UNSURE_NS (10 * NS_PER_MS)
#define MISSING_NS NS_PER_S

struct entry {
	const struct object *object;
	struct sighting where;
	int fd;
	bool queued;
	uint64_t opened_ns;
	uint64_t settled_until_ns; /* there is nothing to do for it before then */
};

struct keeper {
	struct keeper_options options;
	struct cache *cache; /* NULL if nothing is copied */

	pthread_mutex_t lock; /* for all below; never held while a file is opened or copied */
	pthread_cond_t asked;
	pthread_t thread;
	bool has_thread, closing, kernel_wanted, vdso_wanted, warned;
	VEC(struct entry) entries; /* by the object's number */
	struct u32_vec held;	   /* those with a descriptor, oldest first */
	struct u32_vec queue;
	struct binary_store *store;
};

struct pc_error *keeper_create(const struct keeper_options *options, struct keeper **ret)
{
	struct keeper *keeper = calloc(1, sizeof(*keeper));
	PC_TRY_ALLOC(keeper);
	keeper->options = *options;
	pthread_mutex_init(&keeper->lock, NULL);
	pthread_cond_init(&keeper->asked, NULL);
	*ret = keeper;
	if (!options->copies)
		return NULL;
	PC_SCOPED(pc_error)
	struct pc_error *error = cache_open(&keeper->cache);
	if (error)
		notes_add(options->notes, NOTE_INFO,
			"binaries are not kept, so report before you rebuild them: %s",
			error->message);
	return NULL;
}

/* Takes an entry's descriptor out of those held. */
static int take_descriptor(struct keeper *keeper, uint32_t number)
{
	struct u32_vec *held = &keeper->held;
	size_t kept = 0;
	vec_for_each (other, held)
		if (*other != number)
			held->items[kept++] = *other;
	held->count = kept;
	return pc_move_fd(&keeper->entries.items[number].fd);
}

/* Called with the lock. Says no more than one thing, however many files fail for one reason. */
static void complain(struct keeper *keeper, const char *what, struct pc_error *error)
{
	if (error && error->code != PC_ERROR_NOT_FOUND && !keeper->warned) {
		keeper->warned = true;
		notes_add(keeper->options.notes, NOTE_INFO, "could not keep a copy of %s: %s", what,
			error->message);
	}
	pc_error_destroy(error);
}

static void copy_next(struct keeper *keeper)
{
	uint32_t number = keeper->queue.items[--keeper->queue.count];
	struct entry entry = keeper->entries.items[number];
	int fd = take_descriptor(keeper, number);
	keeper->entries.items[number].queued = false;
	const struct binary_id id = *entry.object->id;
	pthread_mutex_unlock(&keeper->lock);

	struct pc_error *error = NULL;
	if (fd < 0)
		fd = mapped_file_open(&keeper->options.roots, &entry.where, &id);
	if (fd >= 0)
		error = cache_keep(keeper->cache, &id, fd);
	bool found = fd >= 0 ? !error || error->code != PC_ERROR_NOT_FOUND :
			       cache_has(keeper->cache, &id.build_id, -1);
	pc_close(&fd);

	pthread_mutex_lock(&keeper->lock);
	if (!found)
		keeper->entries.items[number].settled_until_ns = clock_now_ns() + MISSING_NS;
	complain(keeper, id.path, error);
}

static void copy_kernel(struct keeper *keeper, bool *wanted)
{
	const struct sys_roots *roots = &keeper->options.roots;
	bool vdso = wanted == &keeper->vdso_wanted;
	*wanted = false;
	pthread_mutex_unlock(&keeper->lock);
	struct pc_error *error = vdso ? cache_keep_vdso(keeper->cache, roots->sys) :
					cache_keep_kernel(keeper->cache, roots->proc, roots->sys);
	pthread_mutex_lock(&keeper->lock);
	complain(keeper, vdso ? "the vdso" : "the kernel's symbols", error);
}

/* Called with the lock. False if there was nothing to do. */
static bool work(struct keeper *keeper)
{
	if (keeper->queue.count)
		copy_next(keeper);
	else if (keeper->vdso_wanted)
		copy_kernel(keeper, &keeper->vdso_wanted);
	else if (keeper->kernel_wanted)
		copy_kernel(keeper, &keeper->kernel_wanted);
	else
		return false;
	return true;
}

static void *run(void *context)
{
	struct keeper *keeper = context;
	pthread_mutex_lock(&keeper->lock);
	while (!keeper->closing)
		if (!work(keeper))
			pthread_cond_wait(&keeper->asked, &keeper->lock);
	pthread_mutex_unlock(&keeper->lock);
	return NULL;
}

/* If no thread can start, keeper_finish() does the work. */
static void wake(struct keeper *keeper)
{
	if (!keeper->has_thread && !keeper->closing)
		keeper->has_thread =
			!pc_failed(thread_start("percore-keeper", run, keeper, &keeper->thread));
	pthread_cond_signal(&keeper->asked);
}

static void stop_thread(struct keeper *keeper)
{
	pthread_mutex_lock(&keeper->lock);
	keeper->closing = true;
	bool had_thread = keeper->has_thread;
	keeper->has_thread = false;
	pthread_cond_signal(&keeper->asked);
	pthread_mutex_unlock(&keeper->lock);
	if (had_thread)
		pthread_join(keeper->thread, NULL);
}

void keeper_finish(struct keeper *keeper)
{
	stop_thread(keeper);
	pthread_mutex_lock(&keeper->lock);
	while (work(keeper))
		;
	pthread_mutex_unlock(&keeper->lock);
}

void keeper_destroy(struct keeper *keeper)
{
	if (!keeper)
		return;
	stop_thread(keeper);
	vec_for_each (number, &keeper->held)
		pc_close(&keeper->entries.items[*number].fd);
	vec_deinit(&keeper->entries);
	vec_deinit(&keeper->held);
	vec_deinit(&keeper->queue);
	binary_store_destroy(keeper->store);
	cache_destroy(keeper->cache);
	pthread_cond_destroy(&keeper->asked);
	pthread_mutex_destroy(&keeper->lock);
	free(keeper);
}

static struct entry *entry_of(struct keeper *keeper, const struct object *object)
{
	while (keeper->entries.count <= object->number)
		if (!vec_push(&keeper->entries, (struct entry){ .fd = -1 }))
			return NULL;
	keeper->entries.items[object->number].object = object;
	return &keeper->entries.items[object->number];
}

/* Makes room by dropping the oldest descriptor that no copy waits for. */
static bool can_hold_more(struct keeper *keeper)
{
	if (keeper->held.count < KEEPER_DESCRIPTOR_LIMIT)
		return vec_reserve(&keeper->held, 1);
	vec_for_each (number, &keeper->held) {
		if (!keeper->entries.items[*number].queued) {
			close(take_descriptor(keeper, *number));
			return true;
		}
	}
	return false;
}

/* Called with the lock, which it gives up meanwhile. Gives the entry afresh. */
static struct entry *open_unless_cached(struct keeper *keeper, struct entry *entry, uint64_t now_ns)
{
	const struct object *object = entry->object;
	const struct sighting where = entry->where;
	pthread_mutex_unlock(&keeper->lock);
	PC_AUTO_CLOSE int fd = mapped_file_open(&keeper->options.roots, &where, object->id);
	bool cached = keeper->cache && cache_has(keeper->cache, &object->id->build_id, fd);
	pthread_mutex_lock(&keeper->lock);
	entry = &keeper->entries.items[object->number];
	if (cached)
		entry->settled_until_ns = now_ns + KEPT_NS;
	else if (fd >= 0 && entry->fd < 0 && can_hold_more(keeper)) {
		entry->fd = pc_move_fd(&fd);
		entry->opened_ns = now_ns;
		keeper->held.items[keeper->held.count++] = object->number;
	}
	return entry;
}

static struct pc_error *take_note(struct keeper *keeper, const struct object *object,
	const struct sighting *where, uint64_t now_ns, bool copy)
{
	struct entry *entry = entry_of(keeper, object);
	PC_TRY_ALLOC(entry);
	entry->where = *where;
	if (entry->queued || now_ns < entry->settled_until_ns)
		return NULL;
	if (!keeper->cache) {
		if (object->id->kind == BINARY_FILE && entry->fd < 0)
			open_unless_cached(keeper, entry, now_ns)->settled_until_ns =
				now_ns + MISSING_NS;
		return NULL;
	}
	if (object->id->kind == BINARY_VDSO) {
		entry->settled_until_ns = now_ns + KEPT_NS;
		keeper->vdso_wanted = true;
		wake(keeper);
		return NULL;
	}
	if (entry->fd < 0)
		entry = open_unless_cached(keeper, entry, now_ns);
	if (!copy || now_ns < entry->settled_until_ns)
		return NULL;
	PC_TRY_ALLOC(vec_push(&keeper->queue, object->number));
	entry->queued = true;
	entry->settled_until_ns = now_ns + (object->id->build_id.size ? KEPT_NS : UNSURE_NS);
	wake(keeper);
	return NULL;
}

static struct pc_error *take_note_locked(struct keeper *keeper, const struct object *object,
	const struct sighting *where, uint64_t now_ns, bool copy)
{
	if (object->id->kind != BINARY_FILE && object->id->kind != BINARY_VDSO)
		return NULL;
	pthread_mutex_lock(&keeper->lock);
	struct pc_error *error = take_note(keeper, object, where, now_ns, copy);
	pthread_mutex_unlock(&keeper->lock);
	return error;
}

struct pc_error *keeper_hold(struct keeper *keeper, const struct object *object,
	const struct sighting *where, uint64_t now_ns)
{
	return take_note_locked(keeper, object, where, now_ns, false);
}

struct pc_error *keeper_keep(struct keeper *keeper, const struct object *object,
	const struct sighting *where, uint64_t now_ns)
{
	return take_note_locked(keeper, object, where, now_ns, true);
}

void keeper_keep_kernel(struct keeper *keeper)
{
	if (!keeper->cache)
		return;
	pthread_mutex_lock(&keeper->lock);
	keeper->kernel_wanted = true;
	wake(keeper);
	pthread_mutex_unlock(&keeper->lock);
}

void keeper_expire(struct keeper *keeper, uint64_t now_ns)
{
	pthread_mutex_lock(&keeper->lock);
	for (size_t at = keeper->held.count; at-- > 0;) {
		const struct entry *entry = &keeper->entries.items[keeper->held.items[at]];
		if (!entry->queued && entry->opened_ns + HOLD_NS < now_ns)
			close(take_descriptor(keeper, keeper->held.items[at]));
	}
	pthread_mutex_unlock(&keeper->lock);
}

static struct pc_error *open_from_store(struct keeper *keeper, const struct binary_id *id, int *ret)
{
	const struct binary_store_options options = { .live = true, .offline = true };
	pthread_mutex_lock(&keeper->lock);
	struct pc_error *error =
		keeper->store ? NULL : binary_store_create(&options, &keeper->store);
	pthread_mutex_unlock(&keeper->lock);
	PC_TRY(error);
	struct binary *binary;
	PC_TRY(binary_store_get(keeper->store, id, &binary));
	*ret = binary_open(binary);
	return NULL;
}

struct pc_error *keeper_open(struct keeper *keeper, const struct object *object, int *ret_fd)
{
	struct entry entry = { .fd = -1 };
	pthread_mutex_lock(&keeper->lock);
	if (object->number < keeper->entries.count)
		entry = keeper->entries.items[object->number];
	int fd = entry.fd < 0 ? -1 : fcntl(entry.fd, F_DUPFD_CLOEXEC, 0);
	pthread_mutex_unlock(&keeper->lock);
	if (fd < 0 && object->id->kind == BINARY_FILE)
		fd = mapped_file_open(&keeper->options.roots, &entry.where, object->id);
	if (fd < 0)
		PC_TRY(open_from_store(keeper, object->id, &fd));
	if (fd < 0)
		return pc_error_new(PC_ERROR_NOT_FOUND, PC_NO_REMEDY,
			"%s is no longer the file that was mapped", object->path);
	*ret_fd = fd;
	return NULL;
}
