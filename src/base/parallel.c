/* A pool of threads, and the parallel loop that runs on it.
 *
 * The thread that calls parallel_for() puts its loop on the pool's list and works on it. It can
 * finish alone, and at the end waits only for the threads that have joined and are in the middle of
 * an item. So a loop never waits for a free thread, and loops can nest or overlap without deadlock.
 *
 * Threads are woken as a tree. The caller wakes two, and each that finds items left wakes two more.
 * No thread makes more than two system calls for others, 256 are at work after eight steps, and a
 * short loop is over before most have been disturbed. New threads start in the same way. The
 * thread that went idle last is woken first, since its caches are the warmest.
 */
#include "base/parallel.h"

#include <semaphore.h>
#include <signal.h>
#include <stdio.h>

#include "base/atomics.h"
#include "base/cpuset.h"

enum { STACK_BYTES = 1 << 20, WOKEN_BY_EACH = 2 };

struct loop {
	parallel_fn *run;
	void *context;
	size_t count, next_item;
	bool failed;

	/* The pool's lock guards the rest. The counts include the caller. */
	struct loop *older;
	unsigned most_workers, invited, joined, working;
	pthread_cond_t finished;
	struct pc_error *error;
	size_t failed_item;
};

struct pool_thread {
	struct thread_pool *pool;
	struct pool_thread *next_idle;
	sem_t wake;
	pthread_t thread;
	bool runs;
};

struct thread_pool {
	unsigned jobs;
	pthread_mutex_t lock; /* for all below */
	struct loop *loops;   /* the newest first */
	struct pool_thread *idle;
	bool stopping;
	unsigned thread_count;
	struct pool_thread *threads[]; /* room for jobs - 1 */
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

struct thread_pool *thread_pool_create(unsigned jobs)
{
	struct cpuset allowed;
	if (!jobs && !pc_failed(cpuset_get_affinity(&allowed)))
		jobs = (unsigned)cpuset_count(&allowed);
	jobs = PC_MIN(jobs, PARALLEL_JOBS_LIMIT);
	if (jobs < 2)
		return NULL;
	struct thread_pool *pool = calloc(1, sizeof(*pool) + jobs * sizeof(struct pool_thread *));
	if (!pool)
		return NULL;
	pool->jobs = jobs;
	pthread_mutex_init(&pool->lock, NULL);
	return pool;
}

void thread_pool_destroy(struct thread_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->stopping = true;
	pthread_mutex_unlock(&pool->lock);
	for (unsigned i = 0; i < pool->thread_count; i++)
		sem_post(&pool->threads[i]->wake);
	for (unsigned i = 0; i < pool->thread_count; i++) {
		if (pool->threads[i]->runs)
			pthread_join(pool->threads[i]->thread, NULL);
		sem_destroy(&pool->threads[i]->wake);
		free(pool->threads[i]);
	}
	pthread_mutex_destroy(&pool->lock);
	free(pool);
}

unsigned thread_pool_jobs(const struct thread_pool *pool)
{
	return pool ? pool->jobs : 1;
}

static bool has_items_left(struct loop *loop)
{
	return gauge_read(&loop->next_item) < loop->count && !gauge_read(&loop->failed);
}

/* An idle thread, else one that has yet to be started, else NULL. The lock is held. */
static struct pool_thread *take_thread(struct thread_pool *pool)
{
	struct pool_thread *thread = pool->idle;
	if (thread) {
		pool->idle = thread->next_idle;
		return thread;
	}
	if (pool->thread_count == pool->jobs - 1 || !(thread = calloc(1, sizeof(*thread))))
		return NULL;
	thread->pool = pool;
	sem_init(&thread->wake, 0, 0);
	return pool->threads[pool->thread_count++] = thread;
}

static void *serve(void *context);

/* A thread that cannot be started is not tried again: the others do its share. */
static void wake(struct pool_thread *thread)
{
	if (!thread->runs)
		thread->runs =
			!pc_failed(thread_start("percore-job", serve, thread, &thread->thread));
	sem_post(&thread->wake);
}

/* Joins the loop and works until no item is left. The lock is held on entry and on return. */
static void work_on(struct thread_pool *pool, struct loop *loop)
{
	unsigned worker = loop->joined++;
	loop->working++;
	struct pool_thread *woken[WOKEN_BY_EACH];
	size_t woken_count = 0;
	while (woken_count < WOKEN_BY_EACH && loop->invited < loop->most_workers &&
		(woken[woken_count] = take_thread(pool))) {
		woken_count++;
		loop->invited++;
	}
	pthread_mutex_unlock(&pool->lock);
	for (size_t i = 0; i < woken_count; i++)
		wake(woken[i]);

	struct pc_error *error = NULL;
	size_t item = 0;
	while (!error && !gauge_read(&loop->failed) &&
		(item = ticket_take(&loop->next_item)) < loop->count)
		error = loop->run(loop->context, item, worker);
	if (error)
		gauge_set(&loop->failed, true);

	pthread_mutex_lock(&pool->lock);
	if (error && (!loop->error || item < loop->failed_item)) {
		pc_error_destroy(loop->error);
		loop->error = error;
		loop->failed_item = item;
	} else {
		pc_error_destroy(error);
	}
	if (!--loop->working)
		pthread_cond_signal(&loop->finished);
}

static struct loop *find_open_loop(const struct thread_pool *pool)
{
	struct loop *loop = pool->loops;
	while (loop && (loop->joined == loop->most_workers || !has_items_left(loop)))
		loop = loop->older;
	return loop;
}

static void *serve(void *context)
{
	struct pool_thread *thread = context;
	struct thread_pool *pool = thread->pool;
	for (bool stopping = false; !stopping;) {
		while (sem_wait(&thread->wake) < 0)
			;
		pthread_mutex_lock(&pool->lock);
		for (struct loop *loop; (loop = find_open_loop(pool));)
			work_on(pool, loop);
		thread->next_idle = pool->idle;
		pool->idle = thread;
		stopping = pool->stopping;
		pthread_mutex_unlock(&pool->lock);
	}
	return NULL;
}

struct pc_error *parallel_for(
	size_t count, struct thread_pool *pool, parallel_fn *run, void *context)
{
	if (!pool || count < 2) {
		for (size_t item = 0; item < count; item++)
			PC_TRY(run(context, item, 0));
		return NULL;
	}
	struct loop loop = { run, context, count,
		.most_workers = (unsigned)PC_MIN(count, pool->jobs), .invited = 1,
		.finished = PTHREAD_COND_INITIALIZER };
	pthread_mutex_lock(&pool->lock);
	loop.older = pool->loops;
	pool->loops = &loop;
	work_on(pool, &loop);
	while (loop.working)
		pthread_cond_wait(&loop.finished, &pool->lock);
	struct loop **link = &pool->loops;
	while (*link != &loop)
		link = &(*link)->older;
	*link = loop.older;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_destroy(&loop.finished);
	return loop.error;
}
