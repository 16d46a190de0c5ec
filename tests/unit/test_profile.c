/* The interner, the parallel sort, and tallies under a cap. */
#include "support/check.h"

#include "base/intern.h"
#include "base/parallel_sort.h"
#include "perfdata/header.h"
#include "profile/histogram.h"
#include "profile/tally.h"
#include "tasks/tasks.h"

enum { MOST_WORDS = 20, LEAVES = 50, THREADS = 3 };

/** Fills words with a stack that the key alone decides, and gives its size. */
static size_t stack_of(uint32_t key, uint32_t *words)
{
	size_t count = 1 + key % MOST_WORDS;
	for (size_t i = 0; i < count; i++)
		words[i] = i + 1 == count ? key : 7;
	return count * sizeof(uint32_t);
}

static void stacks_keep_their_numbers_and_their_words(void **state)
{
	PC_DEINIT(intern) struct intern table = { 0 };
	uint32_t words[MOST_WORDS];
	for (int round = 0; round < 2; round++)
		for (uint32_t key = 0; key < 20000; key++)
			assert_int_equal(intern_add(&table, words, stack_of(key, words)), key);
	for (uint32_t key = 0; key < 20000; key++) {
		size_t size = table.entries.items[key].size;
		const char *stored = intern_at(&table, key);
		assert_int_equal(stored[size], 0);
		assert_int_equal(size, stack_of(key, words));
		assert_memory_equal(stored, words, size);
	}
}

static void a_capped_table_refuses_new_stacks_until_it_is_cleared(void **state)
{
	PC_DEINIT(intern) struct intern table = { 0 };
	assert_true(intern_init_fixed(&table, 100000));
	uint32_t words[MOST_WORDS], key = 0;
	while (intern_add(&table, words, stack_of(key, words)) != INTERN_NONE)
		key++;
	size_t stored = 0;
	for (uint32_t known = 0; known < key; known++) {
		stored += stack_of(known, words);
		assert_int_equal(intern_add(&table, words, stack_of(known, words)), known);
	}
	assert_in_range(stored, 50000, 100000);
	intern_clear(&table);
	assert_int_equal(intern_add(&table, words, stack_of(key, words)), 0);
}

static int compare_numbers(const void *a, const void *b, void *context)
{
	return compare_u64(a, b);
}

static void sorting_in_parallel_agrees_with_qsort(void **state)
{
	uint64_t seed = 1;
	for (unsigned jobs = 1; jobs <= 9; jobs += 2) {
		PC_SCOPED(thread_pool) struct thread_pool *pool = thread_pool_create(jobs);
		PC_DEINIT(vec) struct u64_vec ours = { 0 };
		PC_DEINIT(vec) struct u64_vec theirs = { 0 };
		for (size_t i = 0; i < 5001 * jobs; i++)
			assert_true(vec_push(&ours, random_next(&seed) % 9999));
		assert_true(vec_append(&theirs, ours.items, ours.count));
		vec_sort(&theirs, compare_u64);
		assert_ok(parallel_sort(
			ours.items, ours.count, sizeof(uint64_t), compare_numbers, NULL, pool));
		assert_memory_equal(ours.items, theirs.items, ours.count * sizeof(uint64_t));
	}
}

/** An input as live lanes have one. Nothing is mapped, so each address is a function. */
struct live {
	struct perf_header header;
	struct input input;
	struct resolver *resolver;
	struct profile_request request;
	struct tally *lane, *sum;
};

static void live_init(struct live *live, size_t max_bytes)
{
	const struct perf_event_attr attr = { .size = sizeof(attr),
		.sample_type = PERF_SAMPLE_CALLCHAIN };
	assert_ok(perf_header_add_event(&live->header, &attr, sizeof(attr), "event"));
	live->input = (struct input){ .host = "here", .header = &live->header };
	live->request = (struct profile_request){ .detail = PROFILE_STACKS | PROFILE_CPUS };
	const struct tally_options options = { &live->request, .max_bytes = max_bytes };
	assert_ok(tasks_create(false, &live->input.tasks));
	assert_ok(resolver_create(&live->input, &live->resolver));
	assert_ok(tally_create(&live->input, &options, &live->lane));
	assert_ok(tally_create(&live->input, &options, &live->sum));
}

static void live_deinit(struct live *live)
{
	tally_destroy(live->lane);
	tally_destroy(live->sum);
	resolver_destroy(live->resolver);
	tasks_destroy(live->input.tasks);
	perf_header_deinit(&live->header);
}

/** Leaves take turns; callers never repeat. */
static void add_samples(struct live *live, uint32_t count, uint32_t threads, uint64_t *seed)
{
	for (uint32_t i = 0; i < count; i++) {
		const uint64_t chain[] = { 0x1000 + i % LEAVES, random_next(seed) >> 20, 0x99 };
		const struct sample sample = { .ip = chain[0],
			.period = 10,
			.count = 1,
			.pid = 1,
			.tid = 1 + i % threads,
			.cpumode = PERF_RECORD_MISC_USER,
			.depth = 3,
			.callchain = chain };
		assert_ok(tally_add(live->lane, live->resolver, &sample, 0, (int)(i % 2)));
	}
}

