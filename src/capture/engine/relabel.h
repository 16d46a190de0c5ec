/* Gives the records of a reopened event the id that the recording's header knows. Threads: any. */
#pragma once

#include "base/map.h"
#include "capture/plan.h"

struct relabeling {
	const struct plan *plan;
	struct map event_of_id;	    /* the kernel's new id -> index in the plan */
	const uint64_t *stable_ids; /* by event */

	/* On Linux 6.12, when two programs sample the same software event, one gets samples with
	 * the other's id. They can be told to be ours if we have just one such event. */
	const struct map *announced; /* the header's ids; NULL if strays cannot be placed */
	size_t stray_event;
};

/** Borrows its arguments. The map starts empty, and the caller releases it. */
void relabeling_init(struct relabeling *relabeling, const struct plan *plan,
	const uint64_t *stable_ids, const struct map *announced);

/** Whether relabel_records() may have anything to do for these records. */
bool relabel_is_needed(const struct relabeling *relabeling, const uint8_t *records, size_t size);

/** Rewrites whole records in place. Other ids than those above are left as they are. */
void relabel_records(const struct relabeling *relabeling, uint8_t *records, size_t size);
