/* The lanes' pairing and the joiner, on made-up machines whose true spans are known. */
#include "support/check.h"

#include <stdio.h>

#include "profile/input.h"
#include "spans/cpu_pairing.h"
#include "spans/joiner.h"
#include "spans/step_events.h"
#include "tasks/tasks.h"

enum { CPUS = 4, THREADS = 9, DEPTH = 80, FIRST_ID = 100 };

/** What is compared of a span. */
struct fact {
	uint64_t from_ns, to_ns;
	uint32_t id, kind, waker, number;
};

struct facts {
	VEC_FIELDS(struct fact);
};

struct steps {
	VEC_FIELDS(struct step);
};

struct run {
	struct span_consumer consumer;
	struct span_table *table;
	bool counts; /* calls are counted, and not taken */
	struct facts whole;
	VEC(struct span) others;
	struct span_doubts doubts;
	uint64_t counted, counted_ns, reports, reported_until_ns;
};

static int compare_facts(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct fact));
}

static int compare_steps(const void *a, const void *b)
{
	return PC_COMPARE(((const struct step *)a)->time_ns, ((const struct step *)b)->time_ns);
}

static struct pc_error *begin(struct span_consumer *consumer, const struct span_source *source)
{
	((struct run *)consumer)->table = source->table;
	return NULL;
}

static unsigned judge(
	const struct span_consumer *consumer, const struct span *span, struct span_key *key)
{
	return ((const struct run *)consumer)->counts && span->kind <= SPAN_CALL ? SPAN_COUNT :
										   SPAN_TAKE;
}

static struct pc_error *take_span(
	struct span_consumer *consumer, const struct span *span, struct span_thread *thread)
{
	struct run *run = (struct run *)consumer;
	const struct fact fact = { span->from_ns, span->to_ns, span->thread.id, span->kind,
		span->flags & SPAN_HAS_WAKER ? span->waker.id : 0,
		span->kind <= SPAN_CALL ? (uint32_t)span->number : 0 };
	assert_true(span->from_ns <= span->to_ns);
	assert_true(span->outcome == SPAN_WHOLE ? vec_push(&run->whole, fact) :
						  vec_push(&run->others, *span));
	return NULL;
}

static struct pc_error *report(struct span_consumer *consumer, const struct span_period *period)
{
	struct run *run = (struct run *)consumer;
	for (size_t at = 0; at < span_table_count(run->table); at++) {
		run->counted += span_table_row(run->table, at)->count;
		run->counted_ns += span_table_row(run->table, at)->total_ns;
	}
	assert_true(period->from_ns >= run->reported_until_ns && period->to_ns >= period->from_ns);
	run->reported_until_ns = period->to_ns;
	run->reports++;
	run->doubts.blind_ns += period->doubts.blind_ns;
	run->doubts.lost_events += period->doubts.lost_events;
	for (unsigned kind = 0; kind < SPAN_KINDS; kind++)
		for (unsigned outcome = 0; outcome < SPAN_OUTCOMES; outcome++)
			run->doubts.spans[kind][outcome] += period->doubts.spans[kind][outcome];
	return NULL;
}

static void run_deinit(struct run *run)
{
	vec_deinit(&run->whole);
	vec_deinit(&run->others);
}

static struct run new_run(bool counts)
{
	static const struct span_consumer_ops ops = {
		.begin = begin, .judge = judge, .take_span = take_span, .report = report
	};
	return (struct run){ { &ops, .kinds = SPAN_BIT(SPAN_KINDS) - 1 }, .counts = counts };
}

struct setting {
	uint64_t interval_ns, end_ns;
	bool on_lanes, misses_cpus;
	int offline_cpu; /* 0: none */
};

static void keep_loose(void *steps, const struct step *step)
{
	assert_true(vec_push((struct steps *)steps, *step));
}

