/* Reads one process from /proc. It touches no other file. Threads: any. */
#pragma once

#include "capture/track/scope.h"
#include "capture/track/snapshot.h"

/** Fails only without memory or descriptors. Files are
 * known by their inodes, and the owner is not read. It blocks while the process hangs in an exec.
 */
PC_CHECKED struct pc_error *read_process(
	const struct sys_roots *roots, uint32_t pid, enum tracked_maps maps, struct snapshot **ret);
