/* What the tracker's files share. Unless it says otherwise, all is under pass_lock. */
#pragma once

#include <pthread.h>

#include "base/clock.h"
#include "capture/track/jit_files.h"
#include "capture/track/keeper.h"
#include "capture/track/kernel_maps.h"
#include "capture/track/sweep.h"
#include "capture/track/tracker.h"

struct watched_ring {
	int cpu, fd;
	struct ring *ring;
	uint64_t id;
	uint64_t last_ns;  /* of the last record */
	bool loss_assumed; /* it was found full, and the kernel has yet to say so */
	bool hung_up;
};

/** Something that has happened, and waits until all that came before it is here too. */
struct pending {
	uint64_t time_ns, order;
	enum { PENDING_RECORD, PENDING_SAMPLED, PENDING_SNAPSHOT } kind;
	uint32_t pid;
	union {
		size_t offset; /* in pending_bytes */
		struct snapshot *snapshot;
	};
};

struct process {
	bool known;	   /* the view has all its names and mappings, unless it is in doubt */
	bool tried;	   /* it is not known, and /proc had nothing that we could use */
	bool sampled;	   /* so its binaries are kept */
	uint64_t sure_ns;  /* it was right at this time, and any later doubt applies to it */
	uint64_t since_ns; /* of its fork or its last exec */
	uint64_t exec_ns, exit_ns;
	uint64_t checked_ns; /* when it was last read ahead of the sweep */
};

struct window {
	uint64_t from_ns, until_ns; /* until_ns is 0 if there is none */
};

struct lane_state {
	struct tracker_lane shown;
	struct tracker *tracker;
	uint64_t oldest_ns; /* published to the tracker */
	uint64_t seen_since_ns, stamp;
	bool has_cached;
	uint32_t asked[TRACKER_SEEN_SLOTS];    /* pids that we have waited for */
	uint64_t familiar[TRACKER_SEEN_SLOTS]; /* hashes of files that the tracker knows of */
};

/** What other threads hand over between passes. */
struct inbox {
	struct buf records;
	struct u32_vec sampled;
	struct window doubt;
	bool failed; /* for lack of memory */
};

struct tracker {
	/* Fixed once it has started. */
	struct tracker_options options;
	struct sample_layout layout;
	struct synth_source source;
	struct tasks *tasks;
	struct sweep *sweep;
	struct keeper *keeper;
	int wake_fd;
	pthread_t thread;

	uint64_t complete_to_ns; /* published to lanes */

	pthread_mutex_t inbox_lock; /* taken after pass_lock, and never held for long */
	pthread_cond_t passed;
	struct inbox inbox;
	VEC(struct lane_state *) lanes;
	uint64_t passes_begun, passes_done;
	bool running;

	pthread_mutex_t pass_lock;
	struct pc_error *error; /* after it, records are still passed on, but no longer followed */
	bool started, finished, write_failed;
	struct inbox taken;
	VEC(struct watched_ring) rings;
	VEC(struct pending) pending;
	size_t current_pending, next_pending; /* the one being applied, and the first that waits */
	struct buf pending_bytes, spare_bytes;
	uint64_t next_order;
	uint32_t last_forker; /* stands in for the parent of a process whose fork is still queued */
	uint64_t started_ns, now_ns, applied_ns, forgot_ns, polled_ns;
	uint64_t new_file_ns; /* when a record last brought an object that was not known */
	size_t changes;	      /* records applied since the view last forgot anything */
	bool active;	      /* the last pass found records */

	struct map processes; /* pid -> struct process */
	struct map births;    /* tid -> time */
	struct window doubt;
	struct window new_doubt; /* no sweep has begun for it yet */
	bool must_list;		 /* the first sweep, of all processes, has yet to begin */
	bool must_check;	 /* some sampled process may be in doubt */
	bool doubt_settled, sweeping, swept_once;
	uint64_t sweep_moved_ns, sweep_ended_ns;
	struct snapshot_vec snapshots;
	struct sideband_vec made;
	struct map build_ids; /* device and inode -> struct build_id */
	struct arena build_id_memory;

