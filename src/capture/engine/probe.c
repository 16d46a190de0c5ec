/* Settles the events of a plan by trying them, a group at a time, and says what was given up.
 *
 * A member is tried in its group, since some open only behind a certain leader, and since the
 * kernel checks only there that they fit together. An event that is refused stays in the plan until
 * all have been tried: if it is one core type's part, and another type has it, the rest goes on.
 */
#include "sys/event/probe.h"
#include "capture/engine/counter_trial.h"
#include "capture/engine/fallbacks.h"
#include "capture/engine/hardware_fields.h"
#include "capture/engine/planning.h"
#include "capture/engine/precision.h"
#include "capture/track/sideband_choice.h"
#include "sys/topology.h"

struct probed {
	struct plan_event asked;  /* as it was before any fallback */
	struct pc_error *refusal; /* NULL if it opened */
	int fd;			  /* while its group is tried */
};

struct probe {
	struct plan *plan;
	const struct notes *notes;
	VEC(struct probed) results; /* by event */
};

/** The events from first up to end. */
struct group {
	size_t first, end;
};

static void probe_deinit(struct probe *probe)
{
	vec_for_each (result, &probe->results)
		pc_error_destroy(result->refusal);
	vec_deinit(&probe->results);
}

static struct group group_at(const struct plan *plan, size_t first)
{
	size_t end = first + 1;
	while (end < plan->events.count && plan->events.items[end].leader == first)
		end++;
	return (struct group){ first, end };
}

/* Where the event will be opened, or as near as can be without touching the target. A core type
 * with no CPU online still takes the events of a task. False if there is no such place. */
static bool probe_place(
	const struct plan *plan, const struct plan_event *event, struct perf_place *ret)
{
	struct cpuset cpus = plan->topology->online;
	if (event->cpus)
		cpuset_intersect(&cpus, event->cpus);
	int cpu = cpuset_next(&cpus, -1);
	*ret = PERF_PLACE(plan->cpu_wide && cpu >= 0 ? -1 : 0, cpu);
	return cpu >= 0 || event->spec->kind != EVENT_UNCORE;
}

/* Closing a tracepoint or a probe takes tens of milliseconds, so of many only one is tried. */
static bool needs_no_try(const struct probe *probe, size_t index)
{
	const struct plan_event *event = &probe->plan->events.items[index];
	return index && (event->attr.type == PERF_TYPE_TRACEPOINT || plan_event_is_probe(event)) &&
		event[-1].attr.type == event->attr.type && !probe->plan->kernel_hidden &&
		(event[-1].attr.read_format & READ_FORMAT_LOST);
}

static struct pc_error *refusal(
	const struct probe *probe, size_t index, int os_errno, struct perf_place place)
{
	const struct plan *plan = probe->plan;
	struct plan_event event = plan->events.items[index];
	event.attr = plan_event_attr(&event);
	PC_TRY(hardware_fields_refusal(plan, &event, place, os_errno));
	if (os_errno == EOPNOTSUPP && precision_least(&event))
		return pc_error_os(os_errno,
			PC_REMEDY(
				"most virtual machines hide precise sampling: run it on the host"),
			"%s has samples only if they are precise, which they cannot be here",
			event.name);
	/* Such a PMU may be unable to leave the kernel out, so the denial was the real obstacle. */
	const struct perf_event_attr *asked = &probe->results.items[index].asked.attr;
	if (os_errno == EINVAL && event.attr.exclude_kernel && !asked->exclude_kernel &&
		event.spec && event.spec->kind == EVENT_OTHER_PMU)
		return perf_open_error(plan->roots, EACCES, event.name, asked, place);
	return probe_explain(
		event.spec, perf_open_error(plan->roots, os_errno, event.name, &event.attr, place));
}

