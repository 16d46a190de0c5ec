/* Background jobs that may block, even for ever, as one does on a mount whose server has died.
 *
 * Threads start on first need. A job is stuck once its thread has slept for the queue's patience
 * without using any CPU time, so a long copy is not. Other jobs pass one that sleeps, and nobody
 * waits for one that is stuck. Threads: any, all at once, except for destroying.
 */
#pragma once

#include "base/error.h"

/** The most threads that a queue adds to its width, in place of those that sleep. */
#define JOB_QUEUE_SPARE_THREADS 32

/** Embed it in the job's own data. From job_queue_add() until one of the two calls, it belongs to
 * the queue; either call may free it or add it again. */
struct job {
	void (*run)(struct job *job);
	void (*drop)(struct job *job); /* in place of run, if it is cancelled; may be NULL */
	struct job *next;
};

struct job_queue_options {
	const char *name; /* of its threads; borrowed */
	unsigned width;	  /* the jobs that run at once: 1 or more */
	uint64_t patience_ns;
};

struct job_queue;

PC_CHECKED struct pc_error *job_queue_create(
	const struct job_queue_options *options, struct job_queue **ret);

/** Drops the jobs that wait, and all that are added later, and ends the threads. False if a stuck
 * job is left behind: it may wake at any time, so the caller must never free what it uses. Accepts
 * NULL, and may be called again. */
PC_CHECKED bool job_queue_stop(struct job_queue *queue);

/** Stops the queue, and frees it unless a job was left behind. */
void job_queue_destroy(struct job_queue *queue);
PC_DEFINE_SCOPED(job_queue)

enum job_rank { JOB_URGENT, JOB_ORDINARY };

/** Jobs of one rank start in their order, and urgent ones before all others. If no thread can
 * start, the job runs here and now: so hold no lock that it takes. */
void job_queue_add(struct job_queue *queue, struct job *job, enum job_rank rank);

/** Drops the waiting jobs of a rank. */
void job_queue_cancel(struct job_queue *queue, enum job_rank rank);

/** Waits until every job has ended or is stuck. False if any is stuck. */
bool job_queue_wait(struct job_queue *queue);

/** Runs an urgent job, which must not free itself, and waits for it. False if it is stuck or was
 * cancelled: the queue then owns it, and calls its drop once it is over. */
PC_CHECKED bool job_queue_call(struct job_queue *queue, struct job *job);
