/* The merger, fed by seeded sources, against a plain sort. */
#include "perfdata/order/by_thread.h"
#include "support/check.h"

enum { BODY_WORDS_LIMIT = 6 };

enum taking { ONE_BY_ONE, IN_STRETCHES, EITHER_WAY };

struct trial {
	uint64_t seed;
	size_t sources, steps;
	uint64_t jitter; /* a record lies up to so far beyond its source's mark */
	enum taking taking;

	struct time_merger *merger;
	uint64_t *marks;
	struct placed_vec given, taken; /* without their bytes */
};

static uint64_t below(struct trial *trial, uint64_t limit)
{
	return random_next(&trial->seed) % limit;
}

/** Every word of the body repeats the position, so that a mix-up of bytes shows. */
static struct placed_record make_record(struct trial *trial, size_t source, uint64_t *words)
{
	const struct perf_event_header header = {
		.type = below(trial, 8) ? PERF_RECORD_SAMPLE : PERF_RECORD_COMM,
		.size = (uint16_t)(8 * (1 + below(trial, BODY_WORDS_LIMIT + 1))),
	};
	uint64_t position = (uint64_t)source << 32 | trial->given.count;
	memcpy(words, &header, sizeof(header));
	for (size_t at = 1; at <= BODY_WORDS_LIMIT; at++)
		words[at] = position;
	const struct placed_record placed = { perf_record_at(words),
		trial->marks[source] + below(trial, trial->jitter), position };
	assert_true(vec_push(&trial->given, placed));
	return placed;
}

static void give_records(struct trial *trial, size_t source)
{
	uint64_t words[1 + BODY_WORDS_LIMIT];
	size_t count = below(trial, below(trial, 10) ? 8 : 300);
	struct record_block *block = below(trial, 3) ? NULL : time_merger_lend_block(trial->merger);

	if (block)
		assert_non_null(buf_room(&block->bytes, count * sizeof(words)));
	while (count--) {
		struct placed_record placed = make_record(trial, source, words);
		trial->marks[source] += below(trial, 4);
		if (!block) {
			assert_ok(time_merger_push(trial->merger, source, &placed));
			continue;
		}
		placed.record.bytes = (const uint8_t *)block->bytes.bytes + block->bytes.size;
		buf_add(&block->bytes, words, placed.record.size);
		assert_true(record_block_add(block, &placed));
	}
	if (block)
		assert_ok(time_merger_add_block(trial->merger, block));
}

static void take(struct trial *trial, const struct placed_record *placed)
{
	assert_true(placed->time < time_merger_ready_before(trial->merger));
	assert_int_equal(perf_record_at(placed->record.bytes).size, placed->record.size);
	for (size_t at = 8; at < placed->record.size; at += 8)
		assert_int_equal(load_u64(placed->record.bytes + at), placed->position);
	assert_true(vec_push(&trial->taken, *placed));
}

/** Two stretches are held at once, so that a block that is given back too early shows. */
static bool take_stretches(struct trial *trial)
{
	struct time_stretch stretches[2] = { 0 };
	size_t count = trial->taken.count;
	for (size_t at = 0; at < 2; at++)
		assert_ok(time_merger_cut(trial->merger, below(trial, 200), &stretches[at]));
	size_t total = stretches[0].count + stretches[1].count;
	for (size_t at = 0; at < 2; at++) {
		for (const struct placed_record *placed;
			(placed = time_stretch_next(&stretches[at]));)
			take(trial, placed);
		time_merger_give_back(trial->merger, &stretches[at]);
		time_stretch_deinit(&stretches[at]);
	}
	assert_int_equal(trial->taken.count, count + total);
	return total;
}

static bool take_some(struct trial *trial)
{
	const struct placed_record *placed;
	if (trial->taking == IN_STRETCHES || (trial->taking == EITHER_WAY && !below(trial, 20)))
		return take_stretches(trial);
	assert_ok(time_merger_next(trial->merger, &placed));
	if (placed)
		take(trial, placed);
	return placed;
}

