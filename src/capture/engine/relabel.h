/* Gives the records of a reopened event the id that the recording's header knows. Threads: any. */
#pragma once

#include "base/map.h"
#include "capture/plan.h"

struct relabeling {
	const struct plan *plan;
	struct map event_of_id;	    /* the kernel's new id -> index in the plan */
	const uint64_t *stable_ids; /* by event */
};

/** Rewrites whole records in place. Ids that the map lacks are left as they are. */
void relabel_records(const struct relabeling *relabeling, uint8_t *records, size_t size);