/** Leaves the loose steps in place of all, and what the lanes counted in the run. */
static void pair_on_lanes(struct run *run, struct steps *steps)
{
	PC_SCOPED(span_table) struct span_table *table = NULL;
	PC_AUTO_FREE struct cpu_pairing *lanes = calloc(CPUS, sizeof(*lanes));
	const struct span_selection all = { 0 };
	struct steps loose = { 0 };
	assert_ok(span_table_create(1 << 20, 0, &table));
	for (size_t cpu = 0; cpu < CPUS; cpu++)
		lanes[cpu] =
			(struct cpu_pairing){ &run->consumer, &all, keep_loose, &loose, table };
	vec_for_each (step, steps)
		cpu_pairing_take(&lanes[step->cpu], step);
	for (size_t cpu = 0; cpu < CPUS; cpu++)
		cpu_pairing_flush(&lanes[cpu]);
	span_table_absorb(run->table, table);
	vec_sort(&loose, compare_steps);
	vec_deinit(steps);
	*steps = loose;
}

static void join(struct run *run, const struct step *given, size_t count, struct setting setting)
{
	const struct perf_header header = { 0 };
	const struct input input = { .header = &header };
	const struct step_events events = { .has_migrations = true };
	const struct span_joiner_options options = {
		{ &run->consumer, .interval_ns = setting.interval_ns, .max_bytes = 1 << 21 },
		&input, &events, .misses_cpus = setting.misses_cpus
	};
	PC_SCOPED(tasks) struct tasks *tasks = NULL;
	PC_SCOPED(span_joiner) struct span_joiner *joiner = NULL;
	PC_DEINIT(vec) struct steps steps = { 0 };
	struct cpuset offline = { 0 };
	if (setting.offline_cpu)
		cpuset_add(&offline, setting.offline_cpu);
	assert_true(vec_append(&steps, given, count));
	assert_ok(tasks_create(false, &tasks));
	assert_ok(span_joiner_create(&options, &joiner));
	if (setting.on_lanes)
		pair_on_lanes(run, &steps);
	span_joiner_start(joiner, 1);
	vec_for_each (step, &steps)
		assert_ok(span_joiner_take(joiner, step));
	assert_ok(span_joiner_finish(joiner, setting.end_ns, tasks, &offline));
	vec_sort(&run->whole, compare_facts);
}

static struct step step_of(uint64_t time_ns, unsigned cpu, uint32_t id, enum step_kind kind)
{
	struct step step = { time_ns, .id = id, .pid = id, .tid = id, .cpu = (uint16_t)cpu,
		.kind = kind, .flags = STEP_OF_TARGET };
	snprintf(step.name.text, sizeof(step.name.text), "t%u", id);
	return step;
}

static struct step switch_of(uint64_t time_ns, unsigned cpu, uint32_t id, char state, uint32_t next)
{
	struct step step = step_of(time_ns, cpu, id, STEP_SWITCH);
	step.sched = (struct step_sched){ next, cpu, cpu, .state = (uint8_t)state };
	return step;
}

static struct step wake_of(uint64_t time_ns, unsigned cpu, uint32_t id, uint32_t woken)
{
	struct step step = step_of(time_ns, cpu, id, STEP_WAKE);
	step.sched = (struct step_sched){ woken, cpu, cpu };
	return step;
}

static struct step call_of(uint64_t time_ns, unsigned cpu, uint32_t id, enum step_kind kind,
	int64_t number, size_t depth)
{
	struct step step = step_of(time_ns, cpu, id, kind);
	step.call = (struct step_call){ number, kind >= STEP_CALL ? 0x100000 - 16 * depth : 0 };
	return step;
}

/* A machine that does at random what a kernel could, one step at each time. */

struct made_thread {
	enum { UNBORN, ASLEEP, RUNNABLE, RUNNING } state;
	uint64_t since_ns;
	uint32_t waker;
	bool in_syscall;
	struct fact syscall, calls[DEPTH];
	size_t depth;
};

struct machine {
	uint64_t seed, now_ns;
	struct made_thread threads[THREADS];
	uint32_t running[CPUS];
	struct steps steps;
	struct facts truth;
};

static unsigned pick(struct machine *machine, unsigned count)
{
	return (unsigned)(random_next(&machine->seed) % count);
}

static void put(struct machine *machine, struct step step)
{
	assert_true(vec_push(&machine->steps, step));
}

