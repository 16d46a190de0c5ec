/* The thread pool and its parallel loop. */
#include "support/check.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/parallel.h"

enum { JOBS = 9, ITEMS = 200, ROUNDS = 50 };

struct meeting {
	pthread_barrier_t barrier;
	long tids[256];
};

static struct pc_error *meet(void *context, size_t item, unsigned worker)
{
	struct meeting *meeting = context;
	meeting->tids[worker] = syscall(SYS_gettid);
	pthread_barrier_wait(&meeting->barrier);
	return NULL;
}

static int compare_tids(const void *a, const void *b)
{
	return (*(const long *)a > *(const long *)b) - (*(const long *)a < *(const long *)b);
}

/* No item ends before all have begun, so a loop ends only if the pool wakes every thread. */
static void every_thread_comes_and_is_kept(void **state)
{
	struct meeting meeting;
	long first[PC_COUNT(meeting.tids)];
	PC_SCOPED(thread_pool) struct thread_pool *pool = thread_pool_create(PC_COUNT(first));
	pthread_barrier_init(&meeting.barrier, NULL, PC_COUNT(first));
	for (int round = 0; round < 3; round++) {
		assert_ok(parallel_for(PC_COUNT(first), pool, meet, &meeting));
		assert_int_equal(meeting.tids[0], syscall(SYS_gettid));
		qsort(meeting.tids, PC_COUNT(first), sizeof(long), compare_tids);
		if (!round)
			memcpy(first, meeting.tids, sizeof(first));
		assert_memory_equal(first, meeting.tids, sizeof(first));
	}
	pthread_barrier_destroy(&meeting.barrier);
}

struct summing {
	struct thread_pool *pool;
	unsigned depth;
	uint64_t sums[JOBS]; /* not atomic: a worker's number is its own */
};

static uint64_t sum_loop(struct thread_pool *pool, unsigned depth);

static struct pc_error *sum_item(void *context, size_t item, unsigned worker)
{
	struct summing *summing = context;
	summing->sums[worker] += summing->depth ? sum_loop(summing->pool, summing->depth - 1) : 1;
	return NULL;
}

static uint64_t sum_loop(struct thread_pool *pool, unsigned depth)
{
	struct summing summing = { pool, depth };
	uint64_t sum = 0;
	if (!pc_failed(parallel_for(ITEMS, pool, sum_item, &summing)))
		for (unsigned worker = 0; worker < JOBS; worker++)
			sum += summing.sums[worker];
	return sum;
}

static void *sum_nested_loops(void *context)
{
	struct summing *summing = context;
	summing->sums[0] = sum_loop(summing->pool, 1);
	return NULL;
}

static void loops_nest_and_overlap(void **state)
{
	PC_SCOPED(thread_pool) struct thread_pool *pool = thread_pool_create(JOBS);
	for (int round = 0; round < ROUNDS; round++) {
		struct summing other = { pool };
		pthread_t thread;
		assert_ok(thread_start("other", sum_nested_loops, &other, &thread));
		assert_int_equal(sum_loop(pool, 1), ITEMS * ITEMS);
		pthread_join(thread, NULL);
		assert_int_equal(other.sums[0], ITEMS * ITEMS);
	}
	assert_int_equal(sum_loop(NULL, 1), ITEMS * ITEMS);
}

static struct pc_error *fail_from_seven(void *context, size_t item, unsigned worker)
{
	return item < 7 ? NULL : pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "item %zu", item);
}

static void the_lowest_error_is_returned(void **state)
{
	PC_SCOPED(thread_pool) struct thread_pool *pool = thread_pool_create(JOBS);
	for (int round = 0; round < ROUNDS; round++) {
		PC_SCOPED(pc_error)
		struct pc_error *error = parallel_for(ITEMS, pool, fail_from_seven, NULL);
		assert_non_null(error);
		assert_string_equal(error->message, "item 7");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_thread_comes_and_is_kept),
		cmocka_unit_test(loops_nest_and_overlap),
		cmocka_unit_test(the_lowest_error_is_returned),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
