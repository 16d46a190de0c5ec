/* Takes the lanes' requests for work on objects to a job queue.
 *
 * A lane may not take the queue's lock. So it pushes the slot on a list of requests with one
 * compare-and-swap, and a dispatcher thread takes the whole list and adds the jobs. The flag
 * `asked` keeps a slot from being on the list twice: however many lanes want an object, one pushes
 * it, and the others only read. The dispatcher clears the flag before it starts the job, so a lane
 * that found it set can count on a run that begins later.
 *
 * Nobody tells the lanes of a result. They look at the slot when they next run, and the few that
 * must have it now sleep on that slot alone. The cost of an object is therefore the same for any
 * number of lanes. The dispatcher sleeps unless some job runs or repeats.
 */
#include "profile/object_jobs.h"

#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "tasks/tasks.h"

enum { PAGE_SLOTS = 1024, PAGES = TASKS_OBJECT_LIMIT / PAGE_SLOTS };

/* The dispatcher lets requests gather for this long, which bounds how often a job can run. */
#define GATHER_US 2000

/* At the end, a job that has slept for this long is left behind. */
#define PATIENCE_NS (500 * NS_PER_MS)

struct object_jobs {
	struct object_jobs_options options;
	struct job_queue *queue;
	int wake_fd;
	pthread_t dispatcher;
	bool has_dispatcher;
	struct object_slot *pages[PAGES]; /* published */
	struct object_slot *first_asked;  /* shared */

	pthread_mutex_t lock; /* for these, and for writing the slots; never taken by a lane */
	struct object_slot
		*first_watched; /* those that run or repeat, or have since the last tick */
	bool stopping;
};

struct object_slot *object_jobs_slot(struct object_jobs *jobs, const struct object *object)
{
	struct object_slot **place = &jobs->pages[object->number / PAGE_SLOTS];
	struct object_slot *page = shared_observe(place);
	if (PC_UNLIKELY(!page)) {
		struct object_slot *made = calloc(PAGE_SLOTS, sizeof(*made));
		if (shared_swap_if(place, &page, made))
			page = made;
		else
			free(made);
	}
	return page ? &page[object->number % PAGE_SLOTS] : NULL;
}

/* Both sides change `waiters`, which orders them: either the waiter is counted here, or it sees the
 * new state. */
