/* The tracker on a made-up /proc and a made-up ring. What it writes is read back as a report
 * would, and asked about the times before, inside and after each event. */
#include <stdio.h>

#include "base/clock.h"
#include "capture/track/snapshot.h"
#include "capture/track/tracker.h"
#include "support/check.h"
#include "sys/ring.h"

enum { RING_BYTES = 1 << 16, PROGRAM_AT = 0x1000, LIBRARY_AT = 0x5000 };

static const struct perf_event_attr attr = { .sample_id_all = 1,
	.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER };

struct rig {
	const char *root;
	struct tracker *tracker;
	struct tracker_lane *lane;
	struct perf_event_mmap_page page;
	struct ring ring;
	uint8_t data[RING_BYTES];
	struct buf written;
	struct tasks *read_back;
	struct tracker_totals totals;
};

static struct pc_error *collect(void *context, int cpu, const void *records, size_t size)
{
	buf_add(&((struct rig *)context)->written, records, size);
	return NULL;
}

/* Files are told apart by their inode, which is the first letter of their name. None can be opened,
 * so each library may be a plugin. */
static void set_process(struct rig *rig, uint32_t pid, const char *program, const char *library)
{
	char text[256];
	snprintf(text, sizeof(text), "%u (%s) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 0 0 0 0 %d\n",
		pid, program, PROGRAM_AT);
	scratch_write(rig->root, text, "%u/stat", pid);
	snprintf(text, sizeof(text), "1000-2000 r-xp 0 0:1 %d /%s\n5000-6000 r-xp 0 0:1 %d /%s\n",
		*program, program, *library, library);
	scratch_write(rig->root, text, "%u/maps", pid);
}

static void end_process(struct rig *rig, uint32_t pid)
{
	scratch_write(rig->root, "", "%u/stat", pid);
}

static uint64_t tell(struct rig *rig, struct sideband record)
{
	PC_DEINIT(buf) struct buf bytes = { 0 };
	record.time = clock_now_ns();
	synth_sideband(&bytes, &(struct synth_source){ attr.sample_type, 1, 0 }, &record);
	memcpy(rig->data + rig->page.data_head, bytes.bytes, bytes.size);
	shared_publish(&rig->page.data_head, rig->page.data_head + bytes.size);
	return record.time;
}

static uint64_t tell_mapping(struct rig *rig, uint32_t pid, uint64_t start, const char *path)
{
	return tell(rig,
		(struct sideband){ .kind = SIDEBAND_MMAP,
			.cpumode = PERF_RECORD_MISC_USER,
			.pid = pid,
			.mmap = { start, 0x1000, 0, path, 0, 1, (uint64_t)path[1],
				.executable = true } });
}

static uint64_t tell_exec(struct rig *rig, uint32_t pid, const char *path)
{
	struct sideband record = made_up_comm(pid, pid, path + 1, 0);
	record.comm.exec = true;
	tell(rig, record);
	return tell_mapping(rig, pid, PROGRAM_AT, path);
}

static uint64_t tell_fork(struct rig *rig, uint32_t pid, uint32_t parent)
{
	struct sideband record = made_up_fork(pid, pid, parent, 0);
	record.task.synthesized = false;
	return tell(rig, record);
}

static int set_up(void **state)
{
	struct rig *rig = calloc(1, sizeof(*rig));
	if (!rig || scratch_setup((void **)&rig->root))
		abort();
	rig->ring = (struct ring){ .page = &rig->page, .data = rig->data, .size = RING_BYTES };
	const struct tracker_options options = { .roots = { rig->root, rig->root },
		.scope = TRACK_SYSTEM,
		.attr = &attr,
		.id = 1,
		.restatable = true,
		.short_task_ns = UINT64_MAX,
		.write = collect,
		.context = rig };
	assert_ok(tracker_create(&options, &rig->tracker));
	assert_ok(tracker_lane_join(rig->tracker, &rig->lane));
	assert_ok(tracker_watch(rig->tracker, 0, &rig->ring, -1, 0));
	*state = rig;
	return 0;
}

