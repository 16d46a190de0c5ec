/* The tracker's model against a naive one: a made-up machine that knows the truth of each sample.
 *
 * The machine forks, execs, maps, unmaps, renames and exits at random on two CPUs, uses its few
 * pids again, and loses records to overflows and gaps. Readings of it are slow, torn, late or never
 * answered. Whatever happens, a sample has its true names or none: in the recording, in a restated
 * piece, and in the live view. A few plugins make way for each other and come back, each to its own
 * place. The one thing that the machine never does is what the model assumes cannot happen: after a
 * loss, a pid does not come back to a name or a fixed mapping that it once had.
 */
#include <stdio.h>

#include "base/clock.h"
#include "base/map.h"
#include "capture/track/model/model.h"
#include "perfdata/record_iter.h"
#include "support/check.h"
#include "symbols/binary.h"

enum { FIRST_PID = 2, PIDS = 7, SLOTS = 5, SLOT_BYTES = 0x1000, CPUS = 2, FIRST_TID = 100 };
enum { PLUGINS = 4 }; /* the first files; all others are fixed */
enum { STEPS = 500, CALM_STEPS = 150, SEEDS = 800 };

#define STEP_NS (20 * NS_PER_MS)
#define STARTED_NS (10 * NS_PER_S)

static const struct perf_event_attr attr = { .sample_id_all = 1,
	.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_IDENTIFIER };

/** Names and files are numbers, and each but a plugin is new when it is made. */
struct truth {
	unsigned life; /* 0 if the pid is free */
	unsigned name, tid, thread_name;
	bool born_seen; /* it has exec'd under our eyes, or its parent had */
	struct slot {
		unsigned file, page; /* file is 0 where nothing is mapped */
	} slots[SLOTS];
};

struct taken_sample {
	uint64_t time_ns, told_ns;
	uint32_t pid;
	struct truth truth;
};

struct pending_reading {
	struct snapshot *snapshot;
	unsigned life;
	enum { UNBEGUN, NAMES_READ, READ } stage;
};

struct machine {
	uint64_t seed, random, now_ns, mark_ns;
	bool overflows, gaps, hangs, lags, calm;
	unsigned serial;
	struct truth processes[PIDS];
	struct map ever_had; /* (pid or tid, name or file) */
	struct {
		uint64_t overflow_ns, gap_ns; /* since when it has been losing records, or 0 */
	} cpus[CPUS];
	uint64_t untold_gap_ns, gap_end_ns;

	struct model *model;
	struct sample_layout layout;
	struct buf unshown, unqueued, recording, piece;
	uint64_t piece_since_ns;
	VEC(struct pending_reading) readings;
	VEC(struct taken_sample) samples;
	size_t told_samples, checked_samples;
	unsigned long named, asked;
};

static unsigned roll(struct machine *machine, unsigned sides)
{
	return (unsigned)(random_next(&machine->random) % sides);
}

static uint64_t tick(struct machine *machine)
{
	return machine->now_ns += 10;
}

struct label {
	char text[16];
};

static struct label label(const char *prefix, unsigned number)
{
	struct label result;
	snprintf(result.text, sizeof(result.text), "%s%u", prefix, number);
	return result;
}

static bool has_had(const struct machine *machine, uint32_t id, unsigned value)
{
	return value > PLUGINS && map_find(&machine->ever_had, (uint64_t)id << 32 | value);
}

static void remember(struct machine *machine, uint32_t id, unsigned value)
{
	assert_non_null(map_insert(&machine->ever_had, (uint64_t)id << 32 | value, NULL));
}

static void remember_all(struct machine *machine, uint32_t pid)
{
	const struct truth *process = &machine->processes[pid - FIRST_PID];
	remember(machine, pid, process->name);
	remember(machine, process->tid, process->thread_name);
	for (size_t at = 0; at < SLOTS; at++)
		remember(machine, pid, process->slots[at].file);
}

static void emit(struct machine *machine, struct sideband record)
{
	record.time = tick(machine);
	unsigned cpu = roll(machine, CPUS);
	if (!machine->cpus[cpu].overflow_ns && !machine->cpus[cpu].gap_ns)
		synth_sideband(
			&machine->unshown, &(struct synth_source){ attr.sample_type, 1 }, &record);
}

