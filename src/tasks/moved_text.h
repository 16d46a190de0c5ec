/* Text that a program has copied onto huge pages, at the same address, is still its file's.
 * Threads: the writer of the tasks. */
#pragma once

#include "tasks/space.h"

/** As space_map(), for a process that runs program, a path or NULL. Where *mapping is such a copy,
 * it becomes the file's. */
PC_CHECKED struct pc_error *moved_text_map(struct space_pool *pool, struct space **space,
	const char *program, struct mapping *mapping);
