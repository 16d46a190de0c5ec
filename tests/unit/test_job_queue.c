/* The job queue: order, cancelling, and jobs that never return. */
#include <semaphore.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/job_queue.h"
#include "support/check.h"

struct probe {
	struct job job;
	sem_t *gate, *entered; /* either may be NULL */
	unsigned *ticket;
	unsigned turn; /* 1, 2... in the order of running */
	bool dropped;
};

static void run_probe(struct job *job)
{
	struct probe *probe = PC_CONTAINER_OF(job, struct probe, job);
	if (probe->entered)
		sem_post(probe->entered);
	if (probe->gate)
		sem_wait(probe->gate);
	shared_publish(&probe->turn, shared_add(probe->ticket, 1) + 1);
}

static void drop_probe(struct job *job)
{
	shared_publish(&PC_CONTAINER_OF(job, struct probe, job)->dropped, true);
}

static struct job_queue *make_queue(unsigned width, uint64_t patience_ns)
{
	struct job_queue *queue;
	assert_ok(job_queue_create(
		&(struct job_queue_options){ "test", width, patience_ns }, &queue));
	return queue;
}

static void every_job_runs_once_or_is_dropped(void **state)
{
	enum { JOBS = 5000 };
	PC_AUTO_FREE struct probe *probes = calloc(JOBS, sizeof(*probes));
	unsigned ticket = 0, ran = 0;
	PC_SCOPED(job_queue) struct job_queue *queue = make_queue(3, 60 * NS_PER_S);
	for (size_t at = 0; at < JOBS; at++) {
		probes[at] = (struct probe){ { run_probe, drop_probe }, .ticket = &ticket };
		job_queue_add(queue, &probes[at].job, at % 2 ? JOB_ORDINARY : JOB_URGENT);
	}
	job_queue_cancel(queue, JOB_ORDINARY);
	assert_true(job_queue_wait(queue));
	for (size_t at = 0; at < JOBS; at++) {
		assert_true(probes[at].dropped != (probes[at].turn > 0));
		assert_true(at % 2 || probes[at].turn);
		ran += probes[at].turn > 0;
	}
	assert_int_equal(ran, ticket);
}

static void stuck_job_holds_up_no_other_and_no_waiter(void **state)
{
	sem_t gate, entered;
	sem_init(&gate, 0, 0);
	sem_init(&entered, 0, 0);
	unsigned ticket = 0;
	struct probe stuck = { { run_probe, drop_probe }, &gate, NULL, &ticket };
	struct probe later = { { run_probe, drop_probe }, NULL, &entered, &ticket };
	PC_SCOPED(job_queue) struct job_queue *queue = make_queue(1, 100 * NS_PER_MS);
	assert_false(job_queue_call(queue, &stuck.job));
	job_queue_add(queue, &later.job, JOB_ORDINARY);
	sem_wait(&entered);
	assert_false(job_queue_wait(queue));
	assert_int_equal(shared_observe(&stuck.turn), 0);

	sem_post(&gate);
	while (!job_queue_wait(queue))
		;
	assert_true(stuck.dropped && !later.dropped && ticket == 2);
}

static void job_that_is_added_after_the_stop_is_dropped(void **state)
{
	unsigned ticket = 0;
	struct probe first = { { run_probe, drop_probe }, .ticket = &ticket }, second = first;
	PC_SCOPED(job_queue) struct job_queue *queue = make_queue(1, 60 * NS_PER_S);
	assert_true(job_queue_call(queue, &first.job));
	assert_true(job_queue_stop(queue));
	assert_false(job_queue_call(queue, &second.job));
	assert_true(first.turn && !first.dropped && !second.turn && second.dropped);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_job_runs_once_or_is_dropped),
		cmocka_unit_test(stuck_job_holds_up_no_other_and_no_waiter),
		cmocka_unit_test(job_that_is_added_after_the_stop_is_dropped),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
