/* Keeping and naming the stacks of spans, on a made-up machine. */
#include "support/check.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "perfdata/header.h"
#include "perfdata/sideband.h"
#include "profile/live_jit.h"
#include "symbols/binary.h"
#include "tasks/tasks.h"
#include "view/spans/stacks.h"

#define KERNEL ((uint64_t)PERF_CONTEXT_KERNEL)
#define USER ((uint64_t)PERF_CONTEXT_USER)
#define TEXT 0xffffffff81000000

/** Process n has /no/program at n << 20. */
struct machine {
	char kallsyms[PATH_MAX];
	struct perf_header header;
	struct input input;
	struct resolver *resolver;
	struct span_stacks *stacks;
	struct stack_names *names;
	unsigned prepared;
};

static void map(struct machine *machine, uint32_t pid, uint64_t start, const char *path)
{
	bool is_kernel = pid == SAMPLE_NO_ID;
	const struct sideband record = { .kind = SIDEBAND_MMAP,
		.cpumode = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER,
		.time = 1,
		.pid = pid,
		.mmap = { .start = start,
			.size = 0x10000,
			.pgoff = is_kernel ? start : 0,
			.path = path,
			.executable = true } };
	assert_ok(tasks_apply(machine->input.tasks, &record));
}

static void count_preparation(void *context, const struct object *object, struct binary *binary)
{
	++*(unsigned *)context;
}

static void machine_init(struct machine *machine, const char *root, bool live, size_t max_bytes)
{
	const struct perf_event_attr attr = { .size = sizeof(attr),
		.sample_type = PERF_SAMPLE_CALLCHAIN };
	assert_ok(perf_header_add_event(&machine->header, &attr, sizeof(attr), "event"));
	scratch_write(root,
		"ffffffff81000000 T _text\n"
		"ffffffff81000100 t perf_trace_sched_switch\n"
		"ffffffff81000200 T __traceiter_sched_switch\n"
		"ffffffff81000300 T schedule\n"
		"ffffffff81000400 T perf_trace_init\n"
		"ffffffff81000500 T _etext\n",
		"kallsyms");
	snprintf(machine->kallsyms, sizeof(machine->kallsyms), "%s/kallsyms", root);
	const struct binary_store_options options = {
		.symfs = root, .kallsyms = machine->kallsyms, .offline = true, .live = live
	};
	struct input *input = &machine->input;
	*input = (struct input){ .path = "made up",
		.header = &machine->header,
		.prepare_binary = count_preparation,
		.context = &machine->prepared };
	assert_ok(tasks_create(live, &input->tasks));
	assert_ok(binary_store_create(&options, &input->binaries));
	if (live)
		assert_ok(live_jit_create(input->binaries, &input->live_jit));
	assert_ok(resolver_create(input, &machine->resolver));
	assert_ok(span_stacks_create(max_bytes, &machine->stacks));
	assert_ok(stack_names_create(&machine->names));
	map(machine, SAMPLE_NO_ID, TEXT, "[kernel.kallsyms]_text");
	map(machine, 1, 1 << 20, "/no/program");
	map(machine, 2, 2 << 20, "/no/program");
}

static void machine_deinit(struct machine *machine)
{
	stack_names_destroy(machine->names);
	span_stacks_destroy(machine->stacks);
	resolver_destroy(machine->resolver);
	live_jit_destroy(machine->input.live_jit);
	binary_store_destroy(machine->input.binaries);
	tasks_destroy(machine->input.tasks);
	perf_header_deinit(&machine->header);
}

static const struct span_stack *add_chain(
	struct machine *machine, uint32_t pid, const uint64_t *chain, uint32_t depth)
{
	const struct sample sample = {
		.time = 2, .pid = pid, .tid = pid, .depth = depth, .callchain = chain
	};
	return span_stacks_add(machine->stacks, &machine->input, machine->resolver, &sample, 100);
}

#define add(machine, pid, ...)                                     \
	add_chain(machine, pid, (const uint64_t[]){ __VA_ARGS__ }, \
		PC_COUNT(((const uint64_t[]){ __VA_ARGS__ })))

static const struct named_stack *assert_reads(
	struct machine *machine, const struct span_stack *stack, const char *text)
{
	const struct named_stack *named;
	PC_DEINIT(buf) struct buf out = { 0 };
	assert_ok(stack_names_get(machine->names, stack, &named));
	stack_put_chain(&out, stack_whole(named));
	assert_string_equal(buf_string(&out), text);
	return named;
}

static void equal_stacks_are_one_across_processes_and_stores(void **state)
{
	PC_DEINIT(machine) struct machine one = { 0 };
	PC_DEINIT(machine) struct machine other = { 0 };
	machine_init(&one, *state, false, 1 << 20);
	machine_init(&other, *state, false, 1 << 20);
	const struct span_stack *stack = add(&one, 1, KERNEL, TEXT + 0x300, USER, 0x100010);
	assert_int_equal(stack->depth, 2);
	assert_int_equal(stack->kernel_depth, 1);
	assert_ptr_equal(add(&one, 2, KERNEL, TEXT + 0x300, USER, 0x200010), stack);
	assert_int_not_equal(add(&other, 1, USER, 0x100010, 0x100020, 0x100030)->hash, stack->hash);
	assert_int_equal(add(&other, 2, KERNEL, TEXT + 0x300, USER, 0x200010)->hash, stack->hash);
	assert_null(add_chain(&one, 1, NULL, 0));
	assert_int_equal(span_stacks_refused(one.stacks), 0);
}

