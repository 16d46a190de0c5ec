/* How far the tracker has come, and the way for lanes to hurry it and wait for it. No part of it
 * takes a lock. Threads: the tracker's publishes; any may do the rest. */
#pragma once

#include "base/atomics.h"

/** Nobody waits longer than this for a tracker that does not move. */
#define TRACKER_WAIT_LIMIT_NS 2000000000ULL

struct tracker_progress {
	/* The tracker writes these, and complete_ns last. See struct model_output. */
	uint64_t complete_ns;
	uint64_t doubts;
	bool has_doubted;
	bool wants_pids; /* a sweep is under way, and sampled processes are to go first */
	bool running;
	uint32_t changes; /* a futex that rises when waiting threads have something to look at */
	int wake_fd;

	/* Lanes write these, at most a few times for each drain. */
	__attribute__((aligned(PC_CACHE_LINE))) bool pass_wanted;
	bool pass_is_urgent;
	uint32_t sleepers;
	uint64_t stalled_ns; /* a wait ran out at this time, so none begins until the view is there
			      */
	uint64_t late_samples;
	uint64_t doubt_ns;	 /* the earliest start of those yet to be taken; or 0 */
	uint64_t doubt_until_ns; /* the latest end of any doubt */
};

/** Asks for a pass. Those that are not urgent are gathered into one, on a large machine. */
void progress_ask_for_pass(struct tracker_progress *progress, bool urgent);

/** See tracker_doubt(). */
void progress_raise_doubt(struct tracker_progress *progress, uint64_t from_ns);

/** For the tracker: has the waiting threads look again. */
void progress_announce(struct tracker_progress *progress);

/** Asks for passes until is_met holds. False if the tracker has stalled or does not run. */
bool progress_await(struct tracker_progress *progress, bool urgent,
	bool (*is_met)(const void *context), const void *context);

/** As progress_await(), until the view is complete up to and at time_ns. */
bool progress_await_time(struct tracker_progress *progress, bool urgent, uint64_t time_ns);