static void end_fact(struct machine *machine, struct fact fact)
{
	fact.to_ns = machine->now_ns;
	assert_true(vec_push(&machine->truth, fact));
}

static void end_phase(struct machine *machine, uint32_t id, enum span_kind kind, int next_state)
{
	struct made_thread *thread = &machine->threads[id - FIRST_ID];
	end_fact(machine,
		(struct fact){
			thread->since_ns, 0, id, kind, kind == SPAN_RUN ? 0 : thread->waker });
	thread->since_ns = machine->now_ns;
	thread->state = next_state;
}

static void make_switch(struct machine *machine, unsigned cpu)
{
	uint32_t id = machine->running[cpu], next = FIRST_ID + pick(machine, THREADS);
	char state = id ? "RRSSSDZ"[pick(machine, pick(machine, 8) ? 6 : 7)] : 'R';
	next = machine->threads[next - FIRST_ID].state == RUNNABLE ? next : 0;
	if (!next && state == 'R')
		return;
	put(machine, switch_of(machine->now_ns, cpu, id, state, machine->running[cpu] = next));
	if (id) {
		end_phase(machine, id, SPAN_RUN, state == 'R' ? RUNNABLE : ASLEEP);
		machine->threads[id - FIRST_ID].waker = 0;
		if (state == 'Z')
			machine->threads[id - FIRST_ID] = (struct made_thread){ UNBORN };
	}
	if (next)
		end_phase(machine, next, SPAN_CPU_WAIT, RUNNING);
}

static void make_wake(struct machine *machine, unsigned cpu)
{
	uint32_t id = FIRST_ID + pick(machine, THREADS);
	struct made_thread *woken = &machine->threads[id - FIRST_ID];
	struct step step = wake_of(machine->now_ns, cpu, machine->running[cpu], id);
	if (woken->state > ASLEEP)
		return;
	woken->waker = machine->running[cpu];
	step.flags |= woken->state == UNBORN ? STEP_NEW_THREAD : 0;
	put(machine, step);
	if (woken->state == ASLEEP)
		end_phase(machine, id, SPAN_SLEEP, RUNNABLE);
	woken->state = RUNNABLE;
	woken->since_ns = machine->now_ns;
}

static void make_call(struct machine *machine, unsigned cpu, uint32_t id)
{
	struct made_thread *thread = &machine->threads[id - FIRST_ID];
	uint64_t now_ns = machine->now_ns;
	unsigned choice = pick(machine, 16), number = pick(machine, 3);
	if (thread->in_syscall) {
		put(machine,
			call_of(now_ns, cpu, id, STEP_SYSCALL_RETURN, thread->syscall.number, 0));
		end_fact(machine, thread->syscall);
		thread->in_syscall = false;
	} else if (choice < 4) {
		put(machine, call_of(now_ns, cpu, id, STEP_SYSCALL, number, 0));
		thread->syscall = (struct fact){ now_ns, 0, id, SPAN_SYSCALL, 0, number };
		thread->in_syscall = true;
	} else if (choice < 10 && thread->depth < DEPTH) {
		put(machine, call_of(now_ns, cpu, id, STEP_CALL, number, thread->depth));
		thread->calls[thread->depth++] =
			(struct fact){ now_ns, 0, id, SPAN_CALL, 0, number };
	} else if (choice == 10 && thread->depth) {
		thread->depth--; /* a longjmp */
	} else if (thread->depth) {
		const struct fact *call = &thread->calls[--thread->depth];
		put(machine, call_of(now_ns, cpu, id, STEP_RETURN, call->number, thread->depth));
		end_fact(machine, *call);
	}
}

static void machine_deinit(struct machine *machine)
{
	vec_deinit(&machine->steps);
	vec_deinit(&machine->truth);
}

static void make_machine(struct machine *machine, uint64_t seed)
{
	*machine = (struct machine){ .seed = seed << 32, .now_ns = 10 };
	for (unsigned turn = 0; turn < 3000; turn++) {
		unsigned cpu = pick(machine, CPUS), choice = pick(machine, 8);
		machine->now_ns += 2 + 2 * pick(machine, 50);
		if (choice < 2)
			make_switch(machine, cpu);
		else if (choice < 4)
			make_wake(machine, cpu);
		else if (machine->running[cpu])
			make_call(machine, cpu, machine->running[cpu]);
	}
	vec_sort(&machine->truth, compare_facts);
}

