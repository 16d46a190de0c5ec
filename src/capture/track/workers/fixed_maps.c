/* Follows the links between the files of a snapshot, from those that are never unloaded. */
#include "capture/track/workers/fixed_maps.h"

#include <pthread.h>

#include "base/atomics.h"
#include "base/job_queue.h"
#include "base/map.h"
#include "capture/track/workers/elf_links.h"
#include "capture/track/workers/mapped_file.h"
#include "sys/task_stat.h"

/* The table is emptied when it has this many files. */
#define KNOWN_FILES_LIMIT 8192

struct fixed_maps {
	struct mount_guard *guard;
	struct job_queue *queue;
	int hanging;	      /* shared: the readings that were given up and go on */
	pthread_mutex_t lock; /* for known */
	struct map known;     /* a hash of build id and path -> struct links_reading */
};

struct links_reading {
	struct job job;
	struct fixed_maps *finder;
	struct sighting where;
	struct binary_id file;
	struct elf_links links;
	bool was_read;
	char path[];
};

/** One loading of a file: a run of the snapshot's mappings, perhaps with anonymous ones between. */
struct loaded_file {
	size_t first, last;
	const struct sideband *code; /* its last executable mapping, or NULL */
	struct elf_links links;
	bool fixed;
};

struct loaded_files {
	VEC_FIELDS(struct loaded_file);
};

static void loaded_files_deinit(struct loaded_files *files)
{
	vec_for_each (file, files)
		elf_links_deinit(&file->links);
	vec_deinit(files);
}

struct pc_error *fixed_maps_create(
	struct mount_guard *guard, unsigned width, uint64_t patience_ns, struct fixed_maps **ret)
{
	const struct job_queue_options options = { "percore-links", width, patience_ns };
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct fixed_maps){ .guard = guard, .lock = PTHREAD_MUTEX_INITIALIZER };
	return job_queue_create(&options, &(*ret)->queue);
}

bool fixed_maps_stop(struct fixed_maps *finder)
{
	return !finder || job_queue_stop(finder->queue);
}

static void links_reading_destroy(struct links_reading *reading)
{
	if (reading)
		elf_links_deinit(&reading->links);
	free(reading);
}
PC_DEFINE_SCOPED(links_reading)

static void forget_files(struct fixed_maps *finder)
{
	map_for_each (entry, &finder->known)
		links_reading_destroy(entry->pointer);
	map_deinit(&finder->known);
}

void fixed_maps_destroy(struct fixed_maps *finder)
{
	if (!finder)
		return;
	job_queue_destroy(finder->queue);
	forget_files(finder);
	free(finder);
}

static void run_reading(struct job *job)
{
	struct links_reading *reading = PC_CONTAINER_OF(job, struct links_reading, job);
	PC_AUTO_CLOSE int fd =
		mapped_file_open(reading->finder->guard, &reading->where, &reading->file);
	reading->was_read = fd >= 0 && !pc_failed(elf_links_read(fd, &reading->links));
}

static void drop_reading(struct job *job)
{
	struct links_reading *reading = PC_CONTAINER_OF(job, struct links_reading, job);
	shared_add(&reading->finder->hanging, -1);
	links_reading_destroy(reading);
}

/* Leaves *ret alone if the file hangs. */
static struct pc_error *read_links(
	struct fixed_maps *finder, const struct sideband *code, struct links_reading **ret)
{
	const struct sideband_mmap *map = &code->mmap;
	size_t size = strlen(map->path) + 1;
	struct links_reading *reading = malloc(sizeof(*reading) + size);
	PC_TRY_ALLOC(reading);
	*reading = (struct links_reading){ { run_reading, drop_reading }, finder,
		{ code->pid, code->pid, map->start, map->start + map->size },
		{ .path = reading->path,
			.build_id = build_id_from(map->build_id, map->build_id_size),
			.major = map->major,
			.minor = map->minor,
			.inode = map->inode } };
	memcpy(reading->path, map->path, size);
	if (job_queue_call(finder->queue, &reading->job))
		*ret = reading;
	else
		shared_add(&finder->hanging, 1);
	return NULL; /* NOLINT(clang-analyzer-unix.Malloc): the queue owns one that hangs */
}

static struct pc_error *copy_links(const struct elf_links *from, struct elf_links *to)
{
	*to = (struct elf_links){ from->soname, from->never_unloaded };
	PC_TRY_ALLOC(vec_append(&to->needed, from->needed.items, from->needed.count));
	return NULL;
}

/* Takes over *reading, unless there is no memory or another thread has been quicker. */
static void remember(struct fixed_maps *finder, uint64_t key, struct links_reading **reading)
{
	pthread_mutex_lock(&finder->lock);
	if (finder->known.count >= KNOWN_FILES_LIMIT)
		forget_files(finder);
	struct map_entry *entry = map_insert(&finder->known, key, NULL);
	if (entry && !entry->pointer)
		entry->pointer = PC_MOVE(*reading);
	pthread_mutex_unlock(&finder->lock);
}

