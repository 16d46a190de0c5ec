/* The paths of cgroups by the ids that samples carry, and whether they lie in those that -G chose.
 *
 * A path begins with a slash, at the top of the hierarchy that perf events follow. It is untrusted
 * bytes, and lives until the table is destroyed. Threads: one at a time, and never a lane, since a
 * question about a new id may read the file system.
 */
#pragma once

#include "base/error.h"

/** Cgroups past this many have no path. */
#define CGROUP_PATHS_LIMIT (1U << 20)

struct cgroup_paths;

/** With a proc_root, it asks this machine about each id that it does not know, so cgroups that are
 * made later are found too. With NULL, as for a recording, it knows only what is added. */
PC_CHECKED struct pc_error *cgroup_paths_create(const char *proc_root, struct cgroup_paths **ret);
void cgroup_paths_destroy(struct cgroup_paths *paths);
PC_DEFINE_SCOPED(cgroup_paths)

/** Takes what a CGROUP record says. Live, that names a cgroup which is gone by the first question.
 * An id keeps the first path that it was given. */
PC_CHECKED struct pc_error *cgroup_paths_add(
	struct cgroup_paths *paths, uint64_t id, const char *path);

/** Adds all that this machine has now. It does nothing without a proc_root or a hierarchy. */
PC_CHECKED struct pc_error *cgroup_paths_add_existing(struct cgroup_paths *paths);

/** NULL if it is not known. */
const char *cgroup_paths_find(struct cgroup_paths *paths, uint64_t id);

/** Chooses a cgroup by its name for -G, and with it all below it. For a recording, add its cgroups
 * first. Errors: there is no such cgroup. */
PC_CHECKED struct pc_error *cgroup_paths_choose(struct cgroup_paths *paths, const char *name);

/** Whether it is in or below one that was chosen. False if its path is not known. */
bool cgroup_paths_is_chosen(struct cgroup_paths *paths, uint64_t id);

struct known_cgroup {
	uint64_t id;
	const char *path;
};

/** All that have a path, in the order in which they became known. Valid until the next call. */
const struct known_cgroup *cgroup_paths_list(const struct cgroup_paths *paths, size_t *ret_count);