/* Opens it behind the leader in place, if there is one. False if it opens only without. */
static bool try_member(struct probe *probe, size_t index, struct perf_place place)
{
	struct plan *plan = probe->plan;
	struct plan_event *event = &plan->events.items[index];
	struct probed *result = &probe->results.items[index];
	const struct plan_event before = *event;
	/* IBS may refuse a cgroup as it does a task. A cgroup that is missing is told of later. */
	PC_AUTO_CLOSE int cgroup_fd = -1;
	if (event->attr.precise_ip && event->spec->cgroup && place.tid < 0)
		pc_error_destroy(
			event_cgroup_open(plan->roots->proc, event->spec->cgroup, &cgroup_fd));
	place.cgroup_fd = cgroup_fd;
	result->fd = fallbacks_open(plan, event, place);
	int os_errno = errno;
	plan->kernel_hidden |= event->attr.exclude_kernel && !before.attr.exclude_kernel;
	if (result->fd >= 0)
		return true;
	if (place.group_fd >= 0) {
		*event = before;
		PC_AUTO_CLOSE int alone =
			fallbacks_open(plan, event, PERF_PLACE(place.tid, place.cpu));
		if (alone >= 0)
			return false;
	}
	result->refusal = refusal(probe, index, os_errno, place);
	return true;
}

/* Tries the members afresh, with at most this precision. Gives the first that does not fit in with
 * those before it, or the end. */
static size_t try_group(struct probe *probe, struct group group, unsigned most_precise)
{
	struct plan_event *events = probe->plan->events.items;
	struct probed *results = probe->results.items;
	for (size_t i = group.first; i < group.end; i++) {
		pc_error_destroy(PC_MOVE(results[i].refusal));
		events[i] = results[i].asked;
		unsigned most = PC_MAX(most_precise, precision_least(&events[i]));
		events[i].attr.precise_ip = PC_MIN((unsigned)events[i].attr.precise_ip, most);
	}
	struct perf_place place;
	if (!probe_place(probe->plan, &events[group.first], &place))
		return group.end;
	size_t at = group.first;
	for (; at < group.end && (needs_no_try(probe, at) || try_member(probe, at, place)); at++)
		if (place.group_fd < 0)
			place.group_fd = results[at].fd;
	for (size_t i = group.end; i-- > group.first;)
		pc_close(&results[i].fd);
	return at;
}

static unsigned highest_precision(const struct plan *plan, struct group group)
{
	unsigned highest = 0;
	for (size_t i = group.first; i < group.end; i++)
		highest = PC_MAX(highest, (unsigned)plan->events.items[i].attr.precise_ip);
	return highest;
}

static bool is_weak(const struct plan *plan, struct group group)
{
	const struct event_spec *spec = plan->events.items[group.first].spec;
	return group.end - group.first > 1 && spec->weak_group && !spec->sample_read;
}

static void split_group(struct probe *probe, struct group group, const char *why)
{
	for (size_t i = group.first; i < group.end; i++) {
		probe->results.items[i].asked.leader = i;
		try_group(probe, (struct group){ i, i + 1 }, EVENT_MOST_PRECISE);
	}
	notes_add(probe->notes, NOTE_INFO, "the group of %s %s, so its events run apart",
		probe->plan->events.items[group.first].name, why);
}

/* A precise event may need a certain counter, or another PMU, so a less precise one may fit. */
static struct pc_error *fit_group(struct probe *probe, struct group group)
{
	const struct plan *plan = probe->plan;
	size_t misfit = try_group(probe, group, EVENT_MOST_PRECISE);
	if (misfit < group.end && is_weak(plan, group)) {
		split_group(probe, group, "does not fit");
		return NULL;
	}
	for (unsigned level = highest_precision(plan, group); misfit < group.end && level; level--)
		misfit = try_group(probe, group, level - 1);
	if (misfit == group.end)
		return NULL;
	return pc_error_new(PC_ERROR_UNSUPPORTED,
		PC_REMEDY("a group must fit the counters of one PMU: split it, or add :W to let it "
			  "fall apart, which :S does not allow"),
		"cannot open %s in the group of %s, though it opens alone",
		plan->events.items[misfit].name, plan->events.items[group.first].name);
}

static bool was_refused(const struct probe *probe, struct group group)
{
	for (size_t i = group.first; i < group.end; i++)
		if (probe->results.items[i].refusal)
			return true;
	return false;
}

