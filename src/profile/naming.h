/* Names the sampled addresses of one object, for the merge. Threads: one for each naming. */
#pragma once

#include "profile/merge.h"

struct wanted_spot {
	union {
		uint64_t offset;
		struct frame_run run; /* once it is named: a part of the naming's run_frames */
	};
	uint32_t source, number; /* whose spot it is */
};

struct wanted_spots {
	VEC_FIELDS(struct wanted_spot);
	struct binary *binary; /* NULL if there is none */
	struct drafts {
		VEC_FIELDS(struct draft);
	} drafts;	      /* only while it is being named */
	uint32_t first_draft; /* where in the naming's run_frames the runs of these spots count from
			       */
};

static inline void wanted_spots_deinit(struct wanted_spots *spots)
{
	vec_deinit(&spots->drafts);
	vec_deinit(spots);
}

struct naming {
	/* What to name. */
	VEC(struct wanted_spots *) parts; /* each of one binary; they get sorted */
	size_t spot_count;
	unsigned detail;
	const char *only_name; /* if set, all of it is one function */

	/* The result, numbered from 0. */
	VEC(struct profile_function) functions;
	VEC(struct profile_frame) frames;
	struct u32_vec run_frames;
	const char *problem;
	struct arena arena; /* holds made-up names */

	/* Where the merge puts those three lists. */
	uint32_t first_function, first_frame, first_run_frame;
};

PC_CHECKED struct pc_error *naming_run(struct naming *naming, struct thread_pool *pool);

/** Copies the result's names into its arena, and unloads the binaries that they came from. */
PC_CHECKED struct pc_error *naming_unload(struct naming *naming);
void naming_deinit(struct naming *naming);