static int compare_plainly(const void *first, const void *second)
{
	const struct placed_record *a = first, *b = second;
	return PC_COMPARE(a->time, b->time) ?:
		PC_COMPARE(a->record.type == PERF_RECORD_SAMPLE, b->record.type == PERF_RECORD_SAMPLE) ?:
		PC_COMPARE(a->position, b->position);
}

static void run_trial(struct trial trial)
{
	assert_ok(time_merger_create(trial.sources, &trial.merger));
	assert_non_null(trial.marks = calloc(trial.sources, sizeof(uint64_t)));
	for (size_t step = 0; step < trial.steps; step++) {
		size_t source = below(&trial, trial.sources);
		give_records(&trial, source);
		trial.marks[source] += below(&trial, 20);
		time_merger_mark(trial.merger, source, trial.marks[source]);
		if (below(&trial, 4)) {
			take_some(&trial);
			continue;
		}
		while (take_some(&trial))
			continue;
		assert_true(
			time_merger_oldest(trial.merger) >= time_merger_ready_before(trial.merger));
	}
	assert_true(trial.taken.count > 0);
	for (size_t source = 0; source < trial.sources; source++)
		time_merger_mark(trial.merger, source, TIME_MARK_END);
	while (take_some(&trial))
		continue;

	vec_sort(&trial.given, compare_plainly);
	assert_int_equal(trial.taken.count, trial.given.count);
	for (size_t at = 0; at < trial.given.count; at++)
		assert_int_equal(
			compare_plainly(&trial.taken.items[at], &trial.given.items[at]), 0);
	time_merger_destroy(trial.merger);
	free(trial.marks);
	vec_deinit(&trial.given);
	vec_deinit(&trial.taken);
}

static void few_sources_agree_with_a_sort(void **state)
{
	for (uint64_t seed = 0; seed < 90; seed++)
		run_trial((struct trial){ .seed = seed << 32,
			.sources = 1 + seed % 5,
			.steps = 200,
			.jitter = seed % 2 ? 1 : 50,
			.taking = seed % 3 });
}

static void a_thousand_sources_agree_with_a_sort(void **state)
{
	for (uint64_t seed = 0; seed < 3; seed++)
		run_trial((struct trial){ .seed = seed << 32,
			.sources = 1024,
			.steps = 14000,
			.jitter = 1 + seed,
			.taking = seed });
}

static void push_at(struct time_merger *merger, size_t source, uint64_t time)
{
	const struct perf_event_header header = { PERF_RECORD_SAMPLE, 0, sizeof(header) };
	const struct placed_record placed = { perf_record_at(&header), time };
	assert_ok(time_merger_push(merger, source, &placed));
}

/** 0 if no record is ready. */
static uint64_t next_time(struct time_merger *merger)
{
	const struct placed_record *placed;
	assert_ok(time_merger_next(merger, &placed));
	return placed ? placed->time : 0;
}

static void the_slowest_source_decides_and_a_late_record_describes_tasks(void **state)
{
	PC_SCOPED(time_merger) struct time_merger *merger = NULL;
	assert_ok(time_merger_create(3, &merger));
	push_at(merger, 0, 10);
	push_at(merger, 0, 20);
	time_merger_mark(merger, 0, 100);
	time_merger_mark(merger, 1, TIME_MARK_END);
	assert_int_equal(next_time(merger), 0);
	time_merger_mark(merger, 2, 20);
	assert_int_equal(next_time(merger), 10);
	assert_int_equal(next_time(merger), 0);

	time_merger_mark(merger, 1, 15);
	time_merger_mark(merger, 2, 100);
	assert_int_equal(time_merger_ready_before(merger), 15);
	push_at(merger, 2, 5);
	assert_int_equal(next_time(merger), 5);
	assert_int_equal(next_time(merger), 0);
	assert_int_equal(time_merger_oldest(merger), 20);
}