/* The members that opened are moved together for this, as they will be in the end. */
static bool gets_counters(const struct probe *probe, struct group group, enum trial_patience wait)
{
	PC_DEINIT(vec) VEC(struct plan_event) members = { 0 };
	bool has_hardware = false;
	for (size_t i = group.first; i < group.end; i++) {
		const struct plan_event *event = &probe->plan->events.items[i];
		if (probe->results.items[i].refusal || !vec_push(&members, *event))
			continue;
		has_hardware |= plan_event_takes_a_counter(event);
	}
	return !has_hardware ||
		counter_trial_passes(probe->plan, members.items, members.count, wait);
}

/* The one counter that has the highest level may be taken while others are free. An event that only
 * asked for the best there is then moves to one of those. */
static bool moves_to_free_counter(struct probe *probe, struct group group)
{
	struct plan_event *event = &probe->plan->events.items[group.first];
	const struct plan_event best = *event;
	if (group.end - group.first > 1 || (event->spec->given & EVENT_GIVEN_PRECISION))
		return false;
	while (event->attr.precise_ip > precision_least(event)) {
		try_group(probe, group, event->attr.precise_ip - 1);
		if (was_refused(probe, group))
			break;
		if (!gets_counters(probe, group, TRIAL_AT_ONCE))
			continue;
		notes_add(probe->notes, NOTE_INFO,
			"sampling %s less precisely: another program has the counter for more",
			event->name);
		return true;
	}
	pc_error_destroy(PC_MOVE(probe->results.items[group.first].refusal));
	*event = best;
	return false;
}

static void check_that_it_runs(struct probe *probe, struct group group)
{
	const struct plan *plan = probe->plan;
	if (gets_counters(probe, group, TRIAL_AT_ONCE) || moves_to_free_counter(probe, group) ||
		gets_counters(probe, group, TRIAL_IN_TURNS))
		return;
	if (is_weak(plan, group)) {
		split_group(probe, group, "does not get its counters");
		return;
	}
	const struct plan_event *leader = &plan->events.items[group.first];
	bool several = group.end - group.first > 1;
	probe->plan->lacks_counters = true;
	notes_add(probe->notes, NOTE_WARNING,
		"%s%s opens%s%s but does not run, so expect no samples: %s",
		several ? "the group of " : "", leader->name, leader->cpus ? " on " : "",
		leader->cpus ? leader->spec->pmu : "",
		leader->attr.exclusive ?
			"with :e it must be alone on the PMU, and the NMI watchdog or another "
			"program is there; leave out :e" :
			perf_never_ran_advice(plan->roots, several));
}

static bool is_part_of_same(const struct plan_event *part, const struct plan_event *other)
{
	return other->spec && other->spec->primary == part->spec->primary;
}

static bool has_part_that_opened(const struct probe *probe, const struct plan_event *part)
{
	for (size_t i = 0; i < probe->results.count; i++)
		if (!probe->results.items[i].refusal &&
			is_part_of_same(part, &probe->plan->events.items[i]))
			return true;
	return false;
}

/* x86 answers EINVAL for some generic events that it lacks. */
static bool is_missing_part(const struct probe *probe, size_t index)
{
	const struct plan_event *event = &probe->plan->events.items[index];
	const struct pc_error *refusal = probe->results.items[index].refusal;
	return refusal && event->cpus && plan_event_is_hardware(event) &&
		(refusal->os_errno == EINVAL || perf_errno_is_unsupported(refusal->os_errno));
}

/* If no core type can sample cycles, one clock stands in for all of them. */
static bool use_one_clock(struct probe *probe, size_t index)
{
	struct plan *plan = probe->plan;
	struct probed *result = &probe->results.items[index];
	const struct plan_event *event = &plan->events.items[index];
	if (event->leader != index || group_at(plan, index).end > index + 1 ||
		!fallbacks_has_clock_for(plan, event))
		return false;
	result->asked.cpus = NULL;
	result->asked.attr.type = PERF_TYPE_SOFTWARE;
	result->asked.attr.config = PERF_COUNT_SW_CPU_CLOCK;
	try_group(probe, group_at(plan, index), 0);
	return !result->refusal;
}

