/* What the files of the live sink share. */
#pragma once

#include <pthread.h>

#include "capture/live/input.h"
#include "capture/live/jit_backlog.h"
#include "capture/live/live.h"
#include "capture/live/load.h"
#include "perfdata/decoder.h"
#include "profile/tally.h"

/** It outlives its lane, so that the last view has its samples. */
struct live_lane {
	struct live_lane *next;
	struct lane *lane;  /* NULL once that is closed */
	struct input input; /* the sink's, with this lane's own idea of the topology */
	struct topology *own_topology;
	bool needs_place, has_fields;
	struct live_counts last_counts; /* at the close */
	struct sample_decoder decoder;
	struct resolver *resolver;
	struct jit_backlog backlog;
	struct lane_load load;
	struct tally *counting;
	/* The viewer's, from a swap until it asks for the next. */
	struct tally *handed;
	struct live_counts counts;
};

struct live {
	struct sink sink;
	struct live_options options;
	const struct capture_setup *setup;
	struct live_input machine;
	struct input *inputs[1];
	size_t lane_bytes;
	uint64_t start_ns;
	uint64_t gap_ns;  /* a gauge */
	bool interrupted; /* a gauge */

	pthread_t thread;
	bool has_thread;
	int ended_fd;
	struct pc_error *viewer_error;

	pthread_mutex_t lock; /* for these four; never taken for a sample */
	pthread_cond_t changed;
	struct live_lane *lanes; /* new ones go to the front */
	bool asked, ended;
	uint64_t swapped_ns;

	/* The viewer's. */
	size_t groups;	       /* tallies for each refresh, which are filled side by side */
	struct tally **window; /* by refresh, in a circle, and by group */
	uint64_t interval_ns[LIVE_WINDOW_LIMIT]; /* by refresh, likewise */
	VEC(struct tally *) handed;		 /* those of the lanes that had samples */
	uint64_t refreshes;
	struct load_window loads;
	uint64_t released_ns, jit_released_ns; /* when idle binaries were last let go */
	struct profile *profile;
	struct topology *topology;
	struct cpuset online;
	struct live_view view;
};

/* lane.c: the hooks that run on a lane's thread. */
PC_CHECKED struct pc_error *live_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state);
PC_CHECKED struct pc_error *live_lane_batch(void *state, struct batch batch);
PC_CHECKED struct pc_error *live_lane_tick(void *state, uint64_t now_ns);
PC_CHECKED struct pc_error *live_lane_moved(void *state);
PC_CHECKED struct pc_error *live_lane_close(void *state);

/** Before a swap: counts the samples that it has held back, as far as their names come soon, and
 * reads its clock. */
PC_CHECKED struct pc_error *live_lane_catch_up(struct live_lane *state);

/** Hands over what was counted. On the lane's thread, or on any once the lane is closed. */
void live_lane_swap(struct live_lane *state);
void live_lane_destroy(struct live_lane *state);
PC_DEFINE_SCOPED(live_lane)
