/* Lists and watches the tasks that -p and -t name. */
#include "capture/engine/targets.h"

#include <sys/syscall.h>

#include "base/clock.h"
#include "base/map.h"
#include "sys/proc.h"
#include "sys/task_stat.h"

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

/* A start time is rounded down to a tick, which is at most this long. */
#define TICK_NS (10 * NS_PER_MS)

static struct pc_error *add_threads(
	const struct sys_roots *roots, uint32_t pid, struct target_threads *out)
{
	PC_DEINIT(vec) struct u32_vec tids = { 0 };
	PC_SCOPED(pc_error) struct pc_error *error = proc_list_threads(roots, pid, &tids);
	if (error && !proc_is_gone(error))
		return PC_MOVE(error);
	vec_for_each (tid, &tids)
		PC_TRY_ALLOC(vec_push(out, (struct target_thread){ pid, *tid }));
	return NULL;
}

static bool descends(const struct map *parent_of, const struct map *roots, uint32_t pid)
{
	/* The bound is for a cycle, which ids that were used again could make. */
	const struct map_entry *step = map_find(parent_of, pid);
	for (size_t depth = 0; step && depth < parent_of->count; depth++) {
		if (map_find(roots, step->value))
			return true;
		step = map_find(parent_of, step->value);
	}
	return false;
}

static struct pc_error *add_descendants(const struct target_set *set, struct target_threads *out)
{
	PC_DEINIT(map) struct map roots = { 0 }, parent_of = { 0 };
	PC_DEINIT(vec) struct u32_vec all = { 0 };
	vec_for_each (pid, &set->pids)
		PC_TRY_ALLOC(map_insert(&roots, *pid, NULL));
	PC_TRY(proc_list_processes(set->roots, &all));
	vec_for_each (pid, &all) {
		struct task_stat stat;
		if (map_find(&roots, *pid) || !task_stat_read(set->roots, *pid, 0, &stat) ||
			stat.start_ns + TICK_NS < set->descendants_since_ns)
			continue;
		struct map_entry *entry = map_insert(&parent_of, *pid, NULL);
		PC_TRY_ALLOC(entry);
		entry->value = stat.parent_pid;
	}
	vec_for_each (pid, &all)
		if (descends(&parent_of, &roots, *pid))
			PC_TRY(add_threads(set->roots, *pid, out));
	return NULL;
}

struct pc_error *targets_list(const struct target_set *set, struct target_threads *out)
{
	out->count = 0;
	vec_for_each (tid, &set->tids) {
		struct proc_status status;
		if (!pc_failed(proc_read_status(set->roots, *tid, &status)))
			PC_TRY_ALLOC(vec_push(out, (struct target_thread){ status.pid, *tid }));
	}
	vec_for_each (pid, &set->pids)
		PC_TRY(add_threads(set->roots, *pid, out));
	return set->descendants_since_ns ? add_descendants(set, out) : NULL;
}

static struct pc_error *watch_one(struct target_watch *watch, uint32_t pid, uint32_t tid)
{
	struct task_stat stat;
	if (!task_stat_read(watch->roots, pid, tid, &stat))
		return NULL;
	struct target_usage usage = { pid, tid, stat.start_ns, stat.user_ns, stat.system_ns,
		stat.user_ns, stat.system_ns };
	PC_TRY_ALLOC(vec_push(&watch->targets, usage));
	return NULL;
}

/* All must end before the capture does, so it is enough to wait for one at a time. */
static void await_first_living(struct target_watch *watch)
{
	pc_close(&watch->exit_fd);
	vec_for_each (target, &watch->targets) {
		if (!target->ended && !target->tid) {
			watch->exit_fd = (int)syscall(SYS_pidfd_open, target->pid, 0);
			return;
		}
	}
}

struct pc_error *target_watch_init(struct target_watch *watch, const struct plan *plan)
{
	*watch = (struct target_watch){ .roots = plan->roots, .exit_fd = -1 };
	vec_for_each (pid, &plan->pids)
		PC_TRY(watch_one(watch, *pid, 0));
	vec_for_each (tid, &plan->tids)
		PC_TRY(watch_one(watch, *tid, *tid));
	await_first_living(watch);
	return NULL;
}

void target_watch_deinit(struct target_watch *watch)
{
	vec_deinit(&watch->targets);
	pc_close(&watch->exit_fd);
}

static void read_usage(const struct sys_roots *roots, struct target_usage *target)
{
	struct task_stat stat;
	target->ended = !task_stat_read(roots, target->pid, target->tid, &stat) ||
		stat.start_ns != target->start_ns;
	if (target->ended)
		return;
	target->user_ns = PC_MAX(target->user_ns, stat.user_ns);
	target->system_ns = PC_MAX(target->system_ns, stat.system_ns);
	/* A process whose first thread has left is a zombie while the others run on. */
	target->ended =
		(stat.state == 'Z' || stat.state == 'X') && (target->tid || stat.thread_count <= 1);
}

bool target_watch_update(struct target_watch *watch)
{
	bool any_lives = false, any_ended = false;
	vec_for_each (target, &watch->targets) {
		if (target->ended)
			continue;
		read_usage(watch->roots, target);
		any_ended |= target->ended;
		any_lives |= !target->ended;
	}
	if (any_ended)
		await_first_living(watch);
	return any_lives;
}

void target_watch_usage(const struct target_watch *watch, uint64_t *user_ns, uint64_t *system_ns)
{
	*user_ns = *system_ns = 0;
	vec_for_each (target, &watch->targets) {
		*user_ns += target->user_ns - target->first_user_ns;
		*system_ns += target->system_ns - target->first_system_ns;
	}
}
