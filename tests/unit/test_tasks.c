/* Threads and address spaces over time: by hand, against a plain model, and beside readers. */
#include <malloc.h>

#include "base/atomics.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "perfdata/sideband.h"
#include "support/check.h"
#include "symbols/binary.h"
#include "symbols/jit/life.h"
#include "tasks/tasks.h"

static struct sideband mapping_record(uint64_t time, uint32_t pid, uint64_t start, uint64_t size,
	uint64_t pgoff, const char *path)
{
	return (struct sideband){ .kind = SIDEBAND_MMAP,
		.cpumode = pid == SAMPLE_NO_ID ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.time = time,
		.pid = pid,
		.mmap = { .start = start,
			.size = size,
			.pgoff = pgoff,
			.path = path,
			.executable = true } };
}

static void map(struct tasks *tasks, uint64_t time, uint32_t pid, uint64_t start, uint64_t size,
	const char *path)
{
	struct sideband record = mapping_record(time, pid, start, size, 0, path);
	assert_ok(tasks_apply(tasks, &record));
}

static void name(
	struct tasks *tasks, uint64_t time, uint32_t pid, uint32_t tid, const char *comm, bool exec)
{
	struct sideband record = {
		.kind = SIDEBAND_COMM, .time = time, .pid = pid, .tid = tid, .comm = { comm, exec }
	};
	assert_ok(tasks_apply(tasks, &record));
}

static void life(struct tasks *tasks, enum sideband_kind kind, uint64_t time, uint32_t pid,
	uint32_t tid, uint32_t parent)
{
	struct sideband record = {
		.kind = kind, .time = time, .pid = pid, .tid = tid, .task = { parent, parent }
	};
	assert_ok(tasks_apply(tasks, &record));
}

static struct task find(const struct tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time)
{
	struct task task;
	tasks_find(tasks, pid, tid, time, &task);
	return task;
}

static const char *object_at(const struct space *space, uint64_t address)
{
	const struct mapping *mapping = space_find(space, address);
	return mapping ? mapping->object->name : "";
}

static struct tasks *create(bool live)
{
	struct tasks *tasks;
	assert_ok(tasks_create(live, &tasks));
	return tasks;
}

static void child_shares_its_parents_space_until_exec(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(false);
	name(tasks, 0, 1, 1, "sh", false);
	map(tasks, 0, 1, 0x1000, 0x1000, "/bin/sh");
	life(tasks, SIDEBAND_FORK, 10, 2, 2, 1);
	map(tasks, 15, 1, 0x5000, 0x1000, "/lib/late.so");
	name(tasks, 20, 2, 2, "cc", true);
	map(tasks, 30, 2, 0x1000, 0x1000, "/bin/cc");

	struct task forked = find(tasks, 2, 2, 19);
	assert_string_equal(forked.comm, "sh");
	assert_ptr_equal(forked.space, find(tasks, 1, 1, 5).space);
	assert_string_equal(object_at(forked.space, 0x5000), "");
	assert_true(forked.from == 10 && forked.until == 20);
	assert_string_equal(object_at(find(tasks, 2, 2, 25).space, 0x1000), "");
	assert_string_equal(object_at(find(tasks, 2, 2, 30).space, 0x1000), "cc");
	assert_null(find(tasks, 2, 2, 9).comm);
}

static void reused_pid_is_another_process(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(false);
	name(tasks, 0, 1, 1, "init", false);
	name(tasks, 0, 7, 7, "old", false);
	map(tasks, 0, 7, 0x1000, 0x1000, "/old");
	assert_ok(tasks_follow(tasks, 7));
	life(tasks, SIDEBAND_FORK, 5, 8, 8, 7);
	life(tasks, SIDEBAND_EXIT, 10, 7, 7, 1);
	life(tasks, SIDEBAND_FORK, 20, 7, 7, 1);

	assert_string_equal(find(tasks, 7, 7, 15).comm, "old");
	assert_string_equal(find(tasks, 7, 7, 20).comm, "init");
	assert_null(find(tasks, 7, 7, 20).space);
	assert_false(find(tasks, 7, 7, 20).followed);
	assert_true(find(tasks, 8, 8, 20).followed);
}

