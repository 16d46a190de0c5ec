/* Making versions of an address space. Threads: the writer of the tasks that own the pool. */
#pragma once

#include "base/arena.h"
#include "tasks/tasks.h"

/** Where the versions of all spaces live. A zeroed one is empty. */
struct space_pool {
	struct arena arena;
	struct space *spare;
	size_t spare_count;
	uint64_t random;
};

/** Takes one more reference. Accepts NULL. */
struct space *space_hold(struct space *space);
void space_release(struct space_pool *pool, struct space *space);

/** Replaces the reference in *space with one to a version in which mapping covers whatever lay in
 * its range; without an object, the range is left empty. Other holders see no change, and neither
 * does *space after an error. */
PC_CHECKED struct pc_error *space_map(
	struct space_pool *pool, struct space **space, const struct mapping *mapping);