static int tear_down(void **state)
{
	PC_AUTO_FREE struct rig *rig = *state;
	tracker_lane_leave(rig->lane);
	tracker_destroy(rig->tracker);
	tasks_destroy(rig->read_back);
	buf_deinit(&rig->written);
	return scratch_teardown((void **)&rig->root);
}

/* Takes a sample of a process, and waits until the tracker has dealt with it. */
static uint64_t sample(struct rig *rig, uint32_t pid)
{
	uint64_t time = clock_now_ns();
	tracker_lane_task(rig->lane, pid, pid, time);
	return time;
}

static void read_back(struct rig *rig, const struct buf *bytes)
{
	struct sample_layout layout;
	sample_layout_init(&layout, &attr);
	PC_DEINIT(vec) struct sideband_vec records = { 0 };
	for (size_t at = 0; at < bytes->size;) {
		struct perf_record raw = perf_record_at(bytes->bytes + at);
		struct sideband record;
		assert_ok(sideband_parse(&layout, &raw, &record));
		assert_true(vec_reserve(&records, 1));
		size_t place = records.count++;
		for (; place && records.items[place - 1].time > record.time; place--)
			records.items[place] = records.items[place - 1];
		records.items[place] = record;
		at += raw.size;
	}
	assert_ok(tasks_create(false, &rig->read_back));
	assert_ok(tasks_apply_all(rig->read_back, records.items, records.count));
}

static void finish(struct rig *rig)
{
	assert_ok(tracker_finish(rig->tracker, &rig->totals));
	read_back(rig, &rig->written);
}

/* expected is "COMM PROGRAM LIBRARY", with "-" for what has no name. */
#define assert_named(tasks, pid, time, expected) \
	assert_string_equal(names_at(tasks, pid, time).text, expected)

struct names {
	char text[64];
};

static struct names names_at(const struct tasks *tasks, uint32_t pid, uint64_t time)
{
	struct task task;
	tasks_find(tasks, pid, pid, time, &task);
	const struct mapping *program = space_find(task.space, PROGRAM_AT);
	const struct mapping *library = space_find(task.space, LIBRARY_AT);
	struct names names;
	snprintf(names.text, sizeof(names.text), "%s %s %s", task.comm ? task.comm : "-",
		program ? program->object->name : "-", library ? library->object->name : "-");
	return names;
}

static void quiet_process_and_its_child_are_named_from_the_start(void **state)
{
	struct rig *rig = *state;
	set_process(rig, 10, "sh", "libc");
	uint64_t forked = tell_fork(rig, 11, 10);
	tell(rig, (struct sideband){ .kind = SIDEBAND_EXIT, .pid = 11, .tid = 11 });
	assert_ok(tracker_start(rig->tracker));
	finish(rig);
	assert_named(rig->read_back, 10, 1, "sh sh libc");
	assert_named(rig->read_back, 11, forked, "sh sh libc");
	assert_named(tracker_tasks(rig->tracker), 11, forked, "sh sh libc");
	assert_int_equal(rig->totals.short_tasks, 1);
}

static void exec_before_the_read_does_not_name_earlier_samples(void **state)
{
	struct rig *rig = *state;
	uint64_t early = clock_now_ns(), forked = tell_fork(rig, 11, 10);
	uint64_t late = tell_exec(rig, 10, "/cc");
	set_process(rig, 10, "cc", "libc");
	set_process(rig, 11, "sh", "libc");
	assert_ok(tracker_start(rig->tracker));
	uint64_t sampled = sample(rig, 11);
	finish(rig);
	assert_named(rig->read_back, 10, early, "- - -");
	assert_named(rig->read_back, 10, late, "cc cc -");
	assert_named(rig->read_back, 11, forked + 1, "sh sh libc");
	assert_named(tracker_tasks(rig->tracker), 11, sampled, "sh sh libc");
}

static void mapping_before_the_read_counts_only_from_its_own_time(void **state)
{
	struct rig *rig = *state;
	uint64_t mapped = tell_mapping(rig, 10, LIBRARY_AT, "/new");
	set_process(rig, 10, "sh", "new");
	assert_ok(tracker_start(rig->tracker));
	finish(rig);
	assert_named(rig->read_back, 10, mapped - 1, "sh sh -");
	assert_named(rig->read_back, 10, mapped, "sh sh new");
}