static struct sideband mapping_record(
	uint32_t pid, size_t first, size_t count, struct slot slot, const char *path)
{
	return (struct sideband){ .kind = SIDEBAND_MMAP,
		.cpumode = PERF_RECORD_MISC_USER,
		.pid = pid,
		.tid = pid,
		.mmap = { (first + 1) * SLOT_BYTES, count * SLOT_BYTES,
			(uint64_t)slot.page * SLOT_BYTES, path, 0, 1, slot.file,
			.executable = true } };
}

static void map_at(
	struct machine *machine, uint32_t pid, unsigned file, unsigned first, unsigned count)
{
	for (unsigned page = 0; page < count; page++)
		machine->processes[pid - FIRST_PID].slots[first + page] =
			(struct slot){ file, page };
	emit(machine,
		mapping_record(
			pid, first, count, (struct slot){ file, 0 }, label("/f", file).text));
}

static void map_file(struct machine *machine, uint32_t pid)
{
	unsigned first = roll(machine, SLOTS);
	map_at(machine, pid, ++machine->serial, first, 1 + roll(machine, PC_MIN(3, SLOTS - first)));
}

static void map_plugin(struct machine *machine, uint32_t pid, unsigned plugin)
{
	map_at(machine, pid, plugin, plugin / 2, 1 + plugin % 2);
}

static void take_sample(struct machine *machine, uint32_t pid)
{
	const struct truth *process = &machine->processes[pid - FIRST_PID];
	if (process->life)
		assert_true(vec_push(&machine->samples,
			(struct taken_sample){ tick(machine), 0, pid, *process }));
}

/* Loads a plugin and runs it. The one that it has displaced may come back at once. */
static void swap_plugin(struct machine *machine, uint32_t pid)
{
	unsigned plugin = 1 + roll(machine, PLUGINS);
	unsigned displaced = machine->processes[pid - FIRST_PID].slots[plugin / 2].file;
	map_plugin(machine, pid, plugin);
	take_sample(machine, pid);
	if (displaced && displaced <= PLUGINS && roll(machine, 2))
		map_plugin(machine, pid, displaced);
}

/* No record tells of it. A process that runs always has some code. */
static void unmap_page(struct machine *machine, struct truth *process)
{
	unsigned mapped = 0;
	for (size_t at = 0; at < SLOTS; at++)
		mapped += process->slots[at].file != 0;
	if (mapped > 1)
		process->slots[roll(machine, SLOTS)].file = 0;
}

static void emit_task(struct machine *machine, enum sideband_kind kind, uint32_t pid, uint32_t tid,
	uint32_t parent_pid)
{
	struct sideband record = made_up_fork(pid, tid, parent_pid, 0);
	record.kind = kind;
	record.task.synthesized = false;
	emit(machine, record);
}

static void end_thread(struct machine *machine, uint32_t pid)
{
	struct truth *process = &machine->processes[pid - FIRST_PID];
	if (process->tid)
		emit_task(machine, SIDEBAND_EXIT, pid, process->tid, pid);
	process->tid = process->thread_name = 0;
}

static void rename_thread(struct machine *machine, uint32_t pid, uint32_t tid, bool exec)
{
	struct truth *process = &machine->processes[pid - FIRST_PID];
	unsigned number = *(tid == pid ? &process->name : &process->thread_name) =
		++machine->serial;
	const struct label name = label("n", number);
	struct sideband record = made_up_comm(pid, tid, name.text, 0);
	record.comm.exec = exec;
	emit(machine, record);
}

static void fork_process(struct machine *machine, uint32_t parent_pid)
{
	uint32_t pid = FIRST_PID + roll(machine, PIDS);
	const struct truth *parent = &machine->processes[parent_pid - FIRST_PID];
	struct truth *child = &machine->processes[pid - FIRST_PID];
	bool comes_back = has_had(machine, pid, parent->name);
	for (size_t at = 0; at < SLOTS; at++)
		comes_back |= has_had(machine, pid, parent->slots[at].file);
	if (child->life || (comes_back && (machine->overflows || machine->gaps)))
		return;
	*child = *parent;
	child->life = ++machine->serial;
	child->tid = child->thread_name = 0;
	emit_task(machine, SIDEBAND_FORK, pid, pid, parent_pid);
	remember_all(machine, pid);
}

