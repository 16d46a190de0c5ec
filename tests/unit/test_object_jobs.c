/* Work that lanes ask for on objects, and the JIT names that are read that way. */
#include <malloc.h>
#include <semaphore.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "perfdata/sideband.h"
#include "profile/live_jit.h"
#include "support/check.h"
#include "symbols/jit/files.h"
#include "tasks/tasks.h"

enum { HANGING = 3, ASKERS = 4, ROUNDS = 100 };

struct work {
	struct object_jobs *jobs;
	struct object objects[HANGING + 1];
	sem_t woken;
	uint32_t clock, stale;
};

static void note_object(void *context, struct object_slot *slot, const struct object *object)
{
	slot->data = (void *)object;
}

/* The first objects hang. The result is the work's clock at the start of the run. */
static bool run(void *context, struct object_slot *slot)
{
	struct work *work = context;
	if (((const struct object *)slot->data)->number < HANGING)
		sem_wait(&work->woken);
	shared_publish(&slot->used_ns, shared_add(&work->clock, 0));
	return false;
}

static void work_init(struct work *work, uint64_t overdue_ns)
{
	const struct object_jobs_options options = { "work", 1, overdue_ns, note_object, run,
		work };
	sem_init(&work->woken, 0, 0);
	for (uint32_t number = 0; number <= HANGING; number++)
		work->objects[number].number = number;
	assert_ok(object_jobs_create(&options, &work->jobs));
}

static void jobs_that_hang_become_overdue_and_hold_up_no_other(void **state)
{
	struct work work = { 0 };
	work_init(&work, NS_PER_MS);
	struct object_slot *slots[HANGING + 1];
	for (size_t i = 0; i <= HANGING; i++) {
		slots[i] = object_jobs_slot(work.jobs, &work.objects[i]);
		object_jobs_ask(work.jobs, slots[i], &work.objects[i]);
	}
	for (uint32_t seen; (seen = object_slot_state(slots[HANGING])) < OBJECT_SLOT_RUN;)
		object_slot_wait(slots[HANGING], seen, UINT64_MAX);
	for (size_t i = 0; i < HANGING; i++) {
		object_slot_wait(slots[i], 0, UINT64_MAX);
		assert_int_equal(object_slot_state(slots[i]), OBJECT_SLOT_OVERDUE);
	}
	assert_false(object_slot_wait(slots[0], OBJECT_SLOT_OVERDUE, clock_now_ns() + NS_PER_MS));
	for (size_t i = 0; i < HANGING; i++)
		sem_post(&work.woken);
	for (size_t i = 0; i < HANGING; i++) {
		object_slot_wait(slots[i], OBJECT_SLOT_OVERDUE, UINT64_MAX);
		assert_int_equal(object_slot_state(slots[i]), OBJECT_SLOT_RUN);
	}
	object_jobs_destroy(work.jobs);
}

static void *ask_and_wait(void *context)
{
	struct work *work = context;
	const struct object *object = &work->objects[HANGING];
	struct object_slot *slot = object_jobs_slot(work->jobs, object);
	for (int round = 0; round < ROUNDS; round++) {
		uint32_t asked_at = shared_add(&work->clock, 1) + 1, seen;
		object_jobs_ask(work->jobs, slot, object);
		while (seen = object_slot_state(slot), shared_observe(&slot->used_ns) < asked_at)
			if (!object_slot_wait(slot, seen, clock_now_ns() + 30 * NS_PER_S)) {
				gauge_add(&work->stale, 1);
				return NULL;
			}
	}
	return NULL;
}

static void every_request_is_followed_by_a_run(void **state)
{
	struct work work = { 0 };
	work_init(&work, 100 * NS_PER_S);
	pthread_t askers[ASKERS];
	for (size_t i = 0; i < ASKERS; i++)
		assert_ok(thread_start("asker", ask_and_wait, &work, &askers[i]));
	for (size_t i = 0; i < ASKERS; i++)
		pthread_join(askers[i], NULL);
	assert_int_equal(work.stale, 0);
	object_jobs_destroy(work.jobs);
}