static void gap_withholds_only_what_cannot_be_confirmed(void **state)
{
	enum { STEADY = 10, REPLACED, VANISHED, NEWBORN };
	struct rig *rig = *state;
	for (uint32_t pid = STEADY; pid <= VANISHED; pid++)
		set_process(rig, pid, "sh", "libc");
	assert_ok(tracker_start(rig->tracker));
	for (uint32_t pid = STEADY; pid <= VANISHED; pid++)
		sample(rig, pid);
	uint64_t from = clock_now_ns();
	set_process(rig, REPLACED, "cc", "libc");
	end_process(rig, VANISHED);
	set_process(rig, NEWBORN, "new", "libc");
	uint64_t inside = clock_now_ns();
	tracker_doubt(rig->tracker, from);
	sample(rig, STEADY);
	uint64_t after = sample(rig, NEWBORN);
	sample(rig, REPLACED);
	finish(rig);

	assert_named(rig->read_back, STEADY, from, "sh sh libc");
	assert_named(rig->read_back, STEADY, inside, "sh sh [unknown]");
	assert_named(rig->read_back, STEADY, after, "sh sh libc");
	assert_named(rig->read_back, REPLACED, from, "sh sh libc");
	assert_named(rig->read_back, REPLACED, inside, "- - -");
	assert_named(rig->read_back, REPLACED, after, "cc cc libc");
	assert_named(rig->read_back, VANISHED, from, "sh sh libc");
	assert_named(rig->read_back, VANISHED, after, "- - -");
	assert_named(rig->read_back, NEWBORN, inside, "- - -");
	assert_named(rig->read_back, NEWBORN, after, "new new libc");
	assert_named(tracker_tasks(rig->tracker), REPLACED, after, "cc cc libc");
	assert_int_equal(rig->totals.doubted_processes, 3);
}

static void parent_that_is_read_after_a_gap_does_not_vouch_for_its_child(void **state)
{
	struct rig *rig = *state;
	set_process(rig, 10, "sh", "libc");
	uint64_t from = tell_fork(rig, 11, 10);
	set_process(rig, 11, "cc", "libc");
	tracker_doubt(rig->tracker, from);
	assert_ok(tracker_start(rig->tracker));
	sample(rig, 11);
	uint64_t after = sample(rig, 11);
	finish(rig);
	assert_named(rig->read_back, 11, after, "cc cc libc");
}

/* The tracker hears of each doubt only when a program that was outside it has come and gone. */
static void processes_between_and_after_gaps_keep_their_names(void **state)
{
	struct rig *rig = *state;
	set_process(rig, 10, "sh", "libc");
	uint64_t from = clock_now_ns();
	tracker_doubt(rig->tracker, from);
	tell_fork(rig, 11, 10);
	uint64_t after = tell_exec(rig, 11, "/cc");
	assert_ok(tracker_start(rig->tracker));
	sample(rig, 10);
	tell_fork(rig, 12, 10);
	uint64_t between = tell_exec(rig, 12, "/ld");
	tracker_doubt(rig->tracker, clock_now_ns() + 1);
	finish(rig);
	assert_named(rig->read_back, 11, after, "cc cc -");
	assert_named(rig->read_back, 12, between, "ld ld -");
}

static void kernel_symbol_in_a_doubt_is_no_change_to_a_process(void **state)
{
	struct rig *rig = *state;
	set_process(rig, 10, "sh", "libc");
	assert_ok(tracker_start(rig->tracker));
	sample(rig, 10);
	uint64_t from = clock_now_ns();
	uint64_t inside = tell(rig,
		(struct sideband){ .kind = SIDEBAND_KSYMBOL,
			.ksymbol = {
				.start = UINT64_MAX - 0x1000, .size = 16, .name = "bpf_prog" } });
	sample(rig, 10);
	tracker_doubt(rig->tracker, from);
	finish(rig);
	assert_named(rig->read_back, 10, inside + 2, "sh sh [unknown]");
}

