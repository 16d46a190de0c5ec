/* The tracker's own state, and one round of its work. For tracker.c and pass.c. */
#pragma once

#include <pthread.h>

#include "capture/track/cgroup_records.h"
#include "capture/track/intake.h"
#include "capture/track/workers/workers.h"

struct tracker {
	struct tracker_progress progress;
	uint64_t written_ns; /* published */
	bool ending;	     /* published to the thread: the lanes have drained for the last time */

	/* Fixed once it has started. */
	struct tracker_options options;
	int epoll_fd;
	pthread_t thread;

	pthread_mutex_t lock; /* for all below; no lane ever takes it */
	struct intake *intake;
	struct model *model;
	struct workers workers;
	struct cgroup_records cgroups;
	struct pc_error *error; /* after it, records are still passed on, but no longer followed */
	bool write_failed;
	uint64_t passed_ns; /* when the last pass began */
	uint64_t end_ns;    /* the time that the view must reach before the thread ends; or 0 */
	uint64_t new_files, new_file_ns;
	uint64_t told_doubted; /* of the totals' doubted_processes, those that a warning has counted
				*/
	bool active;	       /* the last pass found records */
};

/** Passes records on, unless an earlier write has failed. context is the tracker. */
void tracker_write(void *context, int cpu, const void *records, size_t size);

/** Writes what the model has made. */
void tracker_write_made(struct tracker *tracker);

/** Takes in, applies, hands out and publishes all that there is. It waits only for write, and for
 * build ids that the kernel does not give. */
void tracker_pass(struct tracker *tracker);

/** How long the next pass can wait, if nobody asks for it. */
int tracker_pause_ms(const struct tracker *tracker);
