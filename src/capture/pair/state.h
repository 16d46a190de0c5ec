/* What the files of the pairing sink share.
 *
 * A lane tells the joining thread three things, each through memory that only the lane writes.
 *
 * Loose steps go through a queue. A lane that finds it full waits a little, which leaves new
 * records in the kernel's ring. If the joining thread has stalled, as on output that nobody reads,
 * the lane drops steps instead, and tells of that time as blind once there is room.
 *
 * The mark says that no older step will follow. It is published after those steps, and the joining
 * thread reads it before it empties the queue.
 *
 * What the lane has counted itself is in a circle of tables, one for each interval. The lane hands
 * a table over before its mark passes the end of the interval, so it is there when the joiner,
 * which never gets ahead of any mark, reports. While all the others are still out, the lane counts
 * on in the same table: those spans are then reported in a later interval, and none is lost.
 */
#pragma once

#include <pthread.h>

#include "capture/live/input.h"
#include "capture/pair/pair.h"
#include "spans/cpu_pairing.h"
#include "spans/step_reader.h"

#define PAIR_QUEUE_STEPS 4096
#define PAIR_LANE_TABLES 4

/** It outlives its lane. */
struct pair_lane {
	struct pair_lane *next;
	struct pair_sink *pair;
	int cpu;
	struct span_stacks *stacks;
	struct span_table *tables[PAIR_LANE_TABLES];
	size_t table_count;

	/* The lane's own. */
	struct lane *lane;
	struct step_reader reader;
	struct cpu_pairing pairing;
	uint64_t sent, room_until; /* counts of steps */
	uint64_t table_until_ns; /* the end of the interval that it counts for; 0: not yet known */
	uint64_t seen_ns;	 /* no record was lost before this, unless that has been told */
	uint64_t told_lost, recorded_lost; /* the first by any means, the second by LOST records */
	struct step dropped;		   /* a STEP_BLIND that waits for room, if it has an end */

	/* The lane publishes these. */
	uint64_t head __attribute__((aligned(PC_CACHE_LINE)));
	uint64_t mark_ns;
	uint64_t handed_tables;
	uint64_t tables_until_ns[PAIR_LANE_TABLES];
	bool is_closed; /* dropped is then the joining thread's */

	/* The joining thread publishes these. */
	uint64_t tail __attribute__((aligned(PC_CACHE_LINE)));
	uint64_t returned_tables;
	uint64_t merged_ns; /* its own: the mark that the merger has */

	struct step queue[PAIR_QUEUE_STEPS] __attribute__((aligned(PC_CACHE_LINE)));
};

struct pair_sink {
	struct sink sink;
	struct sink_ops ops;
	struct span_request request;
	struct input_options names;
	const struct capture_setup *setup;
	struct live_input machine;
	struct step_events events;
	bool narrows;
	uint32_t own_pid; /* whose steps are no target's; 0 if ours are like any others */
	uint64_t tick_ns;
	size_t lane_bytes; /* for one lane's tables, and as much for its stacks */
	int wake_fd;

	/* These are published. */
	struct pair_lane *lanes; /* new ones go to the front */
	uint64_t start_ns;
	bool is_stopped, is_ended;

	/* The conductor's, and the joining thread's once is_ended is set. */
	uint64_t end_ns;
	struct cpuset offline;
	bool failed;

	pthread_mutex_t lock;  /* for these two; never taken on a lane */
	VEC(struct step) gaps; /* and the CPUs that went offline */
	struct buf cgroup_records;

	/* The joining thread's, while it runs. */
	pthread_t thread;
	bool has_thread;
	struct span_joiner *joiner;
	uint64_t refused_stacks; /* that have been reported */
	struct pc_error *error;
};

/* lane.c: the hooks of sink_ops. */
PC_CHECKED struct pc_error *pair_lane_open(
	struct sink *sink, struct lane *lane, const struct outlet *next, void **ret_state);
PC_CHECKED struct pc_error *pair_lane_batch(void *context, struct batch batch);
PC_CHECKED struct pc_error *pair_lane_tick(void *context, uint64_t now_ns);
PC_CHECKED struct pc_error *pair_lane_close(void *context);
void pair_lane_destroy(struct pair_lane *state);
PC_DEFINE_SCOPED(pair_lane)

/** For span_joiner_options, with the sink as context. Threads: any. */
bool pair_follows(void *context, uint32_t pid, uint32_t tid, const struct task *task);

/* merge.c */

/** The joining thread. It ends after is_ended is set, and leaves its error in the sink. */
void *pair_join(void *context);

/** For span_joiner_options, with the sink as context. */
void pair_collect(void *context, struct span_table *table, struct span_period *period);
