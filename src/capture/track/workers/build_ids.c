/* A table of build ids by inode. The thread that needs one has a job read it, and can walk away. */
#include "capture/track/workers/build_ids.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/job_queue.h"
#include "base/map.h"
#include "capture/track/workers/mapped_file.h"

#define MEMORY_NS (2 * NS_PER_S)

struct build_ids {
	struct mount_guard *guard;
	struct job_queue *queue;
	pthread_mutex_t lock; /* for all below */
	struct map by_inode;  /* -> struct build_id */
	struct arena memory;
	uint64_t forgot_ns;
	struct map hanging; /* device -> the number of its readings that were given up and go on */
};

struct id_reading {
	struct job job;
	struct build_ids *ids;
	struct sighting where;
	struct binary_id file;
	struct build_id found;
	bool was_read;
	char path[];
};

struct pc_error *build_ids_create(
	struct mount_guard *guard, unsigned width, uint64_t patience_ns, struct build_ids **ret)
{
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct build_ids){ .guard = guard, .lock = PTHREAD_MUTEX_INITIALIZER };
	return job_queue_create(
		&(struct job_queue_options){ "percore-ids", width, patience_ns }, &(*ret)->queue);
}

bool build_ids_stop(struct build_ids *ids)
{
	return !ids || job_queue_stop(ids->queue);
}

static void forget(struct build_ids *ids)
{
	map_deinit(&ids->by_inode);
	arena_deinit(&ids->memory);
	ids->forgot_ns = clock_now_ns();
}

void build_ids_forget(struct build_ids *ids)
{
	pthread_mutex_lock(&ids->lock);
	forget(ids);
	pthread_mutex_unlock(&ids->lock);
}

void build_ids_destroy(struct build_ids *ids)
{
	if (!ids)
		return;
	job_queue_destroy(ids->queue);
	build_ids_forget(ids);
	map_deinit(&ids->hanging);
	free(ids);
}

static uint64_t device_key(uint32_t major, uint32_t minor)
{
	return (uint64_t)major << 32 | minor;
}

static uint64_t inode_key(const struct sideband_mmap *map)
{
	return hash_combine(hash_u64(map->inode), device_key(map->major, map->minor));
}

static void count_hanging(struct build_ids *ids, uint64_t device, int change)
{
	pthread_mutex_lock(&ids->lock);
	struct map_entry *count = map_insert(&ids->hanging, device, NULL);
	if (count)
		count->value += (uint64_t)change;
	pthread_mutex_unlock(&ids->lock);
}

static void read_id(struct job *job)
{
	struct id_reading *reading = PC_CONTAINER_OF(job, struct id_reading, job);
	PC_AUTO_CLOSE int fd =
		mapped_file_open(reading->ids->guard, &reading->where, &reading->file);
	reading->was_read = fd >= 0 && build_id_read(fd, &reading->found);
}

static void drop_reading(struct job *job)
{
	struct id_reading *reading = PC_CONTAINER_OF(job, struct id_reading, job);
	count_hanging(reading->ids, device_key(reading->file.major, reading->file.minor), -1);
	free(reading);
}

static void set_id(struct sideband_mmap *map, const struct build_id *id)
{
	if (!id->size)
		return;
	map->major = map->minor = 0;
	map->inode = 0;
	map->build_id_size = (uint8_t)id->size;
	memcpy(map->build_id, id->bytes, sizeof(id->bytes));
}

/* Called with the lock, which it gives up meanwhile. */
static struct pc_error *read_and_set(struct build_ids *ids, struct sideband *record)
{
	struct sideband_mmap *map = &record->mmap;
	size_t size = strlen(map->path) + 1;
	struct id_reading *reading = malloc(sizeof(*reading) + size);
	PC_TRY_ALLOC(reading);
	*reading = (struct id_reading){ { read_id, drop_reading }, ids,
		{ record->pid, record->pid, map->start, map->start + map->size },
		{ .path = reading->path,
			.major = map->major,
			.minor = map->minor,
			.inode = map->inode } };
	memcpy(reading->path, map->path, size);

	pthread_mutex_unlock(&ids->lock);
	bool ended = job_queue_call(ids->queue, &reading->job);
	if (!ended)
		count_hanging(ids, device_key(map->major, map->minor), 1);
	pthread_mutex_lock(&ids->lock);
	if (!ended)
		return NULL; /* NOLINT(clang-analyzer-unix.Malloc): the queue owns it now */
	PC_AUTO_FREE struct id_reading *done = reading;
	if (!done->was_read)
		return NULL;
	struct build_id *kept = arena_copy(&ids->memory, &done->found, sizeof(*kept));
	struct map_entry *entry = kept ? map_insert(&ids->by_inode, inode_key(map), NULL) : NULL;
	PC_TRY_ALLOC(entry);
	set_id(map, entry->pointer = kept);
	return NULL;
}

struct pc_error *build_ids_fill(struct build_ids *ids, struct snapshot *snapshot)
{
	struct pc_error *error = NULL;
	pthread_mutex_lock(&ids->lock);
	if (clock_now_ns() > ids->forgot_ns + MEMORY_NS)
		forget(ids);
	for (size_t at = 0; !error && at < snapshot->maps.count; at++) {
		struct sideband_mmap *map = &snapshot->maps.items[at].mmap;
		if (!map->inode || !map->executable)
			continue;
		const struct build_id *id = map_pointer(&ids->by_inode, inode_key(map));
		const struct map_entry *hanging =
			map_find(&ids->hanging, device_key(map->major, map->minor));
		if (id)
			set_id(map, id);
		else if (!hanging || !hanging->value)
			error = read_and_set(ids, &snapshot->maps.items[at]);
	}
	pthread_mutex_unlock(&ids->lock);
	return error;
}
