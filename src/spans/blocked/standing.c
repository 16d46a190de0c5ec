/* A command is a child of the recorder, which holds live and in perf's recordings alike. */
#include "spans/blocked/standing.h"

#include "base/text.h"
#include "perfdata/origin.h"
#include "profile/input.h"
#include "tasks/tasks.h"

enum { INIT_PID = 1, KTHREADD_PID = 2, MOST_GENERATIONS = 64 };

struct pc_error *standing_rule_init(struct standing_rule *rule, const struct span_source *source,
	bool has_chosen, const struct u32_vec *tids)
{
	*rule = (struct standing_rule){ has_chosen, .tids = tids };
	if (source->is_live) {
		rule->own_pid = (uint32_t)getpid();
		return NULL;
	}
	PC_DEINIT(origin) struct origin origin = { 0 };
	PC_TRY(origin_read(source->input->recording, NULL, &origin));
	if (origin.command_line.count)
		rule->recorder = thread_name_of(text_base_name(origin.command_line.items[0]));
	const struct timeline_start *start =
		origin.timeline->start ? &origin.timeline->start->start : NULL;
	rule->command_pid = start ? start->command_pid : 0;
	if (!start)
		/* Of perf's recordings, only those of the whole machine describe init. */
		rule->has_chosen |= !tasks_has_process(source->input->tasks, INIT_PID);
	else if (!start->follows_by_cpu || !(source->sight & SIGHT_WAKERS))
		rule->has_chosen |= start->mode != TIMELINE_SYSTEM;
	else
		rule->only_command =
			!has_chosen && start->mode == TIMELINE_COMMAND && rule->command_pid;
	return NULL;
}

static bool is_recorder(const struct standing_rule *rule, uint32_t pid, const struct task *process)
{
	return rule->own_pid ? pid == rule->own_pid :
			       process->comm && rule->recorder.text[0] &&
			strcmp(process->comm, rule->recorder.text) == 0;
}

static bool is_of_command(const struct standing_rule *rule, const struct tasks *tasks, uint32_t pid,
	struct task process, uint64_t time_ns)
{
	/* As the command itself, sleep only sets how long to watch. */
	bool is_sleep = !rule->only_command && process.comm && strcmp(process.comm, "sleep") == 0;
	for (int generation = 0; pid && pid != UINT32_MAX && generation < MOST_GENERATIONS;
		generation++) {
		bool is_command = pid == rule->command_pid;
		pid = process.parent_pid;
		if (!is_command && pid != UINT32_MAX) {
			tasks_find(tasks, pid, pid, time_ns, &process);
			is_command = !rule->command_pid && is_recorder(rule, pid, &process);
		}
		if (is_command)
			return generation || !is_sleep;
	}
	return false;
}

static bool is_kthreadd(const struct tasks *tasks, uint32_t pid, uint64_t time_ns)
{
	struct task task = { 0 };
	if (pid == KTHREADD_PID)
		tasks_find(tasks, pid, pid, time_ns, &task);
	return task.comm && strcmp(task.comm, "kthreadd") == 0;
}

void standing_rule_apply(const struct standing_rule *rule, const struct input *input,
	const struct span *span, struct ledger_thread *thread)
{
	const struct span_party *party = &span->thread;
	const struct tasks *tasks = input->tasks;
	bool is_first = party->pid == party->tid;
	struct task process = { .parent_pid = UINT32_MAX };
	if (party->pid && party->pid != STEP_NO_ID)
		tasks_find(tasks, party->pid, party->pid, span->to_ns, &process);
	thread->program = process.comm && !is_first ? thread_name_of(process.comm) : party->name;

	bool is_kernel = is_kthreadd(tasks, party->pid, span->to_ns) ||
		is_kthreadd(tasks, process.parent_pid, span->to_ns);
	if (is_recorder(rule, party->pid, &process))
		thread->standing = STANDING_OWN;
	else if (rule->has_chosen || is_of_command(rule, tasks, party->pid, process, span->to_ns))
		thread->standing = STANDING_CHOSEN;
	else
		thread->standing = is_kernel ? STANDING_KERNEL : STANDING_BYSTANDER;

	bool is_named = u32_vec_has(rule->tids, party->tid);
	thread->is_leader = thread->standing == STANDING_CHOSEN && (is_first || is_named);
}