static void every_true_span_is_found_once(void **state)
{
	for (uint64_t seed = 1; seed <= 60; seed++) {
		PC_DEINIT(machine) struct machine machine;
		PC_DEINIT(run) struct run run = new_run(false);
		make_machine(&machine, seed);
		join(&run, machine.steps.items, machine.steps.count,
			(struct setting){ .on_lanes = seed % 2, .interval_ns = seed % 3 * 5000 });
		assert_int_equal(run.whole.count, machine.truth.count);
		assert_memory_equal(run.whole.items, machine.truth.items,
			run.whole.count * sizeof(struct fact));
		for (unsigned kind = 0; kind < SPAN_KINDS; kind++)
			assert_int_equal(run.doubts.spans[kind][SPAN_UNKNOWN] +
					run.doubts.spans[kind][SPAN_NO_START],
				0);
	}
}

static void lanes_and_joiner_count_each_call_once_between_them(void **state)
{
	for (uint64_t seed = 1; seed <= 40; seed++) {
		PC_DEINIT(machine) struct machine machine;
		PC_DEINIT(run) struct run run = new_run(true);
		uint64_t calls = 0, calls_ns = 0;
		make_machine(&machine, seed);
		vec_for_each (fact, &machine.truth) {
			calls += fact->kind <= SPAN_CALL;
			calls_ns += fact->kind <= SPAN_CALL ? fact->to_ns - fact->from_ns : 0;
		}
		join(&run, machine.steps.items, machine.steps.count,
			(struct setting){ .on_lanes = true, .interval_ns = seed % 2 * 7000 });
		assert_true(calls > 100);
		assert_int_equal(run.counted, calls);
		assert_int_equal(run.counted_ns, calls_ns);
	}
}

/** Takes out what one CPU did for a while, and tells of that. Gives the number of lost steps. */
static uint64_t lose_steps(struct machine *machine, uint64_t from_ns, uint64_t to_ns)
{
	struct step blind = { from_ns, .cpu = (uint16_t)pick(machine, CPUS), .kind = STEP_BLIND,
		.blind.until_ns = to_ns };
	size_t kept = 0;
	vec_for_each (step, &machine->steps)
		if (step->cpu != blind.cpu || step->time_ns < from_ns || step->time_ns > to_ns)
			machine->steps.items[kept++] = *step;
	blind.blind.lost_events = machine->steps.count - kept;
	machine->steps.count = kept;
	put(machine, blind);
	vec_sort(&machine->steps, compare_steps);
	return blind.blind.lost_events;
}

static void no_span_is_invented_across_a_loss(void **state)
{
	for (uint64_t seed = 1; seed <= 200; seed++) {
		PC_DEINIT(machine) struct machine machine;
		PC_DEINIT(run) struct run run = new_run(false);
		uint64_t lost = 0, blind_ns = 0;
		make_machine(&machine, seed);
		for (uint64_t from_ns = 10001; from_ns < 120000; from_ns += 30000) {
			uint64_t length_ns = 2 + 2 * pick(&machine, 5000);
			lost += lose_steps(&machine, from_ns, from_ns + length_ns);
			blind_ns += length_ns;
		}
		join(&run, machine.steps.items, machine.steps.count,
			(struct setting){ .on_lanes = seed % 2, .interval_ns = seed % 3 * 5000 });
		assert_true(run.whole.count > machine.truth.count / 2);
		vec_for_each (fact, &run.whole)
			if (!bsearch(fact, machine.truth.items, machine.truth.count, sizeof(*fact),
				    compare_facts))
				fail_msg("seed %ju: kind %u of thread %u, %ju to %ju",
					(uintmax_t)seed, fact->kind, fact->id,
					(uintmax_t)fact->from_ns, (uintmax_t)fact->to_ns);
		assert_int_equal(run.doubts.lost_events, lost);
		assert_int_equal(run.doubts.blind_ns, blind_ns);
	}
}

