/* The distinct things that were mapped, and the names that reports give them.
 *
 * A zeroed table is empty. Threads: one writer; any may call objects_count() and objects_at().
 */
#pragma once

#include "base/buf.h"
#include "base/intern.h"
#include "perfdata/sideband.h"
#include "symbols/binary.h"
#include "tasks/tasks.h"

#define OBJECTS_PER_PAGE 4096

struct objects {
	struct object_entry **pages[TASKS_OBJECT_LIMIT / OBJECTS_PER_PAGE];
	uint32_t count;
	bool shared; /* readers run beside the writer, so an object cannot be amended */

	struct intern keys; /* numbered as the objects are */
	struct buf key;
	struct arena arena;

	/* A recording's build-id table. */
	struct intern listed_paths;
	VEC(struct build_id) listed_ids;
	struct build_id kernel_id;
	bool kernel_is_vmlinux;
};

/** What a mmap or ksymbol record maps, and where. */
PC_CHECKED struct pc_error *objects_map(
	struct objects *objects, const struct sideband *record, struct mapping *ret);

PC_CHECKED struct pc_error *objects_list_build_id(
	struct objects *objects, const char *path, bool kernel, struct build_id id);

uint32_t objects_count(const struct objects *objects);
const struct object *objects_at(const struct objects *objects, uint32_t number);
void objects_deinit(struct objects *objects);
