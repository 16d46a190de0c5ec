/* Background jobs that may block.
 *
 * While jobs wait and the width is used up, one more thread stands by and times the busy ones: at
 * each tick it reads their CPU clocks. One whose clock has stood still for a tick is asleep, and no
 * longer counts towards the width; one that merely got no CPU in that time costs a spare thread.
 * Those who wait for jobs time them in the same way. Sleep is
 * added up tick by tick, so that a job does not look stuck after the whole process was stopped.
 */
#include "base/job_queue.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "base/vec.h"

#define TICK_NS (25 * NS_PER_MS)

struct worker {
	struct job_queue *queue;
	pthread_t thread;
	const struct job *job; /* NULL while it is idle; only compared, for it may be freed */
	uint64_t cpu_ns, asleep_ns;
};

struct job_list {
	struct job *first, *last;
};

struct job_queue {
	struct job_queue_options options;
	pthread_mutex_t lock; /* for all below; never held while a job runs */
	pthread_cond_t added, ended;
	struct job_list waiting[JOB_ORDINARY + 1];
	VEC(struct worker *) workers;
	size_t busy, asleep, standing_by;
	size_t waiters;
	uint64_t timed_ns;
	bool stopping, stopped, left_behind;
};

struct pc_error *job_queue_create(const struct job_queue_options *options, struct job_queue **ret)
{
	struct job_queue *queue = calloc(1, sizeof(*queue));
	PC_TRY_ALLOC(queue);
	queue->options = *options;
	pthread_condattr_t monotonic;
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&queue->added, &monotonic);
	pthread_cond_init(&queue->ended, &monotonic);
	pthread_condattr_destroy(&monotonic);
	pthread_mutex_init(&queue->lock, NULL);
	*ret = queue;
	return NULL;
}

static void time_workers(struct job_queue *queue)
{
	uint64_t now_ns = clock_now_ns();
	if (now_ns < queue->timed_ns + TICK_NS)
		return;
	queue->timed_ns = now_ns;
	queue->asleep = 0;
	vec_for_each (slot, &queue->workers) {
		struct worker *worker = *slot;
		clockid_t clock;
		if (!worker->job || pthread_getcpuclockid(worker->thread, &clock))
			continue;
		uint64_t cpu_ns = clock_read_ns(clock);
		worker->asleep_ns = cpu_ns == worker->cpu_ns ? worker->asleep_ns + TICK_NS : 0;
		worker->cpu_ns = cpu_ns;
		queue->asleep += worker->asleep_ns > 0;
	}
}

static void wait_a_tick(struct job_queue *queue, pthread_cond_t *condition)
{
	const struct timespec until = clock_timespec(clock_now_ns() + TICK_NS);
	pthread_cond_timedwait(condition, &queue->lock, &until);
	time_workers(queue);
}

static bool has_waiting(const struct job_queue *queue)
{
	return queue->waiting[JOB_URGENT].first || queue->waiting[JOB_ORDINARY].first;
}

static bool has_room(const struct job_queue *queue)
{
	return queue->busy - queue->asleep < queue->options.width;
}

static void *work(void *context);

/* Sees that some thread is there for the jobs that wait, to run them or to stand by. */
static void call_worker(struct job_queue *queue)
{
	if (queue->busy < queue->workers.count) {
		pthread_cond_signal(&queue->added);
		return;
	}
	if (queue->workers.count >= (size_t)queue->options.width + JOB_QUEUE_SPARE_THREADS)
		return;
	PC_AUTO_FREE struct worker *worker = calloc(1, sizeof(*worker));
	if (!worker || !vec_reserve(&queue->workers, 1))
		return;
	worker->queue = queue;
	if (!pc_failed(thread_start(queue->options.name, work, worker, &worker->thread)))
		queue->workers.items[queue->workers.count++] = PC_MOVE(worker);
}

static void run_next(struct job_queue *queue, struct worker *worker)
{
	struct job_list *list =
		&queue->waiting[queue->waiting[JOB_URGENT].first ? JOB_URGENT : JOB_ORDINARY];
	struct job *job = list->first;
	list->first = job->next;
	worker->job = job;
	queue->busy++;
	if (has_waiting(queue) && (has_room(queue) || !queue->standing_by))
		call_worker(queue);
	pthread_mutex_unlock(&queue->lock);
	job->run(job);
	pthread_mutex_lock(&queue->lock);
	queue->busy--;
	queue->asleep -= worker->asleep_ns > 0;
	worker->job = NULL;
	worker->asleep_ns = 0;
	if (queue->waiters && !has_waiting(queue))
		pthread_cond_broadcast(&queue->ended);
}

static void *work(void *context)
{
	struct worker *worker = context;
	struct job_queue *queue = worker->queue;
	pthread_mutex_lock(&queue->lock);
	while (!queue->stopping) {
		if (has_waiting(queue) && has_room(queue)) {
			run_next(queue, worker);
		} else if (has_waiting(queue) && !queue->standing_by) {
			queue->standing_by++;
			wait_a_tick(queue, &queue->added);
			queue->standing_by--;
		} else {
			pthread_cond_wait(&queue->added, &queue->lock);
		}
	}
	pthread_mutex_unlock(&queue->lock);
	return NULL;
}