static void names_are_those_that_perf_shows(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(false);
	map(tasks, 0, SAMPLE_NO_ID, 0x9000, 0x100, "/lib/modules/6.1/snd-hda.ko.xz");
	map(tasks, 0, SAMPLE_NO_ID, 0, 0, "[kernel.kallsyms]_text");
	map(tasks, 0, 5, 0x1000, 0x100, "//anon");
	map(tasks, 0, 5, 0x2000, 0x100, "/usr/bin/x (deleted)");
	struct task task = find(tasks, 5, 6, 1);
	char spare[TASK_NAME_SIZE];
	assert_string_equal(task_name(&task, 6, spare), ":6");
	assert_string_equal(task_name(&task, SAMPLE_NO_ID, spare), ":-1");
	assert_string_equal(find(tasks, 0, 0, 1).comm, "swapper");
	assert_string_equal(object_at(task.kernel, 0x9000), "[snd_hda]");
	assert_string_equal(object_at(task.kernel, 0x9100), "[kernel.kallsyms]");
	assert_string_equal(task.jit->name, "[JIT] tid 5");
	assert_string_equal(object_at(task.space, 0x2000), "x (deleted)");
	assert_int_equal(mapping_offset(space_find(task.kernel, 0x9100), 0x9123), 0x9123);
}

static void bpf_program_is_there_only_while_loaded(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(false);
	struct sideband record = { .kind = SIDEBAND_KSYMBOL,
		.time = 10,
		.ksymbol = { .start = 0x100, .size = 0x10, .name = "bpf_prog_x" } };
	assert_ok(tasks_apply(tasks, &record));
	record.time = 20;
	record.ksymbol.removed = true;
	assert_ok(tasks_apply(tasks, &record));
	assert_string_equal(object_at(find(tasks, 0, 0, 9).kernel, 0x100), "");
	assert_string_equal(object_at(find(tasks, 0, 0, 19).kernel, 0x100), "bpf_prog_x");
	assert_string_equal(object_at(find(tasks, 0, 0, 20).kernel, 0x100), "");
}

enum { STEPS = 400, PROCESSES = 4, BYTES = 64 };

struct model_byte {
	char object; /* 0: not mapped */
	uint64_t offset;
};

struct model {
	struct model_byte bytes[PROCESSES][BYTES];
};

static void random_step(struct tasks *tasks, struct model *model, uint64_t time, uint64_t *seed)
{
	uint32_t process = random_next(seed) % PROCESSES, other = random_next(seed) % PROCESSES;
	uint64_t choice = random_next(seed) % 20, start = random_next(seed) % BYTES;
	uint64_t size = random_next(seed) % (choice % 2 ? 4 : BYTES),
		 pgoff = random_next(seed) % 99;
	if (choice == 0) {
		name(tasks, time, process + 1, process + 1, "x", true);
		memset(model->bytes[process], 0, sizeof(model->bytes[process]));
	} else if (choice <= 2) {
		life(tasks, SIDEBAND_FORK, time, process + 1, process + 1, other + 1);
		memmove(model->bytes[process], model->bytes[other], sizeof(model->bytes[process]));
	} else {
		const char path[] = { '/', (char)('a' + choice), '\0' };
		struct sideband record =
			mapping_record(time, process + 1, start, size, pgoff, path);
		assert_ok(tasks_apply(tasks, &record));
		for (uint64_t at = start; at < start + size && at < BYTES; at++)
			model->bytes[process][at] =
				(struct model_byte){ path[1], pgoff + at - start };
	}
}

static void assert_as_model(const struct tasks *tasks, const struct model *model, uint64_t time)
{
	for (uint32_t process = 0; process < PROCESSES; process++) {
		struct task task = find(tasks, process + 1, process + 1, time);
		assert_true(task_holds_at(&task, time));
		for (uint64_t at = 0; at < BYTES; at++) {
			const struct mapping *mapping = space_find(task.space, at);
			assert_int_equal(
				*object_at(task.space, at), model->bytes[process][at].object);
			if (mapping)
				assert_int_equal(mapping_offset(mapping, at),
					model->bytes[process][at].offset);
		}
	}
}