static void act(struct machine *machine)
{
	uint32_t pid = FIRST_PID + roll(machine, PIDS);
	struct truth *process = &machine->processes[pid - FIRST_PID];
	unsigned action = roll(machine, 24);
	if (!process->life)
		return;
	if (action >= 20) {
		swap_plugin(machine, pid);
	} else if (action < 8) {
		fork_process(machine, pid);
	} else if (action < 11) {
		map_file(machine, pid);
	} else if (action < 13) {
		end_thread(machine, pid);
		memset(process->slots, 0, sizeof(process->slots));
		process->born_seen = true;
		rename_thread(machine, pid, pid, true);
		map_file(machine, pid);
	} else if (action < 15 && pid != FIRST_PID) {
		end_thread(machine, pid);
		emit_task(machine, SIDEBAND_EXIT, pid, pid, pid);
		process->life = 0;
	} else if (action < 16) {
		unmap_page(machine, process);
	} else if (action < 18) {
		rename_thread(
			machine, pid, process->tid && action == 17 ? process->tid : pid, false);
	} else if (process->tid) {
		end_thread(machine, pid);
	} else {
		process->tid = FIRST_TID + ++machine->serial;
		process->thread_name = process->name;
		emit_task(machine, SIDEBAND_FORK, pid, process->tid, pid);
	}
	remember_all(machine, pid);
}

static void disturb(struct machine *machine)
{
	__auto_type cpu = &machine->cpus[roll(machine, CPUS)];
	if (machine->overflows && !cpu->overflow_ns && !machine->calm && !roll(machine, 25))
		cpu->overflow_ns = tick(machine);
	if (cpu->gap_ns && (machine->calm || !roll(machine, 3))) {
		uint64_t *untold_ns = &machine->untold_gap_ns;
		*untold_ns = *untold_ns ? PC_MIN(*untold_ns, cpu->gap_ns) : cpu->gap_ns;
		cpu->gap_ns = 0;
		machine->gap_end_ns = machine->now_ns + 1;
	} else if (machine->gaps && !cpu->gap_ns && !machine->calm && !roll(machine, 40)) {
		cpu->gap_ns = tick(machine);
	}
}

static void add_thread(struct snapshot *snapshot, uint32_t tid, unsigned name)
{
	struct proc_thread *thread = vec_add(&snapshot->threads);
	assert_non_null(thread);
	thread->tid = tid;
	memcpy(thread->comm, label("n", name).text, sizeof(struct label));
}

static void add_maps(struct snapshot *snapshot, const struct slot *slots)
{
	for (size_t first = 0, count; first < SLOTS; first += count) {
		for (count = 1;
			first + count < SLOTS && slots[first + count].file == slots[first].file;)
			count++;
		const char *path =
			arena_string(&snapshot->paths, label("/f", slots[first].file).text);
		if (slots[first].file)
			assert_true(vec_push(&snapshot->maps,
				mapping_record(snapshot->pid, first, count, slots[first], path)));
	}
	assert_non_null(snapshot->fixed = calloc(SLOTS, sizeof(bool)));
	for (size_t at = 0; at < snapshot->maps.count; at++)
		snapshot->fixed[at] = snapshot->maps.items[at].mmap.inode > PLUGINS;
}

static void read_further(struct machine *machine, struct pending_reading *reading)
{
	struct snapshot *snapshot = reading->snapshot;
	const struct truth *process = &machine->processes[snapshot->pid - FIRST_PID];
	if (reading->stage == UNBEGUN) {
		snapshot->start_ns = tick(machine);
		reading->life = process->life;
		if (process->life)
			add_thread(snapshot, snapshot->pid, process->name);
		if (process->life && process->tid)
			add_thread(snapshot, process->tid, process->thread_name);
		reading->stage = NAMES_READ;
	} else if (reading->stage == NAMES_READ) {
		if (process->life && process->life == reading->life)
			add_maps(snapshot, process->slots);
		snapshot->end_ns = tick(machine);
		assert_ok(snapshot_encode(snapshot, &(struct synth_source){ attr.sample_type, 1 }));
		reading->stage = READ;
	}
}