static bool runs_anywhere(const struct probe *probe, const struct plan_event *part)
{
	vec_for_each (other, &probe->plan->events)
		if (is_part_of_same(part, other) && !other->cpus)
			return true;
	return false;
}

/* Whether -C leaves out all the CPUs of its core type. */
static bool is_unwatched(const struct plan *plan, const struct plan_event *part)
{
	struct cpuset watched = *part->cpus;
	cpuset_intersect(&watched, &plan->cpus);
	return cpuset_is_empty(&watched) && !cpuset_is_empty(part->cpus);
}

/* Gives the first refusal that the capture cannot do without. */
static struct pc_error *judge_refusals(struct probe *probe)
{
	for (size_t i = 0; i < probe->results.count; i++) {
		const struct plan_event *event = &probe->plan->events.items[i];
		struct probed *result = &probe->results.items[i];
		if (!result->refusal)
			continue;
		/* In a group with :S, the others have no samples without this one. */
		bool needed =
			event->attr.sample_period && (event->attr.read_format & PERF_FORMAT_GROUP);
		if (needed || !is_missing_part(probe, i) ||
			!(has_part_that_opened(probe, event) || use_one_clock(probe, i)))
			return PC_MOVE(result->refusal);
		if (runs_anywhere(probe, event) || is_unwatched(probe->plan, event))
			continue;
		PC_DEINIT(buf) struct buf cpus = { 0 };
		cpuset_format(event->cpus, &cpus);
		notes_add(probe->notes, NOTE_WARNING,
			"%s is not supported on %s, so what runs there (CPUs %s) is left out of it",
			event->name, event->spec->pmu, cpus.size ? buf_string(&cpus) : "offline");
	}
	return NULL;
}

static void remove_refused(struct probe *probe)
{
	struct plan *plan = probe->plan;
	struct plan_event *events = plan->events.items;
	size_t kept = 0, old_leader = SIZE_MAX, new_leader = 0;
	bool loses_switches = false;
	for (size_t i = 0; i < plan->events.count; i++) {
		if (probe->results.items[i].refusal) {
			loses_switches |= events[i].attr.context_switch;
			continue;
		}
		if (events[i].leader != old_leader) {
			old_leader = events[i].leader;
			new_leader = kept;
		}
		events[kept] = events[i];
		events[kept++].leader = new_leader;
	}
	plan->events.count = kept;
	if (loses_switches)
		plan_carry_switches(plan);
}

/* This comes before any event is tried, since even a trial could do the harm. */
static void spare_other_tools(struct plan *plan)
{
	if (sideband_choice_asks_kernel(plan->roots, plan->cpu_wide))
		return;
	vec_for_each (event, &plan->events)
		event->attr.build_id = event->attr.ksymbol = 0;
}

struct pc_error *plan_probe_events(struct plan *plan, const struct notes *notes)
{
	PC_DEINIT(probe) struct probe probe = { .plan = plan, .notes = notes };
	spare_other_tools(plan);
	fallbacks_settle_inheritance(plan, notes);
	precision_choose(plan);
	vec_for_each (event, &plan->events)
		PC_TRY_ALLOC(vec_push(&probe.results, ((struct probed){ *event, NULL, -1 })));

	for (struct group group = { 0 }; group.end < plan->events.count;) {
		group = group_at(plan, group.end);
		PC_TRY(fit_group(&probe, group));
		for (size_t i = group.first; i < group.end; i++)
			if (probe.results.items[i].refusal && !is_missing_part(&probe, i))
				return PC_MOVE(probe.results.items[i].refusal);
	}
	for (struct group group = { 0 }; group.end < plan->events.count;) {
		group = group_at(plan, group.end);
		check_that_it_runs(&probe, group);
	}
	PC_TRY(judge_refusals(&probe));
	remove_refused(&probe);
	if (!plan->lacks_counters)
		plan->lacks_counters = counter_trial_tell_of_turns(plan, notes);
	return fallbacks_tell(plan, notes);
}