static void assert_whole(const struct run *run, struct fact fact)
{
	assert_non_null(
		bsearch(&fact, run->whole.items, run->whole.count, sizeof(fact), compare_facts));
}

static void a_wake_up_before_the_switch_means_no_sleep(void **state)
{
	const struct step steps[] = { switch_of(10, 0, 0, 'R', 5), wake_of(20, 1, 6, 5),
		switch_of(21, 0, 5, 'S', 0), switch_of(30, 0, 0, 'R', 5),
		/* This one finds it running, and is not what ends its next sleep. */
		wake_of(40, 1, 6, 5), switch_of(50, 0, 5, 'S', 0), wake_of(90, 1, 6, 5),
		switch_of(95, 0, 0, 'R', 5) };
	PC_DEINIT(run) struct run run = new_run(false);
	join(&run, steps, PC_COUNT(steps), (struct setting){ 0 });
	assert_whole(&run, (struct fact){ 21, 21, 5, SPAN_SLEEP, 6 });
	assert_whole(&run, (struct fact){ 21, 30, 5, SPAN_CPU_WAIT, 6 });
	assert_whole(&run, (struct fact){ 50, 90, 5, SPAN_SLEEP, 6 });
	assert_whole(&run, (struct fact){ 90, 95, 5, SPAN_CPU_WAIT, 6 });
}

static void a_thread_that_is_first_woken_while_it_runs_never_slept(void **state)
{
	const struct step steps[] = { wake_of(2000, 1, 0, 5), switch_of(3000, 0, 5, 'Z', 0) };
	PC_DEINIT(run) struct run run = new_run(false);
	join(&run, steps, PC_COUNT(steps), (struct setting){ 0 });
	assert_int_equal(run.others.count, 1);
	assert_int_equal(run.others.items[0].kind, SPAN_RUN);
	assert_int_equal(run.others.items[0].outcome, SPAN_NO_START);
}

static void a_second_wake_up_shows_that_a_run_was_missed(void **state)
{
	const struct step steps[] = { switch_of(10, 0, 5, 'S', 0), wake_of(20, 0, 0, 5),
		wake_of(900, 0, 0, 5), switch_of(910, 0, 0, 'R', 5) };
	PC_DEINIT(run) struct run run = new_run(false);
	join(&run, steps, PC_COUNT(steps), (struct setting){ 0 });
	assert_whole(&run, (struct fact){ 900, 910, 5, SPAN_CPU_WAIT });
	assert_int_equal(run.doubts.spans[SPAN_CPU_WAIT][SPAN_UNKNOWN], 1);
}

static void a_run_whose_end_was_missed_does_not_last_to_the_end(void **state)
{
	const struct step steps[] = { switch_of(10, 0, 6, 'R', 5), switch_of(30, 0, 6, 'Z', 0) };
	PC_DEINIT(run) struct run run = new_run(false);
	join(&run, steps, PC_COUNT(steps), (struct setting){ .end_ns = 1000 });
	assert_int_equal(run.doubts.spans[SPAN_RUN][SPAN_UNKNOWN], 1);
	assert_int_equal(run.doubts.spans[SPAN_RUN][SPAN_UNFINISHED], 0);
}

static void a_wait_for_a_cpu_that_has_gone_is_not_believed(void **state)
{
	const struct step steps[] = { switch_of(10, 1, 5, 'S', 0), wake_of(20, 1, 0, 5),
		switch_of(30, 0, 6, 'R', 7) };
	PC_DEINIT(run) struct run run = new_run(false);
	join(&run, steps, PC_COUNT(steps), (struct setting){ .end_ns = 1000, .offline_cpu = 1 });
	assert_int_equal(run.doubts.spans[SPAN_CPU_WAIT][SPAN_UNKNOWN], 1);
	assert_int_equal(run.doubts.spans[SPAN_CPU_WAIT][SPAN_UNFINISHED], 1);
}