static void blocks_are_used_again(void **state)
{
	enum { SOURCES = 4, LAG = 3 };
	PC_SCOPED(time_merger) struct time_merger *merger = NULL;
	assert_ok(time_merger_create(SOURCES, &merger));
	for (uint64_t time = 10; time < 10000; time++) {
		for (size_t source = 0; source < SOURCES; source++) {
			push_at(merger, source, time);
			time_merger_mark(merger, source, time - LAG);
		}
		while (next_time(merger))
			continue;
	}
	size_t used_before = 0;
	while (time_merger_lend_block(merger)->bytes.capacity)
		used_before++;
	assert_in_range(used_before, 1, SOURCES * LAG);
}

enum { THREADS = 37, PARTS = 5, FOR_ALL_EVERY = 100, FOR_NONE_EVERY = 7 };

struct part_log {
	uint64_t last_time, own, common;
	bool wrong; /* cmocka's assertions are for the main thread */
};

static uint64_t thread_at(uint64_t time)
{
	if (time % FOR_ALL_EVERY == 0)
		return THREAD_ALL;
	return time % FOR_NONE_EVERY == 0 ? THREAD_NONE : time % THREADS;
}

static struct pc_error *select_thread(
	void *context, const struct placed_record *placed, uint64_t *ret_tid)
{
	*ret_tid = thread_at(placed->time);
	return NULL;
}

static struct pc_error *log_record(void *context, size_t part, const struct placed_record *placed)
{
	struct part_log *log = (struct part_log *)context + part;
	uint64_t tid = thread_at(placed->time);
	log->wrong |= placed->time <= log->last_time || tid == THREAD_NONE ||
		(tid != THREAD_ALL && thread_part((uint32_t)tid, PARTS) != part);
	log->last_time = placed->time;
	*(tid == THREAD_ALL ? &log->common : &log->own) += 1;
	return NULL;
}

static void each_part_gets_its_threads_in_order(void **state)
{
	enum { SOURCES = 16, RECORDS = 210000, DRAIN_EVERY = 90000 };
	struct part_log logs[PARTS] = { 0 };
	const struct thread_work work = { select_thread, log_record, PARTS, logs };
	PC_SCOPED(thread_pool) struct thread_pool *pool = thread_pool_create(3);
	PC_SCOPED(time_merger) struct time_merger *merger = NULL;
	PC_SCOPED(thread_split) struct thread_split *split = NULL;
	PC_SCOPED(waves) struct waves *waves = NULL;
	uint64_t seed = 1, own = 0;

	assert_ok(time_merger_create(SOURCES, &merger));
	assert_ok(thread_split_create(&work, pool, &split));
	const struct wave_work dealing = thread_split_work(split);
	assert_ok(waves_create(merger, pool, &dealing, &waves));
	for (uint64_t time = 1; time <= RECORDS; time++) {
		push_at(merger, random_next(&seed) % SOURCES, time);
		own += thread_at(time) < THREADS;
		if (time % DRAIN_EVERY && time < RECORDS)
			continue;
		for (size_t source = 0; source < SOURCES; source++)
			time_merger_mark(merger, source, time + 1);
		assert_ok(waves_drain(waves));
		for (size_t part = 0; part < PARTS; part++)
			assert_int_equal(logs[part].common, time / FOR_ALL_EVERY);
	}
	for (size_t part = 0; part < PARTS; part++) {
		assert_false(logs[part].wrong);
		assert_true(logs[part].own > 0);
		own -= logs[part].own;
	}
	assert_int_equal(own, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(few_sources_agree_with_a_sort),
		cmocka_unit_test(a_thousand_sources_agree_with_a_sort),
		cmocka_unit_test(the_slowest_source_decides_and_a_late_record_describes_tasks),
		cmocka_unit_test(blocks_are_used_again),
		cmocka_unit_test(each_part_gets_its_threads_in_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
