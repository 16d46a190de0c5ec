/* Work on an object that lanes ask for and others do, such as compiling its unwind table.
 *
 * Each object has a slot, in which the result is published. Looking and asking take no lock and
 * never wait. The work runs on a job queue, so a job that hangs costs only its own object.
 * Threads: any, all at once, except for destroying.
 */
#pragma once

#include <time.h>

#include "base/atomics.h"
#include "base/job_queue.h"

struct object;
struct object_jobs;

/** How often a job that wishes to be repeated runs. */
#define OBJECT_JOBS_REPEAT_MS 40

#define OBJECT_JOBS_SLOW_FACTOR 5

struct object_slot {
	void *result;	/* the job publishes it */
	uint32_t state; /* see object_slot_state() */
	bool asked;	/* shared: it is in the list of requests */
	bool repeats;	/* a gauge: the job will soon run again by itself */
	bool used;	/* a gauge, for the owner to set and clear */

	/* The owner's, for its callbacks alone. */
	void *data;
	uint64_t used_ns;

	/* The rest is for object_jobs.c. */
	bool running, again, watched;
	bool on_worker; /* and so it has a cpu_clock */
	clockid_t cpu_clock;
	uint32_t waiters;
	uint64_t started_ns, moved_ns, cpu_ns;
	const struct object *object, *asked_object;
	struct object_slot *next_asked, *next_watched;
	struct object_jobs *jobs;
	struct job job;
};

enum { OBJECT_SLOT_OVERDUE = 1, OBJECT_SLOT_RUN = 2 };

/** OBJECT_SLOT_RUN for each run that has ended, plus OBJECT_SLOT_OVERDUE while one is taking longer
 * than anybody should wait. What those runs have published is then visible. */
static inline uint32_t object_slot_state(const struct object_slot *slot)
{
	return shared_observe(&slot->state);
}

struct object_jobs_options {
	const char *name; /* of its threads */
	unsigned width;	  /* the jobs that run at once; with 0, whoever asks first runs the job */
	/** A run is overdue once it has used no CPU time for this long, or has taken
	 * OBJECT_JOBS_SLOW_FACTOR times as long in all. */
	uint64_t overdue_ns;

	/** Comes before each run, and must not block. It copies what run needs of the object into
	 * slot->data, since a run that is left behind outlives the object. */
	void (*prepare)(void *context, struct object_slot *slot, const struct object *object);
	/** Does the work. True if it wishes to be repeated. Runs for one slot never overlap. */
	bool (*run)(void *context, struct object_slot *slot);
	void *context;
};

PC_CHECKED struct pc_error *object_jobs_create(
	const struct object_jobs_options *options, struct object_jobs **ret);

/** Ends the work; the objects must live until then. False if a job that hangs is left behind: the
 * caller must then never free what it uses. Accepts NULL, and may be called again. */
PC_CHECKED bool object_jobs_stop(struct object_jobs *jobs);

/** Stops it, and frees it unless a job was left behind. Accepts NULL. */
void object_jobs_destroy(struct object_jobs *jobs);

/** NULL without memory. The first look at each 1,024 further objects allocates their slots. */
struct object_slot *object_jobs_slot(struct object_jobs *jobs, const struct object *object);

/** Has a run begin after now. A transient object is held from here on. */
void object_jobs_ask(
	struct object_jobs *jobs, struct object_slot *slot, const struct object *object);

/** Sleeps until the slot's state differs from state. False if the deadline came first. */
bool object_slot_wait(struct object_slot *slot, uint32_t state, uint64_t deadline_ns);

/** Tells whether the slot is done with. It must not block. */
typedef bool object_jobs_sweep_fn(
	void *context, struct object_slot *slot, const struct object *object);

/** Visits each slot that has been asked for and has no work under way, and lets go of the objects
 * of those that are done with. */
void object_jobs_sweep(struct object_jobs *jobs, object_jobs_sweep_fn *is_done, void *context);