/* Pids end at 2^22, so these processes have all ended. */
enum { FIRST_PID = 1 << 23, AT_ONCE = 100, GENERATIONS = 40 };

static const struct object *live_and_die(struct tasks *tasks, uint32_t pid, uint64_t time)
{
	const struct sideband records[] = {
		{ .kind = SIDEBAND_FORK, .time = time, .pid = pid, .tid = pid, .task = { 1, 1 } },
		{ .kind = SIDEBAND_MMAP,
			.cpumode = PERF_RECORD_MISC_USER,
			.time = time,
			.pid = pid,
			.mmap = { .start = 0x1000,
				.size = 0x1000,
				.path = "//anon",
				.executable = true } },
		{ .kind = SIDEBAND_EXIT, .time = time + 1, .pid = pid, .tid = pid },
	};
	assert_ok(tasks_apply_all(tasks, records, PC_COUNT(records)));
	struct task task;
	tasks_find(tasks, pid, pid, time, &task);
	return task.jit;
}

static void assert_code_is_named(struct live_jit *jit, struct binary_store *store,
	const struct object *object, const char *name)
{
	struct jit_files *files;
	for (struct object_slot *slot; (slot = live_jit_use(jit, object, &files)) && !files;)
		object_slot_wait(slot, object_slot_state(slot), clock_now_ns() + NS_PER_MS);
	struct binary *binary;
	struct symbol symbol = { "" };
	assert_ok(binary_store_get(store, object->id, &binary));
	binary_find(binary,
		jit_place(&(struct jit_lineage){ { files }, 1 }, false, 0x1000, 1).offset, &symbol);
	assert_string_equal(symbol.name, name);
}

/* The pids are used again by each generation, which has other names. */
static void ended_jit_processes_leave_nothing_behind(void **state)
{
	const struct binary_store_options options = { .live = true, .symfs = *state };
	PC_SCOPED(binary_store) struct binary_store *store = NULL;
	PC_SCOPED(tasks) struct tasks *tasks = NULL;
	struct live_jit *jit;
	assert_ok(binary_store_create(&options, &store));
	assert_ok(tasks_create(true, &tasks));
	assert_ok(live_jit_create(store, &jit));
	size_t settled = 0;
	for (uint64_t generation = 1; generation <= GENERATIONS; generation++) {
		uint64_t shown_since_ns = clock_now_ns(), time = 10 * generation * NS_PER_S;
		char line[32];
		snprintf(line, sizeof(line), "1000 10 f%ju\n", (uintmax_t)generation);
		const struct object *objects[AT_ONCE];
		struct jit_files *files;
		for (uint32_t i = 0; i < AT_ONCE; i++) {
			scratch_write(*state, line, "tmp/perf-%u.map", FIRST_PID + i);
			objects[i] = live_and_die(tasks, FIRST_PID + i, time);
			assert_non_null(live_jit_use(jit, objects[i], &files));
		}
		*strchr(line, '\n') = '\0';
		for (uint32_t i = 0; i < AT_ONCE; i++)
			assert_code_is_named(jit, store, objects[i], strchr(line, 'f'));
		live_jit_release(jit, shown_since_ns);
		tasks_forget(tasks, time + 5 * NS_PER_S, time + 6 * NS_PER_S);
		if (generation == GENERATIONS / 4)
			settled = mallinfo2().uordblks;
	}
	assert_in_range(mallinfo2().uordblks, 0, settled + (1 << 20));
	assert_in_range(tasks_object_count(tasks), 0, 10 * AT_ONCE);
	live_jit_destroy(jit);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(jobs_that_hang_become_overdue_and_hold_up_no_other),
		cmocka_unit_test(every_request_is_followed_by_a_run),
		scratch_test(ended_jit_processes_leave_nothing_behind),
	};
	scratch_prefer_memory();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
