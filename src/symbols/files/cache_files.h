/* The files of a cache: their names, and adding, listing and removing them. Threads: any. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "base/vec.h"
#include "symbols/files/cache.h"

/** Names are these prefixes, then a build id in hexadecimal. */
#define CACHE_ELF "elf-"
#define CACHE_DEBUG "debug-"
#define CACHE_KERNEL "kernel-" /* lines of kallsyms */
#define CACHE_MODULE "module-" /* the same */
#define CACHE_VDSO "vdso-"     /* by the kernel's id */

struct cache_name {
	char text[192];
};

struct cache_name cache_name_by_id(const char *prefix, const struct build_id *id);

/** The first file with a build id is kept under that id, and each further one under such a name. */
struct cache_name cache_name_of_version(
	const char *prefix, const struct build_id *id, uint64_t mark);

/** Appends the paths of the further versions in a folder, which may be missing. */
PC_CHECKED struct pc_error *cache_list_further_versions(
	const char *folder, struct arena *arena, struct string_vec *out);

/** For the vdso of a kernel that is of id's kind. */
struct cache_name cache_name_of_vdso(const struct build_id *kernel, const struct binary_id *id);

/** For a module without a build id in the recording. */
struct cache_name cache_name_of_module(
	const struct build_id *kernel, const char *module, uint64_t load_address);

/** The start of the names of the copies of a file without a build id. Each name goes on with the
 * cache_changed_ns() of its version; its mtime is when that version was last seen to be current. */
struct cache_name cache_name_by_inode(const struct binary_id *id);

/** For the version of a file without a build id that the archive of one recording holds. */
struct cache_name cache_name_archived(
	const char *prefix, const struct binary_id *id, uint64_t started_wall_ns);

/** When the file's contents may last have changed, by the wall clock. */
uint64_t cache_changed_ns(const struct binary_id *id, int fd, const struct stat *status);
uint64_t cache_timespec_ns(struct timespec time);

/** Whether the file is where only a package manager writes. */
bool cache_is_packaged(const char *path);

/** Whether status is of the inode that id names, as far as an overlay lets one tell. */
bool cache_same_inode(const struct binary_id *id, const struct stat *status);

/** Appends the path of the user's cache, which need not exist. */
PC_CHECKED struct pc_error *cache_user_path(struct buf *out);

const char *cache_path(const struct cache *cache);
uint64_t cache_limit_bytes(const struct cache *cache);

/** What has been put into it since it was opened. */
uint64_t cache_copied_bytes(const struct cache *cache);

/** The file's size, or 0 if it is missing. It then counts as just used. */
uint64_t cache_touch(struct cache *cache, const char *name);

/** A copy's label tells which file was last found to equal it, so that neither need be read again.
 * It is an extended attribute, which goes with the copy. Some file systems have none. */
bool cache_read_label(struct cache *cache, const char *name, struct stamped_fingerprint *ret);

/** Whether the copy is there and has this file's content. It then counts as just used, and is
 * labelled, unless the stamp is zero. */
bool cache_touch_if_same(
	struct cache *cache, const char *name, const struct stamped_fingerprint *file);

/** The name for a file with this build id and content: the id's, unless another file has that, and
 * else further. */
struct cache_name cache_choose_name(struct cache *cache, const struct build_id *id,
	const struct stamped_fingerprint *file, struct cache_name further);

/* Each adds a file, or replaces it, in one step. */
PC_CHECKED struct pc_error *cache_put(
	struct cache *cache, const char *name, const void *bytes, size_t size);
/** Errors: PC_ERROR_NOT_FOUND if fd changed meanwhile; PC_ERROR_LIMIT if it is too large. */
PC_CHECKED struct pc_error *cache_put_copy(struct cache *cache, const char *name, int fd);
/** The same, with a label if there is one and fd still has its stamp. */
PC_CHECKED struct pc_error *cache_put_labelled(
	struct cache *cache, const char *name, int fd, const struct stamped_fingerprint *label);

struct cache_file {
	const char *name;
	uint64_t size_bytes, used_ns;
};

/** A zeroed one is empty. */
struct cache_listing {
	VEC(struct cache_file) files; /* the one used last comes first */
	uint64_t total_bytes;
	struct arena arena;
};

/** Lists the files that a cache puts there; any others are neither listed nor ever removed. */
PC_CHECKED struct pc_error *cache_list(struct cache *cache, struct cache_listing *out);
void cache_listing_deinit(struct cache_listing *listing);

struct cache_trimmed {
	uint64_t files, bytes;
};

/** Removes the files used longest ago until the rest fit in limit_bytes. */
PC_CHECKED struct pc_error *cache_trim(
	struct cache *cache, uint64_t limit_bytes, struct cache_trimmed *ret);
