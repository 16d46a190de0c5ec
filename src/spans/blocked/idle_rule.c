/* In doubt, a chosen program's waits are shown, and those of the rest of the machine set apart. */
#include "spans/blocked/idle_rule.h"

/** Blocked time is worth a look beside another if it is this part of it. */
enum { NOTABLE_SHARE = 10 };

const char *idleness_word(enum idleness idleness)
{
	static const char *const words[] = { [IDLE_NOT] = NULL,
		[IDLE_OWN] = "profiler",
		[IDLE_KERNEL] = "kernel",
		[IDLE_BYSTANDER] = "bystander",
		[IDLE_PARENT] = "parent",
		[IDLE_POOL] = "pool",
		[IDLE_LOOP] = "loop",
		[IDLE_PERIODIC] = "periodic",
		[IDLE_PARKED] = "parked" };
	return words[idleness];
}

static enum purpose purpose_of(const struct idle_evidence *group)
{
	return reason_facts(group->reason)->purpose;
}

static bool is_most(const struct idle_evidence *group, uint64_t part_ns)
{
	return part_ns && part_ns >= group->total_ns / 2;
}

static bool is_of_leaders(const struct idle_evidence *group)
{
	return is_most(group, group->leaders_ns);
}

/** Whether chosen threads met real delays meanwhile, which are then the better answer. */
static bool is_overshadowed(const struct idle_evidence *group)
{
	uint64_t length_ns = PC_MIN(group->total_ns, group->to_ns - group->from_ns);
	return group->delays_after_ns - group->delays_before_ns > length_ns / NOTABLE_SHARE;
}

/** Whether several threads are in it at once, as a rule. */
static bool is_crowded(const struct idle_evidence *group)
{
	uint64_t length_ns = group->to_ns - group->from_ns;
	return (is_of_leaders(group) ? group->leaders_ns : group->total_ns) >
		length_ns + length_ns / 2;
}

/** Of threads that wait side by side, only the one that ends last is seen to hold another up. So it
 * is enough that one of them did so for half of the time. */
static bool has_held_up(const struct idle_evidence *group)
{
	enum purpose purpose = purpose_of(group);
	bool may_be_work = purpose == PURPOSE_TIME || purpose == PURPOSE_DATA;
	return is_most(group, group->held_up_ns) ||
		(may_be_work && group->held_up_ns > (group->to_ns - group->from_ns) / 2);
}

/** Whether many threads pass through it, whereas those that idle stay from start to end. */
static bool is_passed_through(const struct idle_evidence *group)
{
	uint64_t threads = group->count - group->repeats;
	return is_crowded(group) && group->total_ns / threads < (group->to_ns - group->from_ns) / 4;
}

/** Whether each thread stays in it with hardly a break. */
static bool is_stayed_in(const struct idle_evidence *group)
{
	return group->total_ns / group->count > (group->to_ns - group->from_ns) / 4;
}

static enum idleness judge_leaders(const struct idle_evidence *group)
{
	if (!group->ended)
		return IDLE_PARKED;
	if (!is_overshadowed(group))
		return IDLE_NOT;
	if (purpose_of(group) == PURPOSE_EVENT)
		return IDLE_LOOP;
	return group->count == 1 ? IDLE_PARENT : IDLE_NOT;
}

static enum idleness judge_others(const struct idle_evidence *group)
{
	enum purpose purpose = purpose_of(group);
	if (!group->repeats)
		return IDLE_PARKED;
	if (purpose == PURPOSE_TIME || group->answers <= group->repeats / 2)
		return IDLE_PERIODIC;
	bool may_be_reply = purpose == PURPOSE_DATA || purpose == PURPOSE_UNKNOWN;
	return !may_be_reply && is_overshadowed(group) ? IDLE_LOOP : IDLE_NOT;
}