static void set_state(struct object_slot *slot, uint32_t state)
{
	shared_publish(&slot->state, state);
	if (shared_add(&slot->waiters, 0))
		syscall(SYS_futex, &slot->state, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

bool object_slot_wait(struct object_slot *slot, uint32_t state, uint64_t deadline_ns)
{
	const struct timespec until = clock_timespec(deadline_ns);
	shared_add(&slot->waiters, 1);
	while (object_slot_state(slot) == state && clock_now_ns() < deadline_ns)
		syscall(SYS_futex, &slot->state, FUTEX_WAIT_BITSET_PRIVATE, state, &until, NULL,
			FUTEX_BITSET_MATCH_ANY);
	shared_add(&slot->waiters, -1U);
	return object_slot_state(slot) != state;
}

static void run_job(struct job *job)
{
	struct object_slot *slot = PC_CONTAINER_OF(job, struct object_slot, job);
	struct object_jobs *jobs = slot->jobs;
	pthread_mutex_lock(&jobs->lock);
	slot->on_worker = pthread_getcpuclockid(pthread_self(), &slot->cpu_clock) == 0;
	while (slot->running) {
		pthread_mutex_unlock(&jobs->lock);
		bool repeats = jobs->options.run(jobs->options.context, slot);
		pthread_mutex_lock(&jobs->lock);
		slot->running = slot->again && !jobs->stopping;
		slot->again = false;
		slot->started_ns = slot->moved_ns = clock_now_ns();
		gauge_set(&slot->repeats, repeats);
		set_state(slot, (slot->state & ~(uint32_t)OBJECT_SLOT_OVERDUE) + OBJECT_SLOT_RUN);
	}
	slot->on_worker = false;
	pthread_mutex_unlock(&jobs->lock);
}

/* Needs the lock, and drops it meanwhile: the queue may run the job at once. */
static void start(struct object_jobs *jobs, struct object_slot *slot)
{
	slot->again = slot->running;
	if (slot->running)
		return;
	slot->running = true;
	slot->started_ns = slot->moved_ns = clock_now_ns();
	slot->jobs = jobs;
	slot->job.run = run_job;
	jobs->options.prepare(jobs->options.context, slot, slot->object);
	pthread_mutex_unlock(&jobs->lock);
	if (jobs->queue)
		job_queue_add(jobs->queue, &slot->job, JOB_ORDINARY);
	else
		run_job(&slot->job);
	pthread_mutex_lock(&jobs->lock);
}

void object_jobs_ask(
	struct object_jobs *jobs, struct object_slot *slot, const struct object *object)
{
	if (gauge_read(&slot->asked) || shared_swap(&slot->asked, true))
		return;
	if (!jobs->queue) {
		pthread_mutex_lock(&jobs->lock);
		slot->object = object;
		start(jobs, slot);
		pthread_mutex_unlock(&jobs->lock);
		return;
	}
	if (object->transient)
		object_hold(object);
	slot->asked_object = object;
	struct object_slot *first = gauge_read(&jobs->first_asked);
	do
		slot->next_asked = first;
	while (!shared_swap_if(&jobs->first_asked, &first, slot));
	if (!first)
		eventfd_write(jobs->wake_fd, 1);
}

/* The oldest request comes first, since lanes keep their samples in order. */
static struct object_slot *take_requests(struct object_jobs *jobs)
{
	struct object_slot *oldest = NULL;
	for (struct object_slot *slot = shared_swap(&jobs->first_asked, NULL), *next; slot;
		slot = next) {
		next = slot->next_asked;
		slot->next_asked = oldest;
		oldest = slot;
	}
	return oldest;
}

static void serve_requests(struct object_jobs *jobs)
{
	for (struct object_slot *slot = take_requests(jobs), *next; slot; slot = next) {
		next = slot->next_asked;
		/* The slot keeps the hold of its first request. */
		if (slot->object && slot->object->transient)
			object_release(slot->object);
		slot->object = slot->asked_object;
		(void)shared_swap(&slot->asked, false);
		if (!slot->watched) {
			slot->watched = true;
			slot->next_watched = jobs->first_watched;
			jobs->first_watched = slot;
		}
		start(jobs, slot);
	}
}

/* A job that computes is worth a longer wait than one that hangs, so that a busy machine or a large
 * file does not cost stacks and names. */
static bool is_overdue(const struct object_jobs *jobs, struct object_slot *slot, uint64_t now_ns)
{
	uint64_t cpu_ns = slot->on_worker ? clock_read_ns(slot->cpu_clock) : 0;
	if (!slot->on_worker || cpu_ns != slot->cpu_ns)
		slot->moved_ns = now_ns;
	slot->cpu_ns = cpu_ns;
	return now_ns > slot->moved_ns + jobs->options.overdue_ns ||
		now_ns > slot->started_ns + OBJECT_JOBS_SLOW_FACTOR * jobs->options.overdue_ns;
}

static void tick(struct object_jobs *jobs, uint64_t now_ns)
{
	for (struct object_slot **link = &jobs->first_watched, *slot; (slot = *link);) {
		slot->watched = slot->running || slot->repeats;
		if (!slot->watched) {
			*link = slot->next_watched;
			continue;
		}
		if (!slot->running)
			start(jobs, slot);
		else if (is_overdue(jobs, slot, now_ns))
			set_state(slot, slot->state | OBJECT_SLOT_OVERDUE);
		link = &slot->next_watched;
	}
}

static void *dispatch(void *context)
{
	struct object_jobs *jobs = context;
	uint64_t tick_ns = 0;
	pthread_mutex_lock(&jobs->lock);
	while (!jobs->stopping) {
		uint64_t now_ns = clock_now_ns();
		if (now_ns >= tick_ns) {
			tick(jobs, now_ns);
			tick_ns = now_ns + OBJECT_JOBS_REPEAT_MS * NS_PER_MS;
		}
		bool served = gauge_read(&jobs->first_asked);
		serve_requests(jobs);
		int timeout_ms =
			jobs->first_watched ? (int)((tick_ns - now_ns) / NS_PER_MS) + 1 : -1;
		pthread_mutex_unlock(&jobs->lock);
		if (served)
			usleep(GATHER_US);
		eventfd_t count;
		if (poll(&(struct pollfd){ jobs->wake_fd, POLLIN, 0 }, 1, timeout_ms) > 0)
			eventfd_read(jobs->wake_fd, &count);
		pthread_mutex_lock(&jobs->lock);
	}
	pthread_mutex_unlock(&jobs->lock);
	return NULL;
}

void object_jobs_sweep(struct object_jobs *jobs, object_jobs_sweep_fn *is_done, void *context)
{
	pthread_mutex_lock(&jobs->lock);
	for (size_t number = 0; number < PAGES; number++) {
		struct object_slot *page = shared_observe(&jobs->pages[number]);
		for (struct object_slot *slot = page; page && slot < page + PAGE_SLOTS; slot++) {
			if (!slot->object || slot->running || slot->repeats ||
				!is_done(context, slot, slot->object))
				continue;
			const struct object *object = PC_MOVE(slot->object);
			if (object->transient)
				object_release(object);
		}
	}
	pthread_mutex_unlock(&jobs->lock);
}

PC_DEFINE_SCOPED(object_jobs)

struct pc_error *object_jobs_create(
	const struct object_jobs_options *options, struct object_jobs **ret)
{
	PC_SCOPED(object_jobs) struct object_jobs *jobs = calloc(1, sizeof(*jobs));
	PC_TRY_ALLOC(jobs);
	jobs->options = *options;
	jobs->wake_fd = -1;
	pthread_mutex_init(&jobs->lock, NULL);
	PC_TRY_ALLOC(jobs->pages[0] = calloc(PAGE_SLOTS, sizeof(struct object_slot)));
	if (options->width) {
		const struct job_queue_options queue = { options->name, options->width,
			PATIENCE_NS };
		PC_TRY(job_queue_create(&queue, &jobs->queue));
		if ((jobs->wake_fd = eventfd(0, EFD_CLOEXEC)) < 0)
			return pc_error_os(errno, PC_NO_REMEDY, "cannot make an eventfd");
		PC_TRY(thread_start(options->name, dispatch, jobs, &jobs->dispatcher));
		jobs->has_dispatcher = true;
	}
	*ret = PC_MOVE(jobs);
	return NULL;
}

bool object_jobs_stop(struct object_jobs *jobs)
{
	if (jobs && jobs->has_dispatcher) {
		pthread_mutex_lock(&jobs->lock);
		jobs->stopping = true;
		pthread_mutex_unlock(&jobs->lock);
		eventfd_write(jobs->wake_fd, 1);
		pthread_join(jobs->dispatcher, NULL);
		jobs->has_dispatcher = false;
	}
	return !jobs || job_queue_stop(jobs->queue);
}

void object_jobs_destroy(struct object_jobs *jobs)
{
	if (!jobs || !object_jobs_stop(jobs))
		return;
	job_queue_destroy(jobs->queue);
	for (size_t number = 0; number < PAGES; number++)
		free(jobs->pages[number]);
	pc_close(&jobs->wake_fd);
	pthread_mutex_destroy(&jobs->lock);
	free(jobs);
}
