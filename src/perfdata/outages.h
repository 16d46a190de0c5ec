/* The stretches in which a CPU gave no samples: it was offline, or it was not watched. */
#pragma once

#include "perfdata/timeline.h"

struct outage {
	int cpu;	  /* TIMELINE_ANY for a gap on all of them */
	bool is_gap;	  /* else it was offline */
	uint64_t from_ns; /* 0 if it was offline from the start */
	uint64_t to_ns;	  /* UINT64_MAX if it never came back */
};

struct outages {
	VEC_FIELDS(struct outage);
};

/** Appends those of every CPU that was ever online, in the order of their starts. Threads: any. */
PC_CHECKED struct pc_error *outages_find(const struct timeline *timeline, struct outages *out);
