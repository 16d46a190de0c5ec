/* Sorts short runs, then merges neighbouring ones, round by round. What is in order already costs
 * one comparison an item. */
#include "base/parallel_sort.h"

#include <string.h>

#include "base/parallel.h"

/** Shorter runs are not worth a thread. */
enum { LEAST_RUN = 4096, RUNS_PER_JOB = 16 };

struct sorting {
	char *from, *to;
	size_t count, item_size, run;
	compare_with_fn *compare;
	void *context;
};

static size_t offset_of_run(const struct sorting *sorting, size_t run)
{
	return PC_MIN(run * sorting->run, sorting->count) * sorting->item_size;
}

static bool in_order(const struct sorting *sorting, size_t start, size_t end)
{
	for (const char *at = sorting->from + start; at + sorting->item_size < sorting->from + end;
		at += sorting->item_size)
		if (sorting->compare(at, at + sorting->item_size, sorting->context) > 0)
			return false;
	return true;
}

static struct pc_error *sort_run(void *context, size_t run, unsigned worker)
{
	const struct sorting *sorting = context;
	size_t start = offset_of_run(sorting, run), end = offset_of_run(sorting, run + 1);
	if (!in_order(sorting, start, end))
		qsort_r(sorting->from + start, (end - start) / sorting->item_size,
			sorting->item_size, sorting->compare, sorting->context);
	return NULL;
}

static struct pc_error *merge_pair(void *context, size_t pair, unsigned worker)
{
	const struct sorting *sorting = context;
	size_t left = offset_of_run(sorting, 2 * pair),
	       middle = offset_of_run(sorting, 2 * pair + 1);
	size_t right = middle, end = offset_of_run(sorting, 2 * pair + 2);
	const char *from = sorting->from;
	char *to = sorting->to + left;
	bool overlap = right < end &&
		!in_order(sorting, middle - sorting->item_size, middle + sorting->item_size);
	while (overlap && left < middle && right < end) {
		bool left_first =
			sorting->compare(from + left, from + right, sorting->context) <= 0;
		size_t *next = left_first ? &left : &right;
		to = mempcpy(to, from + *next, sorting->item_size);
		*next += sorting->item_size;
	}
	to = mempcpy(to, from + left, middle - left);
	memcpy(to, from + right, end - right);
	return NULL;
}

struct pc_error *parallel_sort(void *items, size_t count, size_t item_size,
	compare_with_fn *compare, void *context, struct thread_pool *pool)
{
	struct sorting sorting = { items, NULL, count, item_size, 0, compare, context };
	if (count < 2)
		return NULL;
	sorting.run = PC_MAX(count / thread_pool_jobs(pool) / RUNS_PER_JOB + 1, LEAST_RUN);
	size_t runs = (count + sorting.run - 1) / sorting.run;
	PC_TRY(parallel_for(runs, pool, sort_run, &sorting));
	if (runs == 1)
		return NULL;

	PC_AUTO_FREE char *spare = reallocarray(NULL, count, item_size);
	PC_TRY_ALLOC(spare);
	sorting.to = spare;
	for (; runs > 1; sorting.run *= 2) {
		runs = (runs + 1) / 2;
		PC_TRY(parallel_for(runs, pool, merge_pair, &sorting));
		char *merged = sorting.to;
		sorting.to = sorting.from;
		sorting.from = merged;
	}
	if (sorting.from != items)
		memcpy(items, sorting.from, count * item_size);
	return NULL;
}
