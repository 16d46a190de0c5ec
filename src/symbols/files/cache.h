/* Copies of the code that ran, so that it can be named after it has been rebuilt or removed.
 *
 * A cache is one flat folder that only its owner can enter. Files appear in it whole, by rename,
 * so any number of processes may share it. The user's cache is $PERCORE_CACHE, else percore/ in
 * $XDG_CACHE_HOME or ~/.cache; it holds $PERCORE_CACHE_SIZE bytes (4 GiB), and the files that were
 * used longest ago go first. A recording may have a folder of the same layout, without a limit.
 * Threads: any, all at once, except for destroying.
 */
#pragma once

#include "base/buf.h"
#include "symbols/binary.h"

struct cache;

/** Opens the user's cache, and makes it if need be. Errors: a recording can go on without it. */
PC_CHECKED struct pc_error *cache_open(struct cache **ret);

/** Opens, or makes, a recording's own folder. */
PC_CHECKED struct pc_error *cache_open_folder(const char *path, struct cache **ret);

/** Appends the path of a recording's own folder: PATH/binaries for a directory, and else
 * PATH.binaries. */
void cache_folder_of(const char *recording, struct buf *out);

/** Also trims the cache to its limit, if anything was added. */
void cache_destroy(struct cache *cache);
PC_DEFINE_SCOPED(cache)

/** Whether a copy of this file is there; if file is zero, any with this build id will do. It and
 * its debug file then count as just used. False for an empty id: pass such a file to cache_keep()
 * after each mapping. */
bool cache_has(struct cache *cache, const struct build_id *build_id,
	const struct stamped_fingerprint *file);

/** The fingerprint of the file with this build id that it was last told of, or zero. */
struct stamped_fingerprint cache_recall(struct cache *cache, const struct build_id *build_id);

/** Keeps a copy of the BINARY_FILE that fd has open, unless there is one. Files with one build id
 * and different fingerprints are all kept. It may take as long as
 * copying does, so call it off the lanes. A file that is not ELF is passed over.
 * Errors: PC_ERROR_NOT_FOUND if fd is not that binary (by build id, else by inode), or changed
 * meanwhile; PC_ERROR_LIMIT if it is too large. */
PC_CHECKED struct pc_error *cache_keep(struct cache *cache, const struct binary_id *id, int fd);

/** Keeps a copy of the debug file of the version of id that has this content. Errors: as above. */
PC_CHECKED struct pc_error *cache_keep_debug(
	struct cache *cache, const struct binary_id *id, uint64_t content, int fd);

/** Keeps the symbols of the running kernel and of the modules that are loaded now, if this user
 * may see them. That takes 60 ms of CPU time once in each boot, and again after a module has been
 * loaded; otherwise next to nothing. The roots are normally "/proc" and "/sys". */
PC_CHECKED struct pc_error *cache_keep_kernel(
	struct cache *cache, const char *proc_root, const char *sys_root);

/** Keeps the running kernel's vdso that is of id's kind. */
PC_CHECKED struct pc_error *cache_keep_vdso(
	struct cache *cache, const struct binary_id *id, const char *sys_root);