static struct profile *build(struct live *live, struct tally *tally)
{
	struct profile *profile;
	assert_ok(profile_build(
		(struct input *[]){ &live->input }, 1, &tally, 1, &live->request, &profile));
	return profile;
}

static void assert_leaves_have(
	const struct profile *profile, struct zoom zoom, size_t leaves, uint64_t samples)
{
	PC_SCOPED(histogram) struct histogram *histogram = NULL;
	const struct histogram_options options = { .order = { { SORT_SYMBOL }, 1 }, .zoom = zoom };
	assert_ok(histogram_create(profile, &options, &histogram));
	assert_int_equal(histogram->rows.count, leaves);
	vec_for_each (row, &histogram->rows)
		assert_int_equal(row->cells->self.samples, samples);
}

static void under_a_cap_stacks_fold_and_leaves_stay_exact(void **state)
{
	PC_DEINIT(live) struct live live = { 0 };
	live_init(&live, 1 << 20);
	uint64_t seed = 1;
	for (int refresh = 0; refresh < 3; refresh++) {
		add_samples(&live, 600 * LEAVES, THREADS, &seed);
		assert_ok(tally_absorb(live.sum, live.lane));
		tally_clear(live.lane);
	}
	PC_SCOPED(profile) struct profile *profile = build(&live, live.sum);
	assert_in_range(profile->folded_samples, 1, 1800 * LEAVES - 500);
	assert_leaves_have(profile, (struct zoom){ 0 }, LEAVES, 1800);
	assert_leaves_have(
		profile, (struct zoom){ .by_tid = true, .tid = 2 }, LEAVES, 1800 / THREADS);
	assert_leaves_have(profile, (struct zoom){ .by_cpu = true, .cpu = 1 }, LEAVES / 2, 1800);
}

static void add_chain(struct live *live, uint64_t leaf, uint64_t key)
{
	/* Few addresses, in as many orders as there are keys. */
	uint64_t chain[10] = { (uint64_t)PERF_CONTEXT_USER, leaf };
	for (size_t i = 2; i < PC_COUNT(chain); i++, key /= 8)
		chain[i] = 0x100 + key % 8;
	const struct sample sample = { .ip = leaf,
		.period = 1,
		.count = 1,
		.cpumode = PERF_RECORD_MISC_USER,
		.depth = PC_COUNT(chain),
		.callchain = chain };
	assert_ok(tally_add(live->lane, live->resolver, &sample, 0, 0));
}

static void a_full_tally_still_counts_the_stacks_that_it_has(void **state)
{
	enum { OTHERS = 50000, KNOWN_LEAF = 0x1000, OTHER_LEAF = 0x2000 };
	PC_DEINIT(live) struct live live = { 0 };
	live_init(&live, 1 << 20);
	for (int round = 0; round < 2; round++) {
		live.request.unordered = round;
		tally_clear(live.lane);
		for (uint64_t key = 0; key < OTHERS; key++) {
			add_chain(&live, KNOWN_LEAF, round);
			add_chain(&live, OTHER_LEAF, key);
		}
		PC_SCOPED(profile) struct profile *profile = build(&live, live.lane);
		uint64_t samples[2][2] = { 0 }; /* by leaf, and by whether the stack is whole */
		vec_for_each (entry, &profile->entries) {
			const struct profile_stack *stack = profile_stack_of(profile, entry);
			const char *leaf = profile_function_of(profile, stack->frames[0])->name;
			samples[strtoull(leaf, NULL, 16) == OTHER_LEAF][stack->depth == 9] +=
				entry->weight.samples;
		}
		assert_int_equal(samples[0][0], 0);
		assert_int_equal(samples[0][1], OTHERS);
		assert_in_range(samples[1][1], 1000, OTHERS / 2);
		assert_int_equal(samples[1][0], OTHERS - samples[1][1]);
		assert_int_equal(samples[1][0], profile->folded_samples);
	}
}

static void endless_threads_lose_no_sample(void **state)
{
	PC_DEINIT(live) struct live live = { 0 };
	live_init(&live, 1 << 20);
	uint64_t seed = 1;
	add_samples(&live, 1000 * LEAVES, UINT32_MAX, &seed);
	PC_SCOPED(profile) struct profile *profile = build(&live, live.lane);
	assert_leaves_have(profile, (struct zoom){ 0 }, LEAVES, 1000);
	assert_string_equal(profile->threads.items[profile->threads.count - 1].comm, "[other]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stacks_keep_their_numbers_and_their_words),
		cmocka_unit_test(a_capped_table_refuses_new_stacks_until_it_is_cleared),
		cmocka_unit_test(sorting_in_parallel_agrees_with_qsort),
		cmocka_unit_test(under_a_cap_stacks_fold_and_leaves_stay_exact),
		cmocka_unit_test(a_full_tally_still_counts_the_stacks_that_it_has),
		cmocka_unit_test(endless_threads_lose_no_sample),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
