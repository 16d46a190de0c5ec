/* A profile in the formats that other programs, and people, read.
 *
 * Each writer appends to an open output, which the caller finishes. Threads: any.
 */
#pragma once

#include "base/parallel.h"
#include "export/outfile.h"
#include "profile/profile.h"

struct export_job {
	const struct profile *profile;
	uint32_t event;	   /* the one to show, or to show first */
	bool all_events;   /* a format that can hold several takes the others too */
	bool by_samples;   /* folded and SVG: weigh by samples, not by period */
	const char *title; /* flame graphs; NULL takes the recorded command */
	struct thread_pool *pool;

	/* For a differential flame graph: what came before. Else NULL. */
	const struct profile *baseline;
	uint32_t baseline_event;
};

typedef struct pc_error *export_fn(const struct export_job *job, struct outfile *output);

/* All want a profile with PROFILE_STACKS. */

/** One HTML page. Its heat map wants PROFILE_CPUS and EXPORT_PAGE_COLUMNS time buckets. */
PC_CHECKED export_fn export_flame_page;
#define EXPORT_PAGE_COLUMNS 240

PC_CHECKED export_fn export_flame_svg;
PC_CHECKED export_fn export_folded;
PC_CHECKED export_fn export_pprof;

/** Wants every sample's own time: a time_bucket_ns of 1. */
PC_CHECKED export_fn export_firefox;

/* A row for each entry of the profile. */
PC_CHECKED export_fn export_csv;
PC_CHECKED export_fn export_jsonl;

/* What the writers share. */

static inline bool export_wants(const struct export_job *job, uint32_t event)
{
	return job->all_events || event == job->event;
}

/** What a blocked thread was doing: "sleeping" or "preempted". NULL if it was running. */
static inline const char *export_state_name(uint32_t state)
{
	if (state == STATE_RUNNING)
		return NULL;
	return state == STATE_SLEEPING ? "sleeping" : "preempted";
}

/** Sets *ret to an array, by input, of what turns a sample's time into ns since 1970 when it is
 * added; 0 where the recording does not tell. The caller frees it. */
PC_CHECKED struct pc_error *export_wall_offsets(const struct profile *profile, uint64_t **ret);

/** When the profile starts, in ns since 1970 (0 if unknown), and how long it lasts. */
PC_CHECKED struct pc_error *export_wall_span(
	const struct profile *profile, uint64_t *ret_start_ns, uint64_t *ret_length_ns);

/** Appends the title that was asked for, or else what was recorded. */
PC_CHECKED struct pc_error *export_put_title(const struct export_job *job, struct buf *out);
