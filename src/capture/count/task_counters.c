/* Opens counters on threads, and sums each thread's over the CPUs. */
#include "capture/count/task_counters.h"

#include <stdio.h>

#include "base/file.h"

struct task {
	int pid;
	int anchor_fd;
	VEC(struct counter_set) sets;
	struct count_row *row;
};

static void task_destroy(struct task *task)
{
	if (!task)
		return;
	vec_for_each (set, &task->sets)
		counter_set_deinit(set);
	vec_deinit(&task->sets);
	pc_close(&task->anchor_fd);
	free(task->row);
	free(task);
}
PC_DEFINE_SCOPED(task)

/* A thread that has gone keeps the name that it had. */
static void read_name(const struct task_counters *all, struct task *task)
{
	PC_DEINIT(buf) struct buf path = { 0 };
	PC_DEINIT(buf) struct buf name = { 0 };
	buf_printf(&path, "%s/%d/task/%d/comm", all->plan->roots->proc, task->pid, task->row->tid);
	if (!pc_failed(file_load_value(AT_FDCWD, buf_string(&path), &name)))
		snprintf(task->row->name, sizeof(task->row->name), "%s", buf_string(&name));
}

static struct pc_error *open_set(const struct task_counters *all, struct task *task, int cpu)
{
	struct counter_set *set = vec_add(&task->sets);
	PC_TRY_ALLOC(set);
	PC_TRY(counter_set_init(set, all->plan));
	return counter_set_open(
		set, (struct counter_place){ task->row->tid, cpu, all->inherit, all->start });
}

/* The kernel swaps the counters of a parent and a child that have the same ones, to make a switch
 * between them cheap. An event that is not inherited keeps the root's counters with the root. */
static struct pc_error *open_anchor(const struct task_counters *all, struct task *task)
{
	const struct perf_event_attr attr = { .size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.exclude_hv = 1 };
	struct perf_place place = PERF_PLACE(task->row->tid, -1);
	task->anchor_fd = perf_open(&attr, place);
	return task->anchor_fd < 0 ?
		perf_open_error(all->plan->roots, errno, "dummy", &attr, place) :
		NULL;
}

struct pc_error *task_counters_open(struct task_counters *all, int pid, int tid)
{
	PC_SCOPED(task) struct task *task = calloc(1, sizeof(*task));
	PC_TRY_ALLOC(task);
	*task = (struct task){ pid, -1, .row = count_row_create(all->plan, -1, tid) };
	PC_TRY_ALLOC(task->row);
	if (all->cpus) {
		PC_TRY(open_anchor(all, task));
		cpuset_for_each (cpu, all->cpus)
			PC_TRY(open_set(all, task, cpu));
	} else {
		PC_TRY(open_set(all, task, -1));
	}
	if (tid == all->command_pid)
		snprintf(task->row->name, sizeof(task->row->name), "%s", all->command_name);
	else if (all->with_names)
		read_name(all, task);
	PC_TRY_ALLOC(vec_reserve(&all->tasks, 1));
	all->tasks.items[all->tasks.count++] = PC_MOVE(task);
	all->sorted = false;
	return NULL;
}

/* From the end: a thread is mostly taken back just after it was opened. */
void task_counters_close(struct task_counters *all, int tid)
{
	for (size_t i = all->tasks.count; i-- > 0;) {
		if (all->tasks.items[i]->row->tid != tid)
			continue;
		task_destroy(all->tasks.items[i]);
		all->tasks.items[i] = all->tasks.items[--all->tasks.count];
		all->sorted = false;
		return;
	}
}

void task_counters_enable(struct task_counters *all, bool on)
{
	vec_for_each (task, &all->tasks)
		vec_for_each (set, &(*task)->sets)
			counter_set_enable(set, on);
}

void task_counters_restart(struct task_counters *all)
{
	vec_for_each (task, &all->tasks)
		vec_for_each (set, &(*task)->sets)
			counter_set_restart(set);
}

/* The counter on each CPU is enabled wherever the thread runs, so those times do not add up. Only
 * hardware counters are ever shared; the rest ran for all the time that they were wanted. */
static struct reading sum_over_cpus(
	const struct task *task, const struct counter_plan *plan, uint32_t event)
{
	struct reading sum = { 0 };
	uint64_t longest_ns = 0;
	vec_for_each (set, &task->sets) {
		struct reading part = counter_set_total(set, event);
		reading_add(&sum, &part);
		longest_ns = PC_MAX(longest_ns, part.enabled_ns);
	}
	const struct event_spec *leader = plan->items[plan->items[event].leader].spec;
	bool shared =
		leader->kind == EVENT_HARDWARE || plan->items[event].spec->kind == EVENT_HARDWARE;
	if (task->sets.count > 1)
		sum.enabled_ns = shared ? PC_MAX(longest_ns, sum.running_ns) : sum.running_ns;
	return sum;
}

static int compare_tasks(const void *a, const void *b)
{
	return PC_COMPARE(
		(*(struct task *const *)a)->row->tid, (*(struct task *const *)b)->row->tid);
}

struct pc_error *task_counters_read(struct task_counters *all, struct counts *counts)
{
	if (!all->sorted)
		vec_sort(&all->tasks, compare_tasks);
	all->sorted = true;
	vec_for_each (item, &all->tasks) {
		struct task *task = *item;
		vec_for_each (set, &task->sets) {
			if (counts->hierarchy == HIERARCHY_COLLECTED)
				PC_TRY(counter_set_read_collected(set));
			else
				counter_set_read(set);
		}
		for (uint32_t event = 0; event < all->plan->count; event++)
			task->row->readings[event] = sum_over_cpus(task, all->plan, event);
		PC_TRY_ALLOC(vec_push(&counts->rows, task->row));
	}
	return NULL;
}

void task_counters_deinit(struct task_counters *all)
{
	vec_for_each (task, &all->tasks)
		task_destroy(*task);
	vec_deinit(&all->tasks);
}
