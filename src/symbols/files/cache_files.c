/* The folder of a cache: adding, listing and removing its files. */
#include "symbols/files/cache_files.h"

#include <dirent.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/xattr.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/staged_file.h"

#define DEFAULT_LIMIT_BYTES (4ULL << 30)
#define PARTIAL "partial-"
#define LABEL "user.percore.source"
/** A partial file this old was left by a recorder that was killed. */
#define ABANDONED_NS (3600 * NS_PER_S)

struct cache {
	int fd;
	char *path;
	uint64_t limit_bytes;
	uint64_t added_bytes;  /* shared: since the last trim */
	uint64_t copied_bytes; /* shared: since it was opened */
	uint64_t serial;       /* shared: numbers the partial files */
};

static struct pc_error *open_private_folder(const char *path, int flags, int *ret_fd)
{
	const char *remedy = PC_REMEDY("set PERCORE_CACHE to a folder of your own");
	PC_TRY(pc_error_advise(file_make_folders(path, 0700), "%s", remedy));
	PC_AUTO_CLOSE int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) < 0)
		return pc_error_os(errno, remedy, "cannot open the folder %s", path);
	if (status.st_uid != geteuid() || (status.st_mode & S_ISVTX))
		return pc_error_new(
			PC_ERROR_UNSUPPORTED, remedy, "the folder %s is not this user's own", path);
	/* Each file is private as well, so a file system without modes is no reason to stop. */
	if (status.st_mode & 077)
		fchmod(fd, 0700);
	*ret_fd = pc_move_fd(&fd);
	return NULL;
}

static struct pc_error *open_cache(
	const char *path, int flags, uint64_t limit_bytes, struct cache **ret)
{
	PC_SCOPED(cache) struct cache *cache = malloc(sizeof(*cache));
	PC_TRY_ALLOC(cache);
	*cache = (struct cache){ .fd = -1, .path = strdup(path), .limit_bytes = limit_bytes };
	PC_TRY_ALLOC(cache->path);
	PC_TRY(open_private_folder(path, flags, &cache->fd));
	*ret = PC_MOVE(cache);
	return NULL;
}

struct pc_error *cache_open(struct cache **ret)
{
	uint64_t limit_bytes = DEFAULT_LIMIT_BYTES;
	const char *size = getenv("PERCORE_CACHE_SIZE");
	if (size && *size)
		PC_TRY(pc_error_wrap(parse_size(size, &limit_bytes), "PERCORE_CACHE_SIZE"));
	PC_DEINIT(buf) struct buf path = { 0 };
	PC_TRY(cache_user_path(&path));
	return open_cache(buf_string(&path), 0, limit_bytes, ret);
}

struct pc_error *cache_open_folder(const char *path, struct cache **ret)
{
	return pc_error_advise(open_cache(path, O_NOFOLLOW, UINT64_MAX, ret),
		"use a recording and a folder of your own");
}

static void keep_within_limit(struct cache *cache)
{
	struct cache_trimmed trimmed;
	if (shared_swap(&cache->added_bytes, 0) && cache->limit_bytes != UINT64_MAX)
		pc_error_destroy(cache_trim(cache, cache->limit_bytes, &trimmed));
}

void cache_destroy(struct cache *cache)
{
	if (!cache)
		return;
	keep_within_limit(cache);
	pc_close(&cache->fd);
	free(cache->path);
	free(cache);
}

const char *cache_path(const struct cache *cache)
{
	return cache->path;
}

uint64_t cache_limit_bytes(const struct cache *cache)
{
	return cache->limit_bytes;
}

uint64_t cache_copied_bytes(const struct cache *cache)
{
	return shared_observe(&cache->copied_bytes);
}

static void mark_used(const struct cache *cache, const char *name)
{
	/* The file system's own "now" may be some milliseconds behind. */
	struct timespec now = clock_timespec(clock_read_ns(CLOCK_REALTIME));
	utimensat(cache->fd, name, (struct timespec[]){ now, now }, AT_SYMLINK_NOFOLLOW);
}