	struct buf out; /* made-up records, until the end of the pass */
	struct buf log; /* the records that tracker_restate() may still need */
	struct kernel_maps kernel_maps;
	struct jit_files jit;
	struct tracker_totals totals;
	struct tracker_losses losses; /* any thread may take these */
};

static inline void window_widen(struct window *window, uint64_t from_ns, uint64_t until_ns)
{
	window->from_ns = window->until_ns ? PC_MIN(window->from_ns, from_ns) : from_ns;
	window->until_ns = PC_MAX(window->until_ns, until_ns);
}

static inline bool tracker_in_doubt(const struct tracker *tracker, const struct process *process)
{
	return process->known && process->sure_ns < tracker->doubt.until_ns;
}

/* tracker.c */

/** Asks for a pass soon. Needs no lock. */
void tracker_wake(struct tracker *tracker);
void tracker_fail(struct tracker *tracker, struct pc_error *error);

/* intake.c: from the rings and the lanes into the queue. */

PC_CHECKED struct pc_error *intake_ring(struct tracker *tracker, struct watched_ring *watched);
PC_CHECKED struct pc_error *intake_rings(struct tracker *tracker);

/** Queues what tracker->taken holds. */
PC_CHECKED struct pc_error *intake_inbox(struct tracker *tracker);
PC_CHECKED struct pc_error *intake_push(struct tracker *tracker, struct pending pending);
PC_CHECKED struct pc_error *pending_parse(
	const struct tracker *tracker, const struct pending *pending, struct sideband *ret);
void tracker_write(struct tracker *tracker, int cpu, const void *records, size_t size);

/* pass.c */

/** Brings everything up to date. The last pass waits for nothing more. */
void tracker_pass(struct tracker *tracker, bool last);

/** Has these processes read, by whoever has time. */
PC_CHECKED struct pc_error *tracker_sweep(
	struct tracker *tracker, const uint32_t *pids, size_t count);

/** Describes the kernel, or its new modules. */
PC_CHECKED struct pc_error *tracker_look_at_kernel(struct tracker *tracker);

/* processes.c: follows each process through its records. */

/** The state of a process, made if it is new; NULL without memory. */
struct process *process_get(struct tracker *tracker, uint32_t pid);
bool process_matters(const struct tracker *tracker, uint32_t pid);
PC_CHECKED struct pc_error *process_apply(struct tracker *tracker, const struct pending *pending);
PC_CHECKED struct pc_error *process_sampled(struct tracker *tracker, uint32_t pid);

/** If owners are wanted: reads whose a process is, and dates that from a time. */
PC_CHECKED struct pc_error *process_find_owner(
	struct tracker *tracker, uint32_t pid, uint64_t time_ns);

/** Has what a process had mapped at a time kept. */
PC_CHECKED struct pc_error *process_keep_binaries(
	struct tracker *tracker, uint32_t pid, uint64_t time_ns);

/** Frees the state of processes that the view has forgotten, or of all. */
void processes_forget(struct tracker *tracker, bool all);

/* describe.c: turns snapshots into records. */

/** Writes made-up records, and applies them. */
PC_CHECKED struct pc_error *describe_emit(
	struct tracker *tracker, const struct sideband *records, size_t count);

/** Reads a process at once, if it is neither known nor tried. It may add to the queue. */
PC_CHECKED struct pc_error *describe_now(struct tracker *tracker, uint32_t pid);

/** Takes in a snapshot of a process that is not known. The queue must be complete past it. */
PC_CHECKED struct pc_error *describe_first(struct tracker *tracker, struct snapshot *snapshot);

/** Holds a process in doubt against a snapshot. All before it must have been applied. */
PC_CHECKED struct pc_error *describe_again(struct tracker *tracker, struct snapshot *snapshot);

/** Takes away a process's name and mappings from where the doubt about it begins, if that is
 * before until_ns. */
PC_CHECKED struct pc_error *describe_withhold(
	struct tracker *tracker, uint32_t pid, struct process *process, uint64_t until_ns);

/* restate.c */

/** Drops from the log what lies before horizon. */
void restate_trim(struct tracker *tracker, uint64_t horizon_ns);
