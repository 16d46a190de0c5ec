/* Puts the request's branches, registers and memory fields into attrs. */
#include "capture/engine/hardware_fields.h"

#include "perfdata/branch.h"
#include "sys/event/branch_filter.h"

#define LBR_STACK_FILTER                                                                         \
	(PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_NO_FLAGS | \
		PERF_SAMPLE_BRANCH_NO_CYCLES)

#define BRANCH_ENTRIES_MOST 32 /* Intel keeps 32, and AMD 16 */

#if defined(__x86_64__)
#define HAS_SPLIT_WEIGHTS true
#else
#define HAS_SPLIT_WEIGHTS false
#endif

/* The kernel checks for bits that it does not know before it looks at the event. */
static bool kernel_knows(uint64_t sample_type)
{
	struct perf_event_attr attr = perf_dummy_attr();
	attr.sample_type = sample_type;
	PC_AUTO_CLOSE int fd = perf_open(&attr, PERF_PLACE(0, -1));
	return fd >= 0 || errno != EINVAL;
}

static struct pc_error *choose_filter(
	const struct plan *plan, const struct plan_event *event, uint64_t *ret)
{
	const char *term = event->spec->branch_type;
	*ret = !term && plan_event_is_hardware(event) ? plan->request.sampling.branch_filter : 0;
	if (term && strcmp(term, "no") != 0)
		PC_TRY(pc_error_wrap(branch_filter_parse(term, ret), "%s", event->name));
	*ret = branch_filter_complete(*ret);
	return NULL;
}

static struct pc_error *add_branches(const struct plan *plan, struct plan_event *event)
{
	uint64_t filter;
	PC_TRY(choose_filter(plan, event, &filter));
	if (filter && event->lbr_stack && !branch_entries_are_calls(filter))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("use -g or --call-graph dwarf beside -b and -j"),
			"the branch recorder keeps either the last branches or the callers, not both");
	if (filter && plan->needs.aggregate_ns && !branch_entries_are_calls(filter))
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("leave out -b and -j, or --aggregate"),
			"samples with branch records cannot be added up");
	if (event->lbr_stack && plan_event_is_hardware(event) && !event->attr.exclude_user)
		filter |= LBR_STACK_FILTER;
	event->attr.branch_sample_type = filter;
	event->attr.sample_type |= filter ? PERF_SAMPLE_BRANCH_STACK : 0;
	return NULL;
}

/* If one member of a group is counted into branch entries, the samples of all have the counts. Each
 * attr must say so, or the fields behind the branches would be looked for in the wrong place. */
static void spread_branch_counters(struct plan *plan)
{
	vec_for_each (counted, &plan->events) {
		if (!(counted->attr.branch_sample_type & BRANCH_SAMPLE_COUNTERS))
			continue;
		vec_for_each (event, &plan->events)
			if (event->leader == counted->leader && event->attr.branch_sample_type)
				event->attr.branch_sample_type |= BRANCH_SAMPLE_COUNTERS;
	}
}

/* Only the cores' own events have a branch recorder. Others may run beside them, without. */
static struct pc_error *check_branches(const struct plan *plan, const struct notes *notes)
{
	const struct plan_event *without = NULL;
	bool any = false;
	vec_for_each (event, &plan->events) {
		if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
			any = true;
		else if (event->lbr_stack ||
			(event->spec && !event->spec->branch_type &&
				plan->request.sampling.branch_filter))
			without = without ?: event;
	}
	if (!without)
		return NULL;
	if (any)
		notes_add(notes, NOTE_INFO, "%s has no branch records%s", without->name,
			without->lbr_stack ? ", so its stacks go by frame pointers" : "");
	else if (plan_event_is_hardware(without))
		return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("use -g"),
			"--call-graph lbr finds callers in user space, which %s leaves out",
			without->name);
	else
		return pc_error_new(PC_ERROR_USAGE,
			without->lbr_stack ? "sample cycles, or use --call-graph fp or dwarf" :
					     "sample a hardware event, such as cycles or branches",
			"%s has no branch records: only the cores' hardware events do",
			without->name);
	return NULL;
}