static void a_thread_that_comes_back_from_an_unwatched_cpu_may_have_run_there(void **state)
{
	const struct step steps[] = { switch_of(10, 0, 5, 'R', 6), switch_of(20, 0, 6, 'R', 5),
		switch_of(30, 0, 5, 'R', 6), switch_of(40, 0, 6, 'R', 5),
		step_of(41, 0, 5, STEP_MOVED), switch_of(50, 0, 5, 'Z', 0) };
	PC_DEINIT(run) struct run run = new_run(false);
	join(&run, steps, PC_COUNT(steps), (struct setting){ .misses_cpus = true });
	assert_whole(&run, (struct fact){ 10, 20, 5, SPAN_CPU_WAIT });
	assert_whole(&run, (struct fact){ 40, 50, 5, SPAN_RUN });
	vec_for_each (fact, &run.whole)
		assert_false(fact->id == 5 && fact->from_ns == 30);
}

static void switch_records_after_an_exit_begin_no_sleep(void **state)
{
	struct step steps[] = { step_of(10, 0, 5, STEP_ARRIVE), step_of(20, 0, 5, STEP_EXIT),
		step_of(21, 0, 5, STEP_LEAVE) };
	steps[2].sched.state = LEAVE_SLEEPING;
	PC_DEINIT(run) struct run run = new_run(false);
	join(&run, steps, PC_COUNT(steps), (struct setting){ .end_ns = 1000 });
	assert_int_equal(run.whole.count, 1);
	assert_whole(&run, (struct fact){ 10, 20, 5, SPAN_RUN });
	vec_for_each (span, &run.others)
		assert_int_equal(span_length(span), 0);
}

static void calls_that_never_return_do_not_crowd_out_those_that_do(void **state)
{
	PC_DEINIT(vec) struct steps steps = { 0 };
	PC_DEINIT(run) struct run run = new_run(false);
	keep_loose(&steps, (struct step[]){ call_of(1, 0, 5, STEP_CALL, 0, 0) });
	for (uint64_t time_ns = 2; time_ns < 5002; time_ns++)
		keep_loose(&steps, (struct step[]){ call_of(time_ns, 0, 5, STEP_CALL, 1, 1) });
	keep_loose(&steps, (struct step[]){ call_of(6000, 0, 5, STEP_CALL, 2, 2) });
	keep_loose(&steps, (struct step[]){ call_of(6001, 0, 5, STEP_RETURN, 2, 2) });
	keep_loose(&steps, (struct step[]){ call_of(6002, 0, 5, STEP_RETURN, 0, 0) });
	join(&run, steps.items, steps.count, (struct setting){ 0 });
	assert_whole(&run, (struct fact){ 6000, 6001, 5, SPAN_CALL, 0, 2 });
	assert_whole(&run, (struct fact){ 1, 6002, 5, SPAN_CALL, 0, 0 });
	assert_int_equal(run.doubts.spans[SPAN_CALL][SPAN_NO_RETURN], 5000);
}

static void a_damaged_time_makes_no_flood_of_intervals(void **state)
{
	const struct step steps[] = { switch_of(10, 0, 5, 'S', 0), wake_of(UINT64_MAX, 0, 0, 5) };
	PC_DEINIT(run) struct run run = new_run(false);
	join(&run, steps, PC_COUNT(steps), (struct setting){ .interval_ns = 1000 });
	assert_int_equal(run.reports, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_true_span_is_found_once),
		cmocka_unit_test(lanes_and_joiner_count_each_call_once_between_them),
		cmocka_unit_test(no_span_is_invented_across_a_loss),
		cmocka_unit_test(a_wake_up_before_the_switch_means_no_sleep),
		cmocka_unit_test(a_thread_that_is_first_woken_while_it_runs_never_slept),
		cmocka_unit_test(a_second_wake_up_shows_that_a_run_was_missed),
		cmocka_unit_test(a_run_whose_end_was_missed_does_not_last_to_the_end),
		cmocka_unit_test(a_wait_for_a_cpu_that_has_gone_is_not_believed),
		cmocka_unit_test(a_thread_that_comes_back_from_an_unwatched_cpu_may_have_run_there),
		cmocka_unit_test(switch_records_after_an_exit_begin_no_sleep),
		cmocka_unit_test(calls_that_never_return_do_not_crowd_out_those_that_do),
		cmocka_unit_test(a_damaged_time_makes_no_flood_of_intervals),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