static void every_version_matches_a_plain_model(void **state)
{
	PC_AUTO_FREE struct model *models = calloc(STEPS + 1, sizeof(*models));
	assert_non_null(models);
	for (uint64_t round = 0; round < 10; round++) {
		PC_SCOPED(tasks) struct tasks *tasks = create(round % 2);
		uint64_t seed = round << 32, horizon = round < 5 ? 0 : STEPS / 2;
		for (uint64_t time = 1; time <= STEPS; time++) {
			models[time] = models[time - 1];
			random_step(tasks, &models[time], time, &seed);
			if (horizon && time % 50 == 0)
				tasks_forget(tasks, time / 2, time);
		}
		for (uint64_t time = horizon; time <= STEPS; time++)
			assert_as_model(tasks, &models[time], time);
	}
}

/* A copy of the mappings at each step would take 200 GB. */
static void many_mappings_and_forks_stay_small(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(false);
	size_t before = mallinfo2().uordblks + mallinfo2().hblkhd;
	for (uint32_t step = 1; step <= 50000; step++) {
		map(tasks, step, 1, step * 16ULL, 8, "/lib");
		life(tasks, SIDEBAND_FORK, step, step + 1, step + 1, 1);
	}
	assert_in_range(mallinfo2().uordblks + mallinfo2().hblkhd - before, 0, 120 << 20);
	assert_string_equal(object_at(find(tasks, 101, 101, UINT64_MAX).space, 1600), "lib");
	assert_string_equal(object_at(find(tasks, 101, 101, UINT64_MAX).space, 1616), "");
}

/* Process number N lives at time N ms, with a thread whose exit is never told. */
static void live_and_die(struct tasks *tasks, uint32_t number)
{
	uint64_t time = number * NS_PER_MS;
	life(tasks, SIDEBAND_FORK, time, 2 * number, 2 * number, 1);
	life(tasks, SIDEBAND_FORK, time, 2 * number, 2 * number + 1, 2 * number);
	name(tasks, time + 1, 2 * number, 2 * number, "child", true);
	map(tasks, time + 2, 2 * number, number, 1, "/child");
	map(tasks, time + 2, 1, 0, 1, number % 2 ? "/odd" : "/even");
	life(tasks, SIDEBAND_EXIT, time + 3, 2 * number, 2 * number, 1);
}

static void live_view_stays_level(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(true);
	name(tasks, 0, 1, 1, "parent", false);
	size_t settled = 0;
	for (uint32_t number = 1; number <= 100000; number++) {
		live_and_die(tasks, number);
		if (number % 1000 == 0)
			tasks_forget(tasks, (number - 10) * NS_PER_MS, number * NS_PER_MS);
		if (number == 20000)
			settled = mallinfo2().uordblks;
	}
	assert_in_range(mallinfo2().uordblks, 0, settled + (1 << 20));
	assert_false(tasks_has_process(tasks, 2));
	assert_string_equal(find(tasks, 1, 1, UINT64_MAX).comm, "parent");
}

static const struct object *generate_code(struct tasks *tasks, uint32_t pid, uint64_t time)
{
	char dump[32];
	snprintf(dump, sizeof(dump), "/tmp/jit-%u.dump", pid);
	life(tasks, SIDEBAND_FORK, time, pid, pid, 1);
	map(tasks, time + 1, pid, 0x2000, 1, dump);
	map(tasks, time + 1, pid, 0x1000, 1, "//anon");
	life(tasks, SIDEBAND_EXIT, time + 2, pid, pid, 1);
	struct task task = find(tasks, pid, pid, time + 1);
	const struct object *code = task.jit;
	assert_true(code->transient);
	assert_string_equal(code->id->life->dumps[0], dump);
	return code;
}