static void set_kernel_thread(struct rig *rig, uint32_t pid, const char *name)
{
	char text[256];
	snprintf(text, sizeof(text), "%u (%s) S 2 1 1 0 -1 2097152 0 0 0 0 0 0 0 0 20 0 1 0 0\n",
		pid, name);
	scratch_write(rig->root, text, "%u/stat", pid);
}

static void kernel_thread_is_checked_by_its_name_without_its_job(void **state)
{
	struct rig *rig = *state;
	set_kernel_thread(rig, 10, "kthreadd");
	set_kernel_thread(rig, 11, "kworker/0:1-io");
	assert_ok(tracker_start(rig->tracker));
	sample(rig, 10);
	sample(rig, 11);
	uint64_t from = clock_now_ns();
	set_kernel_thread(rig, 10, "nfsd");
	set_kernel_thread(rig, 11, "kworker/0:1+mm");
	uint64_t inside = clock_now_ns();
	tracker_doubt(rig->tracker, from);
	sample(rig, 10);
	uint64_t after = sample(rig, 10);
	finish(rig);
	assert_named(rig->read_back, 10, inside, "- - -");
	assert_named(rig->read_back, 10, after, "nfsd - -");
	assert_named(rig->read_back, 11, inside, "kworker/0:1-io - -");
}

static void restated_records_stand_alone(void **state)
{
	struct rig *rig = *state;
	set_process(rig, 10, "sh", "libc");
	assert_ok(tracker_start(rig->tracker));
	sample(rig, 10);
	tell_fork(rig, 11, 10);
	tell_fork(rig, 12, 10);
	tell(rig, (struct sideband){ .kind = SIDEBAND_EXIT, .pid = 12, .tid = 12 });
	uint64_t since = clock_now_ns(), replaced = tell_exec(rig, 11, "/cc");
	PC_DEINIT(buf) struct buf piece = { 0 };
	assert_ok(tracker_restate(rig->tracker, since, &piece, NULL, NULL));
	read_back(rig, &piece);
	assert_named(rig->read_back, 11, since, "sh sh libc");
	assert_named(rig->read_back, 11, replaced, "cc cc -");
	assert_named(rig->read_back, 12, since, "- - -");
}

/* The thread has ended by the time of the check, and its parent was renamed unseen. */
static void gap_reaches_a_thread_that_a_piece_has_restated(void **state)
{
	struct rig *rig = *state;
	set_process(rig, 10, "sh", "libc");
	assert_ok(tracker_start(rig->tracker));
	sample(rig, 10);
	uint64_t from = clock_now_ns();
	set_process(rig, 10, "cc", "libc");
	struct sideband fork = made_up_fork(10, 100, 10, 0);
	fork.task.synthesized = false;
	uint64_t since = tell(rig, fork) + 1;
	PC_DEINIT(buf) struct buf piece = { 0 };
	assert_ok(tracker_restate(rig->tracker, since, &piece, NULL, NULL));
	size_t seam = rig->written.size;
	tracker_doubt(rig->tracker, from);
	sample(rig, 10);
	assert_ok(tracker_finish(rig->tracker, &rig->totals));
	buf_add(&piece, rig->written.bytes + seam, rig->written.size - seam);
	read_back(rig, &piece);
	struct task thread;
	tasks_find(rig->read_back, 10, 100, since, &thread);
	assert_null(thread.comm);
}

#define rig_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		rig_test(quiet_process_and_its_child_are_named_from_the_start),
		rig_test(exec_before_the_read_does_not_name_earlier_samples),
		rig_test(mapping_before_the_read_counts_only_from_its_own_time),
		rig_test(gap_withholds_only_what_cannot_be_confirmed),
		rig_test(parent_that_is_read_after_a_gap_does_not_vouch_for_its_child),
		rig_test(processes_between_and_after_gaps_keep_their_names),
		rig_test(kernel_symbol_in_a_doubt_is_no_change_to_a_process),
		rig_test(kernel_thread_is_checked_by_its_name_without_its_job),
		rig_test(restated_records_stand_alone),
		rig_test(gap_reaches_a_thread_that_a_piece_has_restated),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
