/* What `percore info` shows: a recording's origin, its counts, its machine and its changes.
 *
 * Threads: any.
 */
#pragma once

#include "perfdata/census.h"
#include "perfdata/origin.h"

struct info {
	const struct recording *recording;
	const struct origin *origin;
	const struct census *census;
	bool verbose; /* the text leaves out no CPU and no change */
};

PC_CHECKED struct pc_error *info_put_text(const struct info *info, struct buf *out);
PC_CHECKED struct pc_error *info_put_json(const struct info *info, struct buf *out);

/* The parts that those two share. */

/** Draws sockets, cores, nodes, caches and PMUs. */
PC_CHECKED struct pc_error *info_put_machine(const struct topology *topology, struct buf *out);

/** Draws which CPUs were online when, and lists the changes. Nothing if there were none. */
PC_CHECKED struct pc_error *info_put_changes(const struct info *info, struct buf *out);

/** The time that was recorded, on the samples' clock. Both ends are 0 if it is not known. */
struct time_span {
	uint64_t from_ns, to_ns;
};

struct time_span info_span(const struct info *info);
const char *info_form_name(const struct recording *recording);