static void add_memory_and_registers(
	const struct capture_sampling *sampling, uint64_t weight, struct perf_event_attr *attr)
{
	attr->sample_type |= weight;
	attr->sample_type |= sampling->physical_address ? PERF_SAMPLE_PHYS_ADDR : 0;
	attr->sample_type |= sampling->data_page_size ? SAMPLE_DATA_PAGE_SIZE : 0;
	attr->sample_type |= sampling->code_page_size ? SAMPLE_CODE_PAGE_SIZE : 0;
	attr->sample_type |= sampling->user_registers ? PERF_SAMPLE_REGS_USER : 0;
	attr->sample_type |= sampling->interrupt_registers ? PERF_SAMPLE_REGS_INTR : 0;
	attr->sample_regs_user |= sampling->user_registers;
	attr->sample_regs_intr |= sampling->interrupt_registers;
}

static struct pc_error *add_cgroups(struct plan *plan, const struct notes *notes)
{
	struct capture_sampling *sampling = &plan->request.sampling;
	if (!sampling->sample_cgroup)
		return NULL;
	if (kernel_knows(SAMPLE_CGROUP)) {
		vec_for_each (event, &plan->events)
			event->attr.sample_type |= SAMPLE_CGROUP;
		return NULL;
	}
	const char *why = "the kernel tells a sample's cgroup only from Linux 5.7 on, and with "
			  "CONFIG_CGROUP_PERF";
	if (!sampling->cgroup_is_optional)
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("leave out what asks for cgroups, and choose processes with -p"),
			"%s", why);
	sampling->sample_cgroup = false;
	notes_add(notes, NOTE_INFO, "cgroups are left out: %s", why);
	return NULL;
}

struct pc_error *hardware_fields_add(struct plan *plan, const struct notes *notes)
{
	const struct capture_sampling *sampling = &plan->request.sampling;
	if ((sampling->data_page_size || sampling->code_page_size) &&
		!kernel_knows(SAMPLE_DATA_PAGE_SIZE | SAMPLE_CODE_PAGE_SIZE))
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("leave out --data-page-size and --code-page-size"),
			"the kernel tells the sizes of pages only from Linux 5.11 on");

	/* From Linux 5.12 on, the latency of the instruction can stand beside that of its access.
	 */
	uint64_t weight = sampling->sample_weight ? PERF_SAMPLE_WEIGHT : 0;
	if (weight && HAS_SPLIT_WEIGHTS && kernel_knows(SAMPLE_WEIGHT_STRUCT))
		weight = SAMPLE_WEIGHT_STRUCT;
	vec_for_each (event, &plan->events) {
		if (event->role != ROLE_ASKED)
			continue;
		add_memory_and_registers(sampling, weight, &event->attr);
		PC_TRY(add_branches(plan, event));
	}
	PC_TRY(add_cgroups(plan, notes));
	spread_branch_counters(plan);
	return check_branches(plan, notes);
}

uint64_t hardware_fields_bytes(const struct perf_event_attr *attr)
{
	const uint64_t of_one_word = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT |
		SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_PHYS_ADDR | SAMPLE_DATA_PAGE_SIZE |
		SAMPLE_CODE_PAGE_SIZE | SAMPLE_CGROUP | PERF_SAMPLE_REGS_USER |
		PERF_SAMPLE_REGS_INTR;
	int words = __builtin_popcountll(attr->sample_type & of_one_word) +
		__builtin_popcountll(attr->sample_regs_user) +
		__builtin_popcountll(attr->sample_regs_intr);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		words += 2 +
			BRANCH_ENTRIES_MOST *
				(attr->branch_sample_type & BRANCH_SAMPLE_COUNTERS ? 4 : 3);
	return (uint64_t)words * sizeof(uint64_t);
}