static void work(struct machine *machine)
{
	vec_for_each (reading, &machine->readings) {
		bool hangs = machine->hangs && !machine->calm &&
			hash_u64(reading->snapshot->pid + machine->now_ns / (2 * NS_PER_S)) % 6 ==
				0;
		for (int stage = 0; stage < 2 && !hangs && (machine->calm || roll(machine, 2));
			stage++)
			read_further(machine, reading);
	}
}

static void give_results(struct machine *machine)
{
	for (size_t at = machine->readings.count; at-- > 0;) {
		struct pending_reading *reading = &machine->readings.items[at];
		if (reading->stage != READ || (!machine->calm && !roll(machine, 4)))
			continue;
		assert_ok(model_take_snapshot(machine->model, reading->snapshot));
		*reading = machine->readings.items[--machine->readings.count];
	}
}

static void take_requests(struct machine *machine)
{
	struct model_output *output = model_output(machine->model);
	for (size_t at = 0; at < output->requests.count; at++) {
		const struct model_request request = output->requests.items[at];
		PC_DEINIT(vec) struct u32_vec pids = { 0 };
		for (uint32_t pid = 0; request.kind == REQUEST_LISTING && pid < PIDS; pid++)
			assert_true(
				!machine->processes[pid].life || vec_push(&pids, FIRST_PID + pid));
		assert_ok(model_take_listing(machine->model, &pids));
		if (request.kind != REQUEST_SNAPSHOT)
			continue;
		struct snapshot *snapshot = calloc(1, sizeof(*snapshot));
		if (!snapshot ||
			!vec_push(&machine->readings, (struct pending_reading){ snapshot }))
			abort();
		snapshot->pid = request.where.pid;
		snapshot->uid = SAMPLE_NO_ID;
	}
	output->requests.count = 0;
}

static void write_out(struct machine *machine, struct buf *records)
{
	buf_add(&machine->recording, records->bytes, records->size);
	if (machine->piece_since_ns)
		buf_add(&machine->piece, records->bytes, records->size);
	records->size = 0;
}

static void tell_samples_before(struct machine *machine, uint64_t time_ns)
{
	for (; machine->told_samples < machine->samples.count; machine->told_samples++) {
		const struct taken_sample *sample = &machine->samples.items[machine->told_samples];
		if (!sample->told_ns || sample->told_ns >= time_ns)
			return;
		assert_ok(model_take_sampled(machine->model, sample->pid, sample->told_ns));
	}
}

static void queue_until(struct machine *machine, uint64_t mark_ns)
{
	struct buf *waiting = &machine->unqueued;
	size_t done = 0;
	record_for_each (record, waiting->bytes, waiting->size) {
		uint64_t time_ns = sideband_time(&machine->layout, record);
		if (time_ns >= mark_ns)
			break;
		tell_samples_before(machine, time_ns);
		assert_ok(model_take_record(machine->model, record, time_ns));
		done += record->size;
	}
	tell_samples_before(machine, mark_ns);
	if (done)
		memmove(waiting->bytes, waiting->bytes + done, waiting->size -= done);
}

static void expect(const struct machine *machine, const struct taken_sample *sample,
	const char *where, const char *found, const char *expected)
{
	if (strcmp(found, expected) != 0)
		fail_msg("seed %ju: %s names pid %u at %ju '%s', not '%s'",
			(uintmax_t)machine->seed, where, sample->pid, (uintmax_t)sample->time_ns,
			found, expected);
}

/* With whole, a missing name is a fault too. */
static void check_sample(struct machine *machine, const struct tasks *tasks, const char *where,
	const struct taken_sample *sample, bool whole)
{
	const struct truth *truth = &sample->truth;
	struct task task;
	if (truth->tid) {
		tasks_find(tasks, sample->pid, truth->tid, sample->time_ns, &task);
		unsigned name = task.comm ? (unsigned)strtoul(task.comm + 1, NULL, 10) : 0;
		/* A thread that ends before its check keeps a name that it had at some time. */
		bool excused = !whole && (machine->overflows || machine->gaps) &&
			has_had(machine, truth->tid, name);
		if ((task.comm || whole) && !excused)
			expect(machine, sample, where, task.comm ?: "",
				label("n", truth->thread_name).text);
	}
	tasks_find(tasks, sample->pid, sample->pid, sample->time_ns, &task);
	if (task.comm || whole)
		expect(machine, sample, where, task.comm ?: "", label("n", truth->name).text);
	for (size_t at = 0; at < SLOTS; at++) {
		uint64_t address = (at + 1) * SLOT_BYTES;
		const struct mapping *mapping = space_find(task.space, address);
		bool named = mapping && mapping->object->id->kind == BINARY_FILE;
		machine->asked += truth->slots[at].file != 0;
		if (!truth->slots[at].file || (!named && !whole))
			continue;
		expect(machine, sample, where, named ? mapping->object->path : "",
			label("/f", truth->slots[at].file).text);
		assert_true(named &&
			mapping_offset(mapping, address) ==
				(uint64_t)truth->slots[at].page * SLOT_BYTES);
		machine->named++;
	}
}