/* Only a file with a build id is remembered, since an inode's number may soon be another's. */
static struct pc_error *find_links(struct fixed_maps *finder, struct loaded_file *file)
{
	const struct sideband_mmap *map = &file->code->mmap;
	uint64_t key = hash_combine(hash_bytes(map->build_id, map->build_id_size),
		hash_bytes(map->path, strlen(map->path)));
	pthread_mutex_lock(&finder->lock);
	const struct links_reading *known = map_pointer(&finder->known, key);
	struct pc_error *error = known ? copy_links(&known->links, &file->links) : NULL;
	pthread_mutex_unlock(&finder->lock);
	if (known || shared_observe(&finder->hanging) > 0)
		return error;

	PC_SCOPED(links_reading) struct links_reading *reading = NULL;
	PC_TRY(read_links(finder, file->code, &reading));
	if (!reading || !reading->was_read)
		return NULL;
	PC_TRY(copy_links(&reading->links, &file->links));
	if (map->build_id_size)
		remember(finder, key, &reading);
	return NULL;
}

static bool has_file(const struct sideband_mmap *map)
{
	return map->inode || map->build_id_size;
}

/* Offsets rise within one loading of a file, and start again with the next. */
static bool continues(const struct snapshot *snapshot, const struct loaded_file *file,
	const struct sideband_mmap *map)
{
	const struct sideband_mmap *last = &snapshot->maps.items[file->last].mmap;
	return strcmp(last->path, map->path) == 0 && map->pgoff >= last->pgoff &&
		!(map->executable && file->code && map->pgoff == file->code->mmap.pgoff);
}

static struct pc_error *list_files(const struct snapshot *snapshot, struct loaded_files *out)
{
	struct loaded_file *file = NULL;
	for (size_t at = 0; at < snapshot->maps.count; at++) {
		const struct sideband *record = &snapshot->maps.items[at];
		if (!has_file(&record->mmap))
			continue;
		if (!file || !continues(snapshot, file, &record->mmap)) {
			PC_TRY_ALLOC(file = vec_add(out));
			file->first = at;
		}
		file->last = at;
		if (record->mmap.executable)
			file->code = record;
	}
	return NULL;
}

/* A thread that has exited no longer tells it. */
static uint64_t find_program_address(struct fixed_maps *finder, const struct snapshot *snapshot)
{
	const struct sys_roots *roots = mount_guard_roots(finder->guard);
	struct task_stat stat;
	vec_for_each (thread, &snapshot->threads) {
		uint32_t tid = thread->tid == snapshot->pid ? 0 : thread->tid;
		if (task_stat_read(roots, snapshot->pid, tid, &stat) && stat.code_start)
			return stat.code_start;
	}
	return 0;
}

/* Where two files have one name, either may be a plugin, so the name stands for neither. */
static struct pc_error *add_by_name(struct map *by_name, struct loaded_file *file)
{
	bool added;
	struct map_entry *entry = map_insert(
		by_name, file->links.soname ?: elf_links_name(file->code->mmap.path), &added);
	PC_TRY_ALLOC(entry);
	entry->pointer = added ? file : NULL;
	return NULL;
}

static struct pc_error *follow_links(struct loaded_files *files)
{
	PC_DEINIT(map) struct map by_name = { 0 };
	PC_DEINIT(vec) VEC(const struct loaded_file *) unfollowed = { 0 };
	vec_for_each (file, files) {
		if (file->code)
			PC_TRY(add_by_name(&by_name, file));
		PC_TRY_ALLOC(!file->fixed || vec_push(&unfollowed, file));
	}
	while (unfollowed.count) {
		const struct loaded_file *file = unfollowed.items[--unfollowed.count];
		vec_for_each (name, &file->links.needed) {
			struct loaded_file *needed = map_pointer(&by_name, *name);
			if (!needed || needed->fixed)
				continue;
			needed->fixed = true;
			PC_TRY_ALLOC(vec_push(&unfollowed, needed));
		}
	}
	return NULL;
}

struct pc_error *fixed_maps_find(struct fixed_maps *finder, struct snapshot *snapshot)
{
	PC_DEINIT(loaded_files) struct loaded_files files = { 0 };
	PC_TRY(list_files(snapshot, &files));
	if (!files.count)
		return NULL;
	uint64_t program = find_program_address(finder, snapshot);
	vec_for_each (file, &files) {
		if (file->code)
			PC_TRY(find_links(finder, file));
		const struct sideband_mmap *first = &snapshot->maps.items[file->first].mmap;
		const struct sideband_mmap *last = &snapshot->maps.items[file->last].mmap;
		file->fixed = file->links.never_unloaded ||
			(program >= first->start && program < last->start + last->size);
	}
	PC_TRY(follow_links(&files));
	PC_TRY_ALLOC(snapshot->fixed = calloc(snapshot->maps.count, sizeof(bool)));
	vec_for_each (file, &files)
		for (size_t at = file->first; at <= file->last; at++)
			snapshot->fixed[at] = file->fixed;
	return NULL;
}