static enum idleness judge(const struct idle_evidence *group)
{
	enum purpose purpose = purpose_of(group);
	if (group->standing == STANDING_OWN)
		return IDLE_OWN;
	if (group->reason == REASON_KERNEL_IDLE || group->standing == STANDING_KERNEL)
		return IDLE_KERNEL;
	if (purpose == PURPOSE_NOTHING)
		return IDLE_POOL;
	if (purpose == PURPOSE_DELAY || purpose == PURPOSE_CPU)
		return IDLE_NOT;
	if (purpose == PURPOSE_JOIN || (purpose == PURPOSE_CHILD && is_overshadowed(group)))
		return IDLE_PARENT;
	if (has_held_up(group) || is_most(group, group->turns_ns))
		return IDLE_NOT;
	if (purpose == PURPOSE_UNKNOWN && group->repeats && !is_of_leaders(group) &&
		is_crowded(group) && is_stayed_in(group))
		return IDLE_POOL;
	if (purpose == PURPOSE_UNKNOWN)
		return is_of_leaders(group) && group->ended ? IDLE_NOT : judge_others(group);
	if (group->standing == STANDING_BYSTANDER)
		return IDLE_BYSTANDER;
	if (purpose == PURPOSE_TIME && is_passed_through(group))
		return IDLE_NOT;
	if (purpose != PURPOSE_TIME && is_crowded(group))
		return IDLE_POOL;
	return is_of_leaders(group) ? judge_leaders(group) : judge_others(group);
}

static bool show_repeated(struct idle_evidence *groups, size_t count)
{
	bool found = false;
	for (struct idle_evidence *group = groups; group < groups + count; group++)
		if (group->standing == STANDING_CHOSEN && group->verdict && group->repeats) {
			group->verdict = IDLE_NOT;
			found = true;
		}
	return found;
}

static bool is_lone_wait(const struct idle_evidence *group)
{
	enum purpose purpose = purpose_of(group);
	return group->standing == STANDING_CHOSEN && group->verdict == IDLE_PARKED &&
		group->served == group->count && !is_overshadowed(group) &&
		(purpose == PURPOSE_DATA || purpose == PURPOSE_NOTICE);
}

/** A thread that waits once and is then served may as well be a worker that is told to stop. It is
 * shown if no other thread did the like, and if the rows have little but sleeps. */
static void show_lone_waits(struct idle_evidence *groups, size_t count)
{
	size_t alike[REASONS] = { 0 };
	uint64_t shown_ns = 0;
	for (const struct idle_evidence *group = groups; group < groups + count; group++) {
		enum purpose purpose = purpose_of(group);
		alike[group->reason] += is_lone_wait(group);
		if (group->standing == STANDING_CHOSEN && !group->verdict &&
			purpose != PURPOSE_CPU && purpose != PURPOSE_TIME &&
			purpose != PURPOSE_CHILD)
			shown_ns += group->total_ns;
	}
	for (struct idle_evidence *group = groups; group < groups + count; group++)
		if (is_lone_wait(group) && alike[group->reason] == 1 &&
			shown_ns < group->total_ns / NOTABLE_SHARE)
			group->verdict = IDLE_NOT;
}

/** A program whose leader was blocked has waited for something, even if all of it looks idle. */
static void leave_an_answer(struct idle_evidence *groups, size_t count, bool saw_leader)
{
	struct idle_evidence *longest = NULL;
	uint64_t shown_ns = 0;
	for (struct idle_evidence *group = groups; group < groups + count; group++) {
		if (group->standing != STANDING_CHOSEN || purpose_of(group) == PURPOSE_CPU)
			continue;
		if (!group->verdict)
			shown_ns += group->total_ns;
		else if (is_of_leaders(group) && (!longest || group->total_ns > longest->total_ns))
			longest = group;
	}
	if (!saw_leader && !shown_ns)
		show_repeated(groups, count);
	if (longest && shown_ns < longest->total_ns / NOTABLE_SHARE &&
		(longest->ended || !show_repeated(groups, count)))
		longest->verdict = IDLE_NOT;
}

void idle_rule_judge(struct idle_evidence *groups, size_t count, bool saw_leader)
{
	for (size_t at = 0; at < count; at++)
		groups[at].verdict = judge(&groups[at]);
	if (!count)
		return;
	show_lone_waits(groups, count);
	leave_an_answer(groups, count, saw_leader);
}