uint64_t cache_touch(struct cache *cache, const char *name)
{
	/* A crash of the machine can leave a new file empty. */
	struct stat status;
	if (fstatat(cache->fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !status.st_size)
		return 0;
	mark_used(cache, name);
	return (uint64_t)status.st_size;
}

static int open_copy(const struct cache *cache, const char *name)
{
	return openat(cache->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

static void write_label(int fd, const struct stamped_fingerprint *source)
{
	fsetxattr(fd, LABEL, source, sizeof(*source), 0);
}

static bool read_label(int fd, struct stamped_fingerprint *ret)
{
	struct stat status;
	return fd >= 0 && fgetxattr(fd, LABEL, ret, sizeof(*ret)) == sizeof(*ret) &&
		fstat(fd, &status) == 0 && (uint64_t)status.st_size == ret->stamp.size;
}

bool cache_read_label(struct cache *cache, const char *name, struct stamped_fingerprint *ret)
{
	PC_AUTO_CLOSE int fd = open_copy(cache, name);
	return read_label(fd, ret);
}

bool cache_touch_if_same(
	struct cache *cache, const char *name, const struct stamped_fingerprint *file)
{
	PC_AUTO_CLOSE int fd = open_copy(cache, name);
	struct stamped_fingerprint kept = { 0 };
	if (fd < 0 || !(read_label(fd, &kept) || fingerprint_read(fd, &kept.fingerprint)) ||
		kept.fingerprint.content != file->fingerprint.content)
		return false;
	if (file->stamp.size && !file_stamps_equal(&kept.stamp, &file->stamp))
		write_label(fd, file);
	mark_used(cache, name);
	return true;
}

/* The first copy stays, for a report may be reading it. */
struct cache_name cache_choose_name(struct cache *cache, const struct build_id *id,
	const struct stamped_fingerprint *file, struct cache_name further)
{
	struct cache_name first = cache_name_by_id(CACHE_ELF, id);
	struct stat status;
	bool is_free =
		fstatat(cache->fd, first.text, &status, AT_SYMLINK_NOFOLLOW) < 0 || !status.st_size;
	return is_free || cache_touch_if_same(cache, first.text, file) ? first : further;
}

static struct pc_error *create_partial(struct cache *cache, struct staged_file *file)
{
	char name[64];
	snprintf(name, sizeof(name), PARTIAL "%x-%" PRIx64 "-%" PRIx64, (unsigned)getpid(),
		clock_now_ns(), ticket_take(&cache->serial));
	return staged_file_create(file, cache->fd, name, 0600, cache->path);
}

static struct pc_error *publish_partial(
	struct cache *cache, struct staged_file *file, const char *name, uint64_t size)
{
	mark_used(cache, file->temporary);
	PC_TRY(staged_file_publish(file, cache->fd, name));
	shared_add(&cache->copied_bytes, size);
	/* A recorder may run for days, so it does not leave all trimming to the end. */
	if (shared_add(&cache->added_bytes, size) + size > cache->limit_bytes / 16)
		keep_within_limit(cache);
	return NULL;
}

static struct pc_error *check_size(const struct cache *cache, uint64_t size)
{
	if (size <= cache->limit_bytes / 2)
		return NULL;
	return pc_error_new(PC_ERROR_LIMIT, PC_REMEDY("raise PERCORE_CACHE_SIZE"),
		"its %" PRIu64 " bytes would fill more than half of the cache", size);
}

struct pc_error *cache_put(struct cache *cache, const char *name, const void *bytes, size_t size)
{
	PC_TRY(check_size(cache, size));
	PC_DEINIT(staged_file) struct staged_file file = STAGED_FILE_INIT;
	PC_TRY(create_partial(cache, &file));
	PC_TRY(file_write_all(file.fd, bytes, size, cache->path));
	return publish_partial(cache, &file, name, size);
}

static struct pc_error *copy_contents(int from, off_t size, const struct staged_file *to)
{
	if (ioctl(to->fd, FICLONE, from) == 0)
		return NULL;
	for (off_t done = 0; done < size;) {
		ssize_t copied = sendfile(to->fd, from, &done, (size_t)(size - done));
		if (copied == 0)
			break;
		if (copied < 0 && errno != EINTR)
			return pc_error_os(errno, PC_NO_REMEDY, "cannot copy it to %s", to->label);
	}
	return NULL;
}

struct pc_error *cache_put_labelled(
	struct cache *cache, const char *name, int fd, const struct stamped_fingerprint *label)
{
	struct stat before, after;
	if (fstat(fd, &before) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot examine it");
	PC_TRY(check_size(cache, (uint64_t)before.st_size));
	PC_DEINIT(staged_file) struct staged_file file = STAGED_FILE_INIT;
	PC_TRY(create_partial(cache, &file));
	PC_TRY(copy_contents(fd, before.st_size, &file));
	if (fstat(fd, &after) < 0 || after.st_size != before.st_size ||
		cache_timespec_ns(after.st_mtim) != cache_timespec_ns(before.st_mtim))
		return pc_error_new(
			PC_ERROR_NOT_FOUND, PC_NO_REMEDY, "it changed while it was being copied");
	const struct file_stamp copied = file_stamp_of(&after);
	if (label && file_stamps_equal(&label->stamp, &copied))
		write_label(file.fd, label);
	return publish_partial(cache, &file, name, (uint64_t)before.st_size);
}

struct pc_error *cache_put_copy(struct cache *cache, const char *name, int fd)
{
	return cache_put_labelled(cache, name, fd, NULL);
}

static bool is_cache_name(const char *name)
{
	static const char *const prefixes[] = { CACHE_ELF, CACHE_DEBUG, CACHE_KERNEL, CACHE_MODULE,
		CACHE_VDSO, PARTIAL };
	for (size_t i = 0; i < PC_COUNT(prefixes); i++) {
		if (!text_starts_with(name, prefixes[i]))
			continue;
		const char *rest = name + strlen(prefixes[i]);
		return *rest && !rest[strspn(rest, "0123456789abcdef-")];
	}
	return false;
}

static struct pc_error *list_file(int folder_fd, const char *name, struct cache_listing *out)
{
	struct stat status;
	if (!is_cache_name(name) || fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		!S_ISREG(status.st_mode))
		return NULL;
	struct cache_file file = { arena_string(&out->arena, name), (uint64_t)status.st_size,
		cache_timespec_ns(status.st_mtim) };
	PC_TRY_ALLOC(file.name && vec_push(&out->files, file));
	out->total_bytes += file.size_bytes;
	return NULL;
}

static int compare_newest_first(const void *left, const void *right)
{
	const struct cache_file *a = left, *b = right;
	return PC_COMPARE(b->used_ns, a->used_ns) ?: strcmp(a->name, b->name);
}

struct pc_error *cache_list(struct cache *cache, struct cache_listing *out)
{
	PC_AUTO_CLOSE int fd = openat(cache->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot list %s", cache->path);
	pc_move_fd(&fd);
	struct pc_error *error = NULL;
	for (const struct dirent *entry; !error && (entry = readdir(folder));)
		error = list_file(cache->fd, entry->d_name, out);
	closedir(folder);
	vec_sort(&out->files, compare_newest_first);
	return error;
}

void cache_listing_deinit(struct cache_listing *listing)
{
	vec_deinit(&listing->files);
	arena_deinit(&listing->arena);
}

struct pc_error *cache_trim(struct cache *cache, uint64_t limit_bytes, struct cache_trimmed *ret)
{
	*ret = (struct cache_trimmed){ 0 };
	PC_DEINIT(cache_listing) struct cache_listing listing = { 0 };
	PC_TRY(cache_list(cache, &listing));
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME), newer_bytes = 0;
	vec_for_each (file, &listing.files) {
		bool partial = text_starts_with(file->name, PARTIAL);
		if (!partial)
			newer_bytes += file->size_bytes;
		if (partial ? file->used_ns + ABANDONED_NS > now_ns : newer_bytes <= limit_bytes)
			continue;
		if (unlinkat(cache->fd, file->name, 0) == 0) {
			ret->files++;
			ret->bytes += file->size_bytes;
		} else if (errno != ENOENT) {
			return pc_error_os(errno, PC_NO_REMEDY, "cannot remove %s/%s", cache->path,
				file->name);
		}
	}
	return NULL;
}
