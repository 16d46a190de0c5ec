/* Single rules of the tracker's model, on a clock that the test sets. Each process has a program,
 * which is fixed, and a plugin. /proc answers at once, unless the process is silent. */
#include <stdio.h>

#include "base/clock.h"
#include "capture/track/model/model.h"
#include "perfdata/record_iter.h"
#include "support/check.h"

enum { PARENT = 1, CHILD, SIBLING, PIDS };
enum { PROGRAM_AT = 0x1000, PLUGIN_AT = 0x5000, SIZE = 0x1000 };

static const struct perf_event_attr attr = { .sample_id_all = 1,
	.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER };

struct rig {
	struct model *model;
	struct sample_layout layout;
	struct synth_source source;
	uint64_t now_ns;
	struct {
		const char *program, *plugin; /* program is NULL if there is no such process */
		bool asked, silent;
		unsigned readings;
	} processes[PIDS];
	struct buf recording;
};

static uint64_t tick(struct rig *rig)
{
	return rig->now_ns += NS_PER_US;
}

/* Files are told apart by their inode, which is the first letter of their name. */
static struct sideband mapping(uint32_t pid, uint64_t start, const char *path)
{
	return (struct sideband){ .kind = SIDEBAND_MMAP,
		.cpumode = PERF_RECORD_MISC_USER,
		.pid = pid,
		.tid = pid,
		.mmap = { start, SIZE, 0, path, 0, 1, (uint64_t)path[1], .executable = true } };
}

static void answer(struct rig *rig, uint32_t pid)
{
	const char *program = rig->processes[pid].program;
	struct snapshot *snapshot = malloc(sizeof(*snapshot));
	if (!snapshot)
		abort();
	*snapshot = (struct snapshot){ pid, .uid = SAMPLE_NO_ID, .start_ns = tick(rig) };
	if (program) {
		struct proc_thread leader = { pid };
		snprintf(leader.comm, sizeof(leader.comm), "%s", program + 1);
		assert_true(vec_push(&snapshot->threads, leader) &&
			vec_push(&snapshot->maps, mapping(pid, PROGRAM_AT, program)) &&
			vec_push(&snapshot->maps,
				mapping(pid, PLUGIN_AT, rig->processes[pid].plugin)));
		snapshot->fixed = malloc(2 * sizeof(bool));
		if (snapshot->fixed)
			memcpy(snapshot->fixed, (bool[]){ true, false }, 2 * sizeof(bool));
	}
	snapshot->end_ns = tick(rig);
	assert_ok(snapshot_encode(snapshot, &rig->source));
	assert_ok(model_take_snapshot(rig->model, snapshot));
	rig->processes[pid].asked = false;
	rig->processes[pid].readings++;
}

/* Makes enough passes for all that can be answered. */
static void settle(struct rig *rig)
{
	struct model_output *output = model_output(rig->model);
	for (int pass = 0; pass < 8; pass++) {
		uint64_t now_ns = tick(rig);
		assert_ok(model_advance(rig->model, now_ns, now_ns));
		vec_for_each (request, &output->requests)
			if (request->kind == REQUEST_SNAPSHOT)
				rig->processes[request->where.pid].asked = true;
		buf_add(&rig->recording, output->records.bytes, output->records.size);
		output->requests.count = output->records.size = 0;
		for (uint32_t pid = PARENT; pid < PIDS; pid++)
			if (rig->processes[pid].asked && !rig->processes[pid].silent)
				answer(rig, pid);
	}
}

static uint64_t tell(struct rig *rig, struct sideband record)
{
	size_t start = rig->recording.size;
	record.time = tick(rig);
	synth_sideband(&rig->recording, &rig->source, &record);
	struct perf_record raw = perf_record_at(rig->recording.bytes + start);
	assert_ok(model_take_record(rig->model, &raw, record.time));
	return record.time;
}

static void tell_fork(struct rig *rig, uint32_t pid)
{
	struct sideband record = made_up_fork(pid, pid, PARENT, 0);
	record.task.synthesized = false;
	rig->processes[pid].program = rig->processes[PARENT].program;
	rig->processes[pid].plugin = rig->processes[PARENT].plugin;
	tell(rig, record);
}

static uint64_t tell_load(struct rig *rig, uint32_t pid, const char *plugin)
{
	return tell(rig, mapping(pid, PLUGIN_AT, rig->processes[pid].plugin = plugin));
}

static void tell_exec(struct rig *rig, uint32_t pid, const char *program)
{
	struct sideband record = made_up_comm(pid, pid, program + 1, 0);
	record.comm.exec = true;
	tell(rig, record);
	tell(rig, mapping(pid, PROGRAM_AT, rig->processes[pid].program = program));
}

static void tell_exit(struct rig *rig, uint32_t pid)
{
	rig->processes[pid].program = NULL;
	tell(rig, (struct sideband){ .kind = SIDEBAND_EXIT, .pid = pid, .tid = pid });
}