static bool must_be_whole(const struct machine *machine, const struct taken_sample *sample)
{
	bool untroubled = !machine->overflows && !machine->gaps;
	return (untroubled && sample->truth.born_seen) ||
		sample->time_ns > STARTED_NS + (STEPS + CALM_STEPS - 10) * STEP_NS;
}

/* A gap is told too late for the lanes that read the view meanwhile. */
static void check_view(struct machine *machine)
{
	for (; machine->checked_samples < machine->told_samples; machine->checked_samples++) {
		const struct taken_sample *sample =
			&machine->samples.items[machine->checked_samples];
		if (sample->told_ns >= model_output(machine->model)->complete_ns)
			return;
		bool whole = must_be_whole(machine, sample);
		if (!machine->gaps || whole)
			check_sample(
				machine, model_tasks(machine->model), "the view", sample, whole);
	}
}

static void raise_doubts(struct machine *machine)
{
	if (machine->untold_gap_ns)
		assert_ok(model_take_doubt(
			machine->model, machine->untold_gap_ns, machine->gap_end_ns));
	machine->untold_gap_ns = 0;
	uint64_t from_ns = UINT64_MAX;
	for (size_t cpu = 0; cpu < CPUS; cpu++) {
		uint64_t overflow_ns = machine->cpus[cpu].overflow_ns ?: UINT64_MAX;
		from_ns = PC_MIN(from_ns, overflow_ns);
		machine->cpus[cpu].overflow_ns = 0;
	}
	if (from_ns != UINT64_MAX)
		assert_ok(model_take_doubt(machine->model, from_ns, tick(machine)));
}

static void pass(struct machine *machine)
{
	struct model *model = machine->model;
	give_results(machine);
	uint64_t now_ns = tick(machine) + 1;
	uint64_t lag_ns = machine->lags && !machine->calm ? roll(machine, 10) * STEP_NS : 0;
	machine->mark_ns = PC_MAX(machine->mark_ns, now_ns - lag_ns);
	record_for_each (record, machine->unshown.bytes, machine->unshown.size)
		assert_ok(model_preview(model, record));
	buf_add(&machine->unqueued, machine->unshown.bytes, machine->unshown.size);
	write_out(machine, &machine->unshown);
	raise_doubts(machine);
	queue_until(machine, machine->mark_ns);
	assert_ok(model_advance(model, machine->mark_ns, now_ns));
	take_requests(machine);
	write_out(machine, &model_output(model)->records);
	check_view(machine);

	uint64_t needed_ns = model_output(model)->complete_ns;
	if (machine->checked_samples < machine->samples.count)
		needed_ns =
			PC_MIN(needed_ns, machine->samples.items[machine->checked_samples].time_ns);
	if (needed_ns > NS_PER_S && !roll(machine, 20))
		model_forget(model, needed_ns - NS_PER_S, now_ns);
	if (!machine->piece_since_ns && !roll(machine, 60)) {
		machine->piece_since_ns = now_ns - roll(machine, 3) * STEP_NS;
		assert_ok(model_restate(model, machine->piece_since_ns, &machine->piece));
	}
}

static void step(struct machine *machine)
{
	machine->now_ns += STEP_NS;
	for (unsigned count = machine->calm ? 0 : roll(machine, 4); count; count--) {
		act(machine);
		disturb(machine);
		take_sample(machine, FIRST_PID + roll(machine, PIDS));
		work(machine);
	}
	for (uint32_t pid = FIRST_PID; machine->calm && pid < FIRST_PID + PIDS; pid++) {
		disturb(machine);
		if (!roll(machine, 5))
			take_sample(machine, pid);
		work(machine);
	}
	if (machine->calm || !roll(machine, 3))
		for (size_t at = machine->told_samples; at < machine->samples.count; at++)
			machine->samples.items[at].told_ns =
				machine->samples.items[at].told_ns ?: tick(machine);
	if (machine->calm || roll(machine, 2))
		pass(machine);
}