static void stray_callers_do_not_make_stacks_distinct(void **state)
{
	PC_DEINIT(machine) struct machine machine = { 0 };
	machine_init(&machine, *state, false, 1 << 20);
	const struct span_stack *stack = add(&machine, 1, USER, 0x100010, 0x77);
	assert_ptr_equal(add(&machine, 1, USER, 0x100010, 0x88, 0x99), stack);
	assert_reads(&machine, stack, "program+0x10 <- ...");
	assert_reads(&machine, add(&machine, 1, USER, 0x77, 0x88), "0x77 <- ...");
	assert_reads(&machine, add(&machine, 1, USER, 0x100010, 0x77, 0x100021),
		"program+0x10 <- 0x77 <- program+0x20");
}

static void stacks_without_callers_count_as_broken(void **state)
{
	PC_DEINIT(machine) struct machine machine = { 0 };
	machine_init(&machine, *state, false, 1 << 20);
	assert_reads(&machine, add(&machine, 1, KERNEL, TEXT + 0x300), "schedule");
	assert_reads(&machine, add(&machine, 1, USER, 0x100010, 0x100021),
		"program+0x10 <- program+0x20");
	assert_false(stack_names_many_are_broken(machine.names));
	assert_reads(&machine, add(&machine, 1, KERNEL, TEXT + 0x300, USER, 0x100010),
		"schedule <- program+0x10");
	assert_true(stack_names_many_are_broken(machine.names));
}

static void a_full_store_counts_what_it_refuses_and_keeps_the_rest(void **state)
{
	enum { STACKS = 1000 };
	PC_DEINIT(machine) struct machine machine = { 0 };
	machine_init(&machine, *state, false, 1 << 15);
	const struct span_stack *first[STACKS] = { 0 };
	uint64_t refused = 0, seed = 1;
	for (int round = 0; round < 10 * STACKS; round++) {
		uint64_t number = random_next(&seed) % STACKS, chain[10] = { USER };
		for (size_t at = 1; at < PC_COUNT(chain); at++)
			chain[at] = 0x100000 + number * at;
		const struct span_stack *stack = add_chain(&machine, 1, chain, 2 + number % 9);
		refused += !stack;
		first[number] = first[number] ?: stack;
		assert_ptr_equal(stack, first[number]);
		if (stack)
			assert_int_equal(
				stack->frames[number % 9].offset, number * (1 + number % 9));
	}
	assert_in_range(refused, 1, 9 * STACKS);
	assert_int_equal(span_stacks_refused(machine.stacks), refused);
}

static void tracing_code_is_left_out_only_at_the_leaf(void **state)
{
	PC_DEINIT(machine) struct machine machine = { 0 };
	machine_init(&machine, *state, false, 1 << 20);
	const char *text = "schedule <- perf_trace_init <- program+0x10";
	const struct named_stack *traced = assert_reads(&machine,
		add(&machine, 1, KERNEL, TEXT + 0x110, TEXT + 0x210, TEXT + 0x310, TEXT + 0x410,
			USER, 0x100010),
		text);
	assert_int_equal(traced->kernel_depth, 2);
	/* A return address that follows a function's last call lies in the next function. */
	const struct named_stack *elsewhere = assert_reads(&machine,
		add(&machine, 2, KERNEL, TEXT + 0x320, TEXT + 0x500, USER, 0x200010), text);
	assert_int_equal(traced->hash, elsewhere->hash);
	assert_int_not_equal(
		assert_reads(&machine, add(&machine, 1, KERNEL, TEXT + 0x310), "schedule")->hash,
		traced->hash);
	assert_int_equal(assert_reads(&machine, NULL, "")->hash, 0);

	assert_int_equal(machine.prepared, 2);
	assert_string_equal(stack_names_unnamed(machine.names, 0)->name, "program");
	assert_null(stack_names_unnamed(machine.names, 1));
}

static void jit_code_keeps_its_names_after_its_process_is_forgotten(void **state)
{
	PC_DEINIT(machine) struct machine machine = { 0 };
	machine_init(&machine, *state, true, 1 << 20);
	struct tasks *tasks = machine.input.tasks;
	scratch_write(*state, "5000 10 generated\n", "tmp/perf-7.map");
	map(&machine, 7, 0x5000, "//anon");
	const struct span_stack *stack = add(&machine, 7, USER, 0x5004);
	/* On a busy machine, the reading may take longer than a lane waits for it. */
	for (int tries = 0; stack->frames[0].offset == 0x5004 && tries < 1000; tries++) {
		usleep(10000);
		stack = add(&machine, 7, USER, 0x5004);
	}
	const struct sideband end = { .kind = SIDEBAND_EXIT, .time = 3, .pid = 7, .tid = 7 };
	assert_ok(tasks_apply(tasks, &end));
	for (uint64_t time = 1ULL << 40; time < 1ULL << 44; time *= 2)
		tasks_forget(tasks, time, time);
	assert_false(object_is_mapped(tasks_object(tasks, stack->frames[0].object)));
	assert_reads(&machine, stack, "generated");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(equal_stacks_are_one_across_processes_and_stores),
		scratch_test(stray_callers_do_not_make_stacks_distinct),
		scratch_test(stacks_without_callers_count_as_broken),
		scratch_test(a_full_store_counts_what_it_refuses_and_keeps_the_rest),
		scratch_test(tracing_code_is_left_out_only_at_the_leaf),
		scratch_test(jit_code_keeps_its_names_after_its_process_is_forgotten),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