static uint64_t sample(struct rig *rig, uint32_t pid)
{
	uint64_t time_ns = tick(rig);
	assert_ok(model_take_sampled(rig->model, pid, tick(rig)));
	settle(rig);
	return time_ns;
}

/* Gives a time in the doubt. */
static uint64_t doubt_since(struct rig *rig, uint64_t from_ns)
{
	uint64_t inside_ns = tick(rig);
	assert_ok(model_take_doubt(rig->model, from_ns, tick(rig)));
	settle(rig);
	return inside_ns;
}

static int compare_records(const void *a, const void *b)
{
	const struct sideband *x = a, *y = b;
	return PC_COMPARE(x->time, y->time) ?: PC_COMPARE(x->event, y->event);
}

struct names {
	char text[64];
};

static struct names recorded_names(const struct rig *rig, uint32_t pid, uint64_t time_ns)
{
	PC_DEINIT(vec) struct sideband_vec records = { 0 };
	record_for_each (raw, rig->recording.bytes, rig->recording.size) {
		assert_true(vec_reserve(&records, 1));
		assert_ok(sideband_parse(&rig->layout, raw, &records.items[records.count]));
		records.items[records.count].event = (uint32_t)records.count;
		records.count++;
	}
	vec_sort(&records, compare_records);
	PC_SCOPED(tasks) struct tasks *tasks = NULL;
	assert_ok(tasks_create(false, &tasks));
	assert_ok(tasks_apply_all(tasks, records.items, records.count));
	struct task task;
	tasks_find(tasks, pid, pid, time_ns, &task);
	const struct mapping *program = space_find(task.space, PROGRAM_AT);
	const struct mapping *plugin = space_find(task.space, PLUGIN_AT);
	struct names names;
	snprintf(names.text, sizeof(names.text), "%s %s", program ? program->object->name : "-",
		plugin ? plugin->object->name : "-");
	return names;
}

/* expected is "PROGRAM PLUGIN", with "-" where nothing is mapped. */
#define assert_named(rig, pid, time_ns, expected) \
	assert_string_equal(recorded_names(rig, pid, time_ns).text, expected)

/* The parent was there first, and has been described. */
static int set_up(void **state)
{
	struct rig *rig = malloc(sizeof(*rig));
	if (!rig)
		abort();
	*rig = (struct rig){ .source = { attr.sample_type, 1 },
		.now_ns = 100 * NS_PER_S,
		.processes[PARENT] = { "/sh", "/a" } };
	sample_layout_init(&rig->layout, &attr);
	const struct model_options options = { .scope = TRACK_PIDS,
		.started_ns = rig->now_ns,
		.layout = rig->layout,
		.source = rig->source };
	assert_ok(model_create(&options, &rig->model));
	sample(rig, PARENT);
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	PC_AUTO_FREE struct rig *rig = *state;
	model_destroy(rig->model);
	buf_deinit(&rig->recording);
	return 0;
}

static void repeated_mapping_does_not_undo_a_late_gap(void **state)
{
	struct rig *rig = *state;
	uint64_t from_ns = tick(rig);
	tell_load(rig, PARENT, "/a");
	settle(rig);
	uint64_t inside_ns = doubt_since(rig, from_ns);
	assert_named(rig, PARENT, inside_ns, "- -");
	assert_named(rig, PARENT, tick(rig), "sh a");
}

/* The tracker was held up from the start, so it hears of the exec and of the loss together. */
static void plugin_keeps_its_names_from_an_exec_up_to_the_doubt(void **state)
{
	struct rig *rig = *state;
	tell_exec(rig, CHILD, "/cc");
	uint64_t loaded_ns = tell_load(rig, CHILD, "/b"), from_ns = tick(rig);
	uint64_t inside_ns = doubt_since(rig, from_ns);
	assert_named(rig, CHILD, loaded_ns + 1, "cc b");
	assert_named(rig, CHILD, inside_ns, "cc [unknown]");
}

/* So it is when many CPUs come up at once, and each check names the plugin again. */
static void gaps_with_one_start_cost_nothing_before_it(void **state)
{
	struct rig *rig = *state;
	uint64_t from_ns = rig->now_ns += NS_PER_S;
	for (int cpu = 0; cpu < 20; cpu++)
		doubt_since(rig, from_ns);
	assert_named(rig, PARENT, from_ns, "sh a");
	assert_named(rig, PARENT, tick(rig), "sh a");
}