static int compare_records(const void *a, const void *b)
{
	const struct sideband *x = a, *y = b;
	return PC_COMPARE(x->time, y->time) ?: PC_COMPARE(x->event, y->event);
}

static void check_recording(
	struct machine *machine, const struct buf *bytes, uint64_t since_ns, const char *where)
{
	PC_DEINIT(vec) struct sideband_vec records = { 0 };
	record_for_each (raw, bytes->bytes, bytes->size) {
		struct sideband record;
		assert_ok(sideband_parse(&machine->layout, raw, &record));
		record.event = (uint32_t)records.count;
		assert_true(vec_push(&records, record));
	}
	vec_sort(&records, compare_records);
	PC_SCOPED(tasks) struct tasks *tasks = NULL;
	assert_ok(tasks_create(false, &tasks));
	assert_ok(tasks_apply_all(tasks, records.items, records.count));
	vec_for_each (sample, &machine->samples)
		if (sample->time_ns >= since_ns)
			check_sample(machine, tasks, where, sample, must_be_whole(machine, sample));
}

static void boot(struct machine *machine)
{
	machine->serial = PLUGINS;
	for (uint32_t pid = FIRST_PID; pid < FIRST_PID + PIDS / 2 + 1; pid++) {
		machine->processes[pid - FIRST_PID] =
			(struct truth){ .life = ++machine->serial, .name = machine->serial };
		for (int file = 0; file < 3; file++)
			map_file(machine, pid);
		map_plugin(machine, pid, 1 + roll(machine, PLUGINS));
		remember_all(machine, pid);
	}
	machine->unshown.size = 0;
	machine->now_ns = STARTED_NS;
	sample_layout_init(&machine->layout, &attr);
	const struct model_options options = { .scope = machine->seed & 16 ? TRACK_SYSTEM :
									     TRACK_PIDS,
		.restatable = true,
		.started_ns = STARTED_NS,
		.layout = machine->layout,
		.source = { attr.sample_type, 1 } };
	assert_ok(model_create(&options, &machine->model));
}

static void machine_deinit(struct machine *machine)
{
	model_destroy(machine->model);
	map_deinit(&machine->ever_had);
	buf_deinit(&machine->unshown);
	buf_deinit(&machine->unqueued);
	buf_deinit(&machine->recording);
	buf_deinit(&machine->piece);
	vec_for_each (reading, &machine->readings)
		snapshot_destroy(reading->snapshot);
	vec_deinit(&machine->readings);
	vec_deinit(&machine->samples);
}

struct share {
	unsigned long named, asked;
};

static void run_machine(uint64_t seed, struct share *share)
{
	PC_DEINIT(machine)
	struct machine machine = { seed, seed << 32, .overflows = seed & 1, .gaps = seed & 2,
		.hangs = seed & 4, .lags = seed & 8 };
	boot(&machine);
	for (int count = 0; count < STEPS + CALM_STEPS; count++) {
		machine.calm = count >= STEPS;
		step(&machine);
	}
	while (machine.checked_samples < machine.samples.count) {
		work(&machine);
		pass(&machine);
	}
	assert_int_equal(model_output(machine.model)->doubted, 0);
	check_recording(&machine, &machine.recording, 0, "the recording");
	if (machine.piece_since_ns)
		check_recording(&machine, &machine.piece, machine.piece_since_ns, "the piece");
	share->named += machine.named;
	share->asked += machine.asked;
}

static void no_interleaving_gives_a_wrong_name(void **state)
{
	const char *wanted = getenv("PERCORE_SEEDS");
	uint64_t seeds = wanted ? strtoull(wanted, NULL, 10) : SEEDS;
	struct share share = { 0 };
	for (uint64_t seed = 0; seed < seeds; seed++)
		run_machine(seed, &share);
	print_message("%lu of %lu addresses had names\n", share.named, share.asked);
	assert_true(share.named > share.asked / 4 * 3);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(no_interleaving_gives_a_wrong_name) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