static void drop_all(struct job *job)
{
	for (struct job *next; job; job = next) {
		next = job->next;
		if (job->drop)
			job->drop(job);
	}
}

void job_queue_add(struct job_queue *queue, struct job *job, enum job_rank rank)
{
	job->next = NULL;
	pthread_mutex_lock(&queue->lock);
	bool stopping = queue->stopping;
	/* Whoever was called for the jobs that already wait will see to this one too. */
	if (!stopping && !has_waiting(queue))
		call_worker(queue);
	bool queued = !stopping && queue->workers.count;
	if (queued) {
		struct job_list *list = &queue->waiting[rank];
		*(list->first ? &list->last->next : &list->first) = job;
		list->last = job;
	}
	pthread_mutex_unlock(&queue->lock);
	if (stopping)
		drop_all(job);
	else if (!queued)
		job->run(job);
}

void job_queue_cancel(struct job_queue *queue, enum job_rank rank)
{
	pthread_mutex_lock(&queue->lock);
	struct job *first = PC_MOVE(queue->waiting[rank].first);
	pthread_mutex_unlock(&queue->lock);
	drop_all(first);
}

static bool is_stuck(const struct worker *worker)
{
	return worker->job && worker->asleep_ns >= worker->queue->options.patience_ns;
}

static size_t count_stuck(const struct job_queue *queue)
{
	size_t stuck = 0;
	vec_for_each (worker, &queue->workers)
		stuck += is_stuck(*worker);
	return stuck;
}

bool job_queue_wait(struct job_queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	queue->waiters++;
	size_t stuck;
	while ((stuck = count_stuck(queue)) < queue->busy ||
		(has_waiting(queue) && stuck < queue->workers.count))
		wait_a_tick(queue, &queue->ended);
	queue->waiters--;
	pthread_mutex_unlock(&queue->lock);
	return !stuck;
}

/** A job that somebody waits for. Whichever of the two sides is the last to be done frees it. */
struct call {
	struct job wrapper, *job;
	struct job_queue *queue;
	bool over, ran, abandoned;
};

static void end_call(struct job *wrapper, bool ran)
{
	struct call *call = PC_CONTAINER_OF(wrapper, struct call, wrapper);
	struct job_queue *queue = call->queue;
	struct job *job = call->job;
	pthread_mutex_lock(&queue->lock);
	call->over = true;
	call->ran = ran;
	bool abandoned = call->abandoned;
	pthread_cond_broadcast(&queue->ended);
	pthread_mutex_unlock(&queue->lock);
	if (abandoned)
		free(call);
	if (abandoned || !ran)
		drop_all(job);
}

static void run_call(struct job *wrapper)
{
	struct job *job = PC_CONTAINER_OF(wrapper, struct call, wrapper)->job;
	job->run(job);
	end_call(wrapper, true);
}

static void drop_call(struct job *wrapper)
{
	end_call(wrapper, false);
}

static bool cannot_end(const struct job_queue *queue, const struct job *job)
{
	vec_for_each (worker, &queue->workers)
		if ((*worker)->job == job && is_stuck(*worker))
			return true;
	return count_stuck(queue) == queue->workers.count;
}

bool job_queue_call(struct job_queue *queue, struct job *job)
{
	job->next = NULL;
	struct call *call = malloc(sizeof(*call));
	if (!call) {
		job->run(job);
		return true;
	}
	*call = (struct call){ { run_call, drop_call }, job, queue };
	job_queue_add(queue, &call->wrapper, JOB_URGENT);
	pthread_mutex_lock(&queue->lock);
	while (!call->over && !cannot_end(queue, &call->wrapper))
		wait_a_tick(queue, &queue->ended);
	bool over = call->over, ran = call->ran;
	call->abandoned = !over;
	pthread_mutex_unlock(&queue->lock);
	if (over)
		free(call);
	return ran; /* NOLINT(clang-analyzer-unix.Malloc): end_call() frees an abandoned call */
}

bool job_queue_stop(struct job_queue *queue)
{
	if (!queue || queue->stopped)
		return !queue || !queue->left_behind;
	pthread_mutex_lock(&queue->lock);
	queue->stopping = true;
	pthread_cond_broadcast(&queue->added);
	pthread_mutex_unlock(&queue->lock);
	job_queue_cancel(queue, JOB_URGENT);
	job_queue_cancel(queue, JOB_ORDINARY);
	job_queue_wait(queue);
	vec_for_each (slot, &queue->workers) {
		pthread_mutex_lock(&queue->lock);
		bool busy = (*slot)->job;
		pthread_mutex_unlock(&queue->lock);
		queue->left_behind |= busy;
		if (busy)
			pthread_detach((*slot)->thread);
		else
			pthread_join((*slot)->thread, NULL);
	}
	queue->stopped = true;
	return !queue->left_behind;
}

void job_queue_destroy(struct job_queue *queue)
{
	if (!queue || !job_queue_stop(queue))
		return;
	vec_for_each (worker, &queue->workers)
		free(*worker);
	vec_deinit(&queue->workers);
	pthread_cond_destroy(&queue->added);
	pthread_cond_destroy(&queue->ended);
	pthread_mutex_destroy(&queue->lock);
	free(queue);
}