/* The checks on both sides of the fork come to be remembered as one, which the last gap reaches. */
static void child_is_described_anew_if_its_parent_loses_names_from_before_the_fork(void **state)
{
	struct rig *rig = *state;
	doubt_since(rig, tick(rig));
	tell_fork(rig, CHILD);
	uint64_t forked_ns = sample(rig, CHILD);
	rig->processes[CHILD].silent = true;
	uint64_t gap_ns = doubt_since(rig, tick(rig));
	for (int count = 0; count < 3; count++)
		doubt_since(rig, rig->now_ns += NS_PER_S / 10);
	doubt_since(rig, gap_ns);
	rig->processes[CHILD].silent = false;
	uint64_t after_ns = sample(rig, CHILD);
	assert_named(rig, CHILD, forked_ns, "- -");
	assert_named(rig, CHILD, after_ns, "sh a");
}

/* The new process was born unseen, and the old one's check found the pid free. */
static void pid_is_read_again_only_long_after_its_exit(void **state)
{
	struct rig *rig = *state;
	rig->processes[PARENT].program = NULL;
	doubt_since(rig, tick(rig));
	unsigned readings = rig->processes[PARENT].readings;
	sample(rig, PARENT);
	assert_int_equal(rig->processes[PARENT].readings, readings);

	rig->processes[PARENT].program = "/cc";
	rig->now_ns += 3 * NS_PER_S;
	uint64_t late_ns = sample(rig, PARENT);
	assert_named(rig, PARENT, late_ns, "cc a");
}

static void share_plugin(struct rig *rig, const char *plugin)
{
	for (uint32_t pid = PARENT; pid < PIDS; pid++)
		rig->processes[pid].plugin = plugin;
}

static void children_in_shared_memory_get_what_any_of_them_maps(void **state)
{
	struct rig *rig = *state;
	tell_fork(rig, CHILD);
	tell_fork(rig, SIBLING);
	uint64_t first_ns = tell_load(rig, PARENT, "/b");
	share_plugin(rig, "/b");
	settle(rig);
	uint64_t second_ns = tell_load(rig, CHILD, "/c");
	settle(rig);
	for (uint32_t pid = PARENT; pid < PIDS; pid++) {
		assert_named(rig, pid, first_ns - 1, "sh a");
		assert_named(rig, pid, first_ns, "sh b");
		assert_named(rig, pid, second_ns, "sh c");
		assert_int_equal(rig->processes[pid].readings, 1);
	}
}

static void exec_ends_the_sharing(void **state)
{
	struct rig *rig = *state;
	tell_fork(rig, CHILD);
	tell_load(rig, CHILD, "/b");
	share_plugin(rig, "/b");
	settle(rig);
	tell_exec(rig, CHILD, "/cc");
	tell_load(rig, CHILD, "/c");
	assert_named(rig, PARENT, sample(rig, PARENT), "sh b");
}

static void parent_that_loads_the_same_by_itself_does_not_share(void **state)
{
	struct rig *rig = *state;
	tell_fork(rig, CHILD);
	uint64_t childs_ns = tell_load(rig, CHILD, "/b");
	tell_load(rig, PARENT, "/b");
	settle(rig);
	assert_named(rig, PARENT, childs_ns, "sh a");
}

/* The parent has put it there by mremap, before the fork. */
static void anonymous_code_over_a_library_proves_no_sharing(void **state)
{
	struct rig *rig = *state;
	rig->processes[PARENT].plugin = "//anon";
	tell_fork(rig, CHILD);
	tell_load(rig, CHILD, "//anon");
	settle(rig);
	tell(rig, mapping(CHILD, PROGRAM_AT, "/cc"));
	assert_named(rig, PARENT, sample(rig, PARENT), "sh a");
}

static void forked_pair_is_read_once(void **state)
{
	struct rig *rig = *state;
	tell_fork(rig, CHILD);
	for (int count = 0; count < 6; count++) {
		tell_load(rig, CHILD, count % 2 ? "/a" : "/b");
		settle(rig);
	}
	assert_int_equal(rig->processes[PARENT].readings, 2);
	assert_named(rig, PARENT, tick(rig), "sh a");
}

static void parent_that_has_gone_counts_as_forked(void **state)
{
	struct rig *rig = *state;
	tell_fork(rig, CHILD);
	uint64_t loaded_ns = tell_load(rig, CHILD, "/b");
	tell_exit(rig, PARENT);
	settle(rig);
	assert_named(rig, PARENT, loaded_ns, "sh a");
}

#define rig_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(repeated_mapping_does_not_undo_a_late_gap),
		rig_test(plugin_keeps_its_names_from_an_exec_up_to_the_doubt),
		rig_test(gaps_with_one_start_cost_nothing_before_it),
		rig_test(child_is_described_anew_if_its_parent_loses_names_from_before_the_fork),
		rig_test(pid_is_read_again_only_long_after_its_exit),
		rig_test(children_in_shared_memory_get_what_any_of_them_maps),
		rig_test(exec_ends_the_sharing),
		rig_test(parent_that_loads_the_same_by_itself_does_not_share),
		rig_test(anonymous_code_over_a_library_proves_no_sharing),
		rig_test(forked_pair_is_read_once),
		rig_test(parent_that_has_gone_counts_as_forked),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