/* The tracker looks at mappings as they arrive, and each CPU's arrive by themselves. */
static void code_that_is_identified_early_still_gets_its_jitdump(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(true);
	const struct sideband code = mapping_record(12, 2, 0x1000, 1, 0, "//anon");
	struct mapping early;
	life(tasks, SIDEBAND_FORK, 10, 2, 2, 1);
	assert_ok(tasks_identify(tasks, &code, &early));
	map(tasks, 11, 2, 0x2000, 1, "/tmp/jit-2.dump");
	assert_ok(tasks_apply(tasks, &code));
	assert_string_equal(find(tasks, 2, 2, 12).jit->id->life->dumps[0], "/tmp/jit-2.dump");
}

static void a_fork_or_an_exec_begins_a_life(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(false);
	name(tasks, 10, 2, 2, "runtime", true);
	map(tasks, 11, 2, 0x1000, 1, "//anon");
	for (uint32_t pid = 3; pid < 4 + JIT_ANCESTOR_LIMIT; pid++)
		life(tasks, SIDEBAND_FORK, 10 * pid, pid, pid, pid - 1);
	name(tasks, 500, 2, 2, "shell", true);
	name(tasks, 600, 2, 2, "runtime", true);
	map(tasks, 601, 2, 0x1000, 1, "//anon");

	const struct object *first = find(tasks, 2, 2, 20).jit, *child = find(tasks, 3, 3, 30).jit;
	assert_ptr_equal(child->forked_from, first);
	assert_int_equal(child->id->life->born_ns, 30);
	assert_null(
		find(tasks, 3 + JIT_ANCESTOR_LIMIT, 3 + JIT_ANCESTOR_LIMIT, 400).jit->forked_from);
	assert_null(find(tasks, 2, 2, 500).jit);
	assert_int_equal(first->id->life->ended_ns, 500);
	assert_int_equal(first->id->life->succeeded_ns, 600);
	assert_int_equal(find(tasks, 2, 2, 601).jit->id->life->born_ns, 600);
}

enum { HUGE_PAGE = 2 << 20 };

/** Maps the range between two huge pages' numbers, widened by a margin. */
static void map_pages(struct tasks *tasks, uint64_t from, uint64_t to, uint64_t margin,
	uint64_t pgoff, const char *path)
{
	const struct sideband record = mapping_record(
		0, 1, from * HUGE_PAGE - margin, (to - from) * HUGE_PAGE + 2 * margin, pgoff, path);
	assert_ok(tasks_apply(tasks, &record));
}

static void assert_page_is(struct tasks *tasks, uint64_t page, const char *object, uint64_t offset)
{
	const struct mapping *mapping = space_find(find(tasks, 1, 1, 0).space, page * HUGE_PAGE);
	assert_string_equal(mapping->object->name, object);
	assert_int_equal(mapping_offset(mapping, page * HUGE_PAGE), offset);
}

static void text_on_huge_pages_is_told_from_generated_code(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(false);
	map_pages(tasks, 1, 5, 0x1000, 0, "/program");
	map_pages(tasks, 2, 3, 0, 0, "/anon_hugepage (deleted)");
	assert_page_is(tasks, 2, "program", HUGE_PAGE + 0x1000);

	/* A library may have been unloaded, so only an exact fit counts. */
	map_pages(tasks, 11, 15, 0x1000, 0, "/unloaded");
	for (int turn = 0; turn < 2; turn++)
		map_pages(tasks, 12, 13, 0, 0, "//anon");
	assert_page_is(tasks, 12, "anon", 12 * HUGE_PAGE);
	map_pages(tasks, 21, 25, 0x1000, 0, "/library");
	for (int turn = 0; turn < 2; turn++)
		map_pages(tasks, 21, 25, 0, 0, "//anon");
	assert_page_is(tasks, 22, "library", HUGE_PAGE + 0x1000);

	/* As /proc shows it: after the start of the text, or before the rest. */
	map_pages(tasks, 31, 32, 0, 0, "/head");
	map_pages(tasks, 32, 33, 0, 0, "//anon");
	assert_page_is(tasks, 32, "head", HUGE_PAGE);
	map_pages(tasks, 41, 42, 0, 0, "//anon");
	map_pages(tasks, 42, 43, 0, 3 * HUGE_PAGE, "/tail");
	assert_page_is(tasks, 41, "tail", 2 * HUGE_PAGE);
	map_pages(tasks, 51, 52, 0, 0, "//anon");
	map_pages(tasks, 52, 53, 0, 0, "/neighbour");
	assert_page_is(tasks, 51, "anon", 51 * HUGE_PAGE);
}

