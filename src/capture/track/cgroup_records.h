/* Makes up the CGROUP records that the kernel does not write: of the cgroups that were there before
 * us, and of those that a task made which our events do not follow.
 *
 * Threads: one at a time.
 */
#pragma once

#include "perfdata/write/synth.h"
#include "sys/cgroup_paths.h"

/** Set the first two fields, and leave the rest zero. */
struct cgroup_records {
	const char *proc_root; /* NULL: no cgroups are recorded, and no call does anything */
	struct synth_source source;
	/** Those that have had records: all that have existed since turned_ns, and those before. */
	struct cgroup_paths *told, *told_earlier;
	uint64_t turned_ns;
};

/** The kernel has written a record of this one. */
PC_CHECKED struct pc_error *cgroup_records_note(
	struct cgroup_records *records, uint64_t id, const char *path);

/** Appends a record for each cgroup that exists now and has had none. */
PC_CHECKED struct pc_error *cgroup_records_put_new(struct cgroup_records *records, struct buf *out);

/** For a piece that must stand alone: appends all that may have existed from since_ns on, which
 * never goes back. Those that were gone before then are forgotten in time. */
PC_CHECKED struct pc_error *cgroup_records_restate(
	struct cgroup_records *records, uint64_t since_ns, struct buf *out);

void cgroup_records_deinit(struct cgroup_records *records);
