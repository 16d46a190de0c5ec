/* A parallel-for on short-lived threads. */
#include "base/parallel.h"

#include <signal.h>
#include <stdio.h>

#include "base/atomics.h"
#include "base/cpuset.h"

enum { STACK_BYTES = 1 << 20 };

struct batch {
	parallel_fn *run;
	void *context;
	size_t count, next;
	bool failed;
};

struct worker {
	struct batch *batch;
	pthread_t thread;
	unsigned index;
	struct pc_error *error;
	size_t failed_item;
};

struct pc_error *thread_start(const char *name, void *(*run)(void *), void *context, pthread_t *ret)
{
	/* Faults stay open: blocked, they would kill us without their handler. */
	static const int faults[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT };
	sigset_t blocked, before;
	sigfillset(&blocked);
	for (size_t i = 0; i < PC_COUNT(faults); i++)
		sigdelset(&blocked, faults[i]);

	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	int failure = pthread_create(ret, &attributes, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (failure)
		return pc_error_os(failure,
			PC_REMEDY(
				"raise the limit on processes (ulimit -u, pids.max) or on memory"),
			"cannot start the thread '%s'", name);

	char short_name[16];
	snprintf(short_name, sizeof(short_name), "%.15s", name);
	pthread_setname_np(*ret, short_name);
	return NULL;
}

unsigned parallel_jobs(unsigned jobs)
{
	struct cpuset allowed;
	if (!jobs)
		jobs = pc_failed(cpuset_get_affinity(&allowed)) ? 1 :
								  (unsigned)cpuset_count(&allowed);
	return PC_MIN(jobs, PARALLEL_JOBS_LIMIT);
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct batch *batch = worker->batch;
	while (!gauge_read(&batch->failed)) {
		size_t item = ticket_take(&batch->next);
		if (item >= batch->count)
			break;
		struct pc_error *error = batch->run(batch->context, item, worker->index);
		if (error) {
			worker->error = error;
			worker->failed_item = item;
			gauge_set(&batch->failed, true);
		}
	}
	return NULL;
}

struct pc_error *parallel_for(size_t count, unsigned jobs, parallel_fn *run, void *context)
{
	struct batch batch = { .run = run, .context = context, .count = count };
	size_t wanted = PC_MAX(PC_MIN(count, jobs), 1);
	PC_AUTO_FREE struct worker *workers = calloc(wanted, sizeof(*workers));
	PC_TRY_ALLOC(workers);

	unsigned started = 1;
	for (; started < wanted; started++) {
		struct worker *worker = &workers[started];
		*worker = (struct worker){ .batch = &batch, .index = started };
		if (pc_failed(thread_start("percore-job", work, worker, &worker->thread)))
			break;
	}
	struct worker *first = &workers[0];
	first->batch = &batch;
	work(first);

	for (struct worker *worker = workers + 1; worker < workers + started; worker++) {
		pthread_join(worker->thread, NULL);
		if (worker->error && (!first->error || worker->failed_item < first->failed_item)) {
			pc_error_destroy(first->error);
			first = worker;
		} else {
			pc_error_destroy(worker->error);
		}
	}
	return first->error;
}