static void jit_objects_go_with_their_processes_unless_held(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(true);
	name(tasks, 0, 1, 1, "parent", false);
	const struct object *held = generate_code(tasks, 2, 10);
	object_hold(held);
	assert_ptr_not_equal(generate_code(tasks, 2, 20), held);
	size_t settled = 0;
	for (uint32_t pid = 3; pid <= 100000; pid++) {
		generate_code(tasks, pid, pid * NS_PER_MS);
		if (pid % 1000 == 0)
			tasks_forget(tasks, (pid - 10) * NS_PER_MS, pid * NS_PER_MS);
		if (pid == 20000)
			settled = mallinfo2().uordblks;
	}
	assert_in_range(mallinfo2().uordblks, 0, settled + (1 << 20));
	assert_in_range(tasks_object_count(tasks), 0, 20000);
	assert_false(object_is_mapped(held));
	assert_ptr_equal(tasks_object(tasks, held->number), held);
	assert_string_equal(held->name, "[JIT] tid 2");
}

struct race {
	struct tasks *tasks;
	uint32_t written, needed, wrong;
};

enum { RACE_LENGTH = 30000 };

static void *read_along(void *context)
{
	struct race *race = context;
	for (uint32_t number; (number = shared_observe(&race->written)) < RACE_LENGTH;) {
		uint64_t time = number * NS_PER_MS + 2;
		struct task child = find(race->tasks, 2 * number, 2 * number, time);
		struct task parent = find(race->tasks, 1, 1, time);
		race->wrong += !child.comm ||
			strcmp(object_at(child.space, number), "child") != 0 ||
			strcmp(object_at(parent.space, 0), number % 2 ? "odd" : "even") != 0;
		shared_publish(&race->needed, number);
	}
	return NULL;
}

static void reader_runs_beside_the_writer(void **state)
{
	PC_SCOPED(tasks) struct tasks *tasks = create(true);
	struct race race = { .tasks = tasks, .written = 1 };
	name(tasks, 0, 1, 1, "parent", false);
	live_and_die(tasks, 1);
	pthread_t reader;
	assert_ok(thread_start("reader", read_along, &race, &reader));
	for (uint32_t number = 2; number <= RACE_LENGTH; number++) {
		live_and_die(tasks, number);
		if (number % 200 == 0)
			tasks_forget(tasks, shared_observe(&race.needed) * NS_PER_MS,
				number * NS_PER_MS);
		shared_publish(&race.written, number);
	}
	pthread_join(reader, NULL);
	assert_int_equal(race.wrong, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(child_shares_its_parents_space_until_exec),
		cmocka_unit_test(reused_pid_is_another_process),
		cmocka_unit_test(names_are_those_that_perf_shows),
		cmocka_unit_test(bpf_program_is_there_only_while_loaded),
		cmocka_unit_test(every_version_matches_a_plain_model),
		cmocka_unit_test(many_mappings_and_forks_stay_small),
		cmocka_unit_test(live_view_stays_level),
		cmocka_unit_test(code_that_is_identified_early_still_gets_its_jitdump),
		cmocka_unit_test(a_fork_or_an_exec_begins_a_life),
		cmocka_unit_test(text_on_huge_pages_is_told_from_generated_code),
		cmocka_unit_test(jit_objects_go_with_their_processes_unless_held),
		cmocka_unit_test(reader_runs_beside_the_writer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
