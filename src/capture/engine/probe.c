/* Tries each event on this kernel, as this user, and falls back until it opens. */
#include "capture/engine/planning.h"
#include "sys/event/event.h"
#include "sys/perf_open.h"
#include "sys/topology.h"

struct probe {
	struct plan *plan;
	const struct notes *notes;
	bool clock_stands_in;
};

/* Where the event will be opened, or as near as can be without touching the target. False if none
 * of its CPUs is online. */
static bool probe_place(
	const struct plan *plan, const struct plan_event *event, struct perf_place *ret)
{
	struct cpuset cpus = plan->topology->online;
	if (event->cpus)
		cpuset_intersect(&cpus, event->cpus);
	*ret = PERF_PLACE(plan->cpu_wide ? -1 : 0, cpuset_next(&cpus, -1));
	return ret->cpu >= 0;
}

static int try_open(const struct perf_event_attr *attr, struct perf_place place)
{
	struct perf_event_attr idle = *attr;
	idle.disabled = place.group_fd < 0;
	return perf_open(&idle, place);
}

/* Drops the newest feature that the attr still has and that this kernel is too old for. */
static bool drop_unknown_feature(struct perf_event_attr *attr)
{
	struct perf_event_attr lost = perf_dummy_attr(), build_id = lost, ksymbol = lost;
	lost.read_format = attr->read_format & READ_FORMAT_LOST; /* Linux 6.0 */
	build_id.build_id = attr->build_id;			 /* 5.12 */
	ksymbol.ksymbol = attr->ksymbol;			 /* 5.1 */
	const struct perf_event_attr *trials[] = { &lost, &build_id, &ksymbol };

	for (size_t i = 0; i < PC_COUNT(trials); i++) {
		const struct perf_event_attr *trial = trials[i];
		if (!trial->read_format && !trial->build_id && !trial->ksymbol)
			continue;
		PC_AUTO_CLOSE int fd = try_open(trial, PERF_PLACE(0, -1));
		if (fd >= 0 || errno != EINVAL)
			continue;
		attr->read_format &= ~trial->read_format;
		attr->build_id &= !trial->build_id;
		attr->ksymbol &= !trial->ksymbol;
		return true;
	}
	return false;
}

static bool hide_kernel(struct plan_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	if (attr->exclude_kernel || (event->spec && (event->spec->given & EVENT_GIVEN_PRIVILEGE)))
		return false;
	attr->exclude_kernel = attr->exclude_hv = attr->exclude_callchain_kernel = 1;
	return true;
}

static bool has_same_clock(const struct plan *plan, const struct perf_event_attr *attr)
{
	vec_for_each (other, &plan->events)
		if (other->attr.type == PERF_TYPE_SOFTWARE &&
			other->attr.config == PERF_COUNT_SW_CPU_CLOCK &&
			other->attr.exclude_user == attr->exclude_user)
			return true;
	return false;
}

/* Two events never become the same clock, which would count the time twice. */
static bool use_clock(const struct plan *plan, struct plan_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	if (has_same_clock(plan, attr) || attr->type != PERF_TYPE_HARDWARE ||
		attr->config != PERF_COUNT_HW_CPU_CYCLES ||
		(attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
		return false;
	attr->type = PERF_TYPE_SOFTWARE;
	attr->config = PERF_COUNT_SW_CPU_CLOCK;
	attr->precise_ip = 0;
	return true;
}

/* Changes the event in the way that this refusal suggests. False if no way is left. */
static bool relax_attr(struct probe *probe, size_t index, int os_errno)
{
	struct plan_event *event = &probe->plan->events.items[index];
	struct perf_event_attr *attr = &event->attr;
	if (perf_errno_is_denied(os_errno)) {
		bool hidden = hide_kernel(event);
		probe->plan->kernel_hidden |= hidden;
		return hidden;
	}
	if (os_errno == EINVAL && drop_unknown_feature(attr))
		return true;
	if (os_errno != EINVAL && !perf_errno_is_unsupported(os_errno))
		return false;
	if (attr->precise_ip && event->spec && event->spec->step_precise) {
		attr->precise_ip--;
		return true;
	}
	if (attr->exclude_guest && !attr->exclude_host && !attr->precise_ip) {
		attr->exclude_guest = 0;
		return true;
	}
	if (os_errno == EINVAL || !use_clock(probe->plan, event))
		return false;
	probe->clock_stands_in = true;
	return true;
}

static struct pc_error *rename_event(
	struct plan *plan, struct plan_event *event, bool is_clock_now, bool is_user_now)
{
	const char *modifiers = strchr(event->name, ':');
	if (event->role != ROLE_ASKED || (event->spec->given & EVENT_GIVEN_NAME))
		return NULL;
	if (is_clock_now)
		event->name = arena_printf(&plan->arena, "cpu-clock%s", modifiers ?: "");
	PC_TRY_ALLOC(event->name);
	if (!is_user_now)
		return NULL;
	bool open_ended = strchr(event->name, '/') ||
		(modifiers && event->spec->kind != EVENT_TRACEPOINT &&
			event->spec->kind != EVENT_BREAKPOINT);
	event->name = arena_printf(&plan->arena, open_ended ? "%su" : "%s:u", event->name);
	PC_TRY_ALLOC(event->name);
	return NULL;
}

static struct pc_error *refusal(
	const struct plan *plan, const struct plan_event *event, struct perf_place place)
{
	int os_errno = errno;
	struct pc_error *error =
		perf_open_error(plan->roots, os_errno, event->name, &event->attr, place);
	if (os_errno == EINVAL && event->attr.inherit &&
		(event->attr.sample_type & PERF_SAMPLE_READ))
		return pc_error_advise(error, "before Linux 6.12, :S needs -a or --no-inherit");
	return error;
}

static struct pc_error *probe_alone(struct probe *probe, size_t index)
{
	struct plan *plan = probe->plan;
	struct plan_event *event = &plan->events.items[index];
	const struct perf_event_attr asked = event->attr;
	struct perf_place place;
	if (!probe_place(plan, event, &place))
		return NULL;
	/* Closing a tracepoint takes tens of milliseconds, so of a wildcard's many only one is
	 * tried. */
	const struct plan_event *before = index ? event - 1 : NULL;
	if (before && asked.type == PERF_TYPE_TRACEPOINT && before->attr.type == asked.type &&
		!plan->kernel_hidden && (before->attr.read_format & READ_FORMAT_LOST))
		return NULL;

	for (;;) {
		PC_AUTO_CLOSE int fd = try_open(&event->attr, place);
		int os_errno = errno;
		if (fd >= 0)
			break;
		if (!relax_attr(probe, index, os_errno)) {
			errno = os_errno;
			return refusal(plan, event, place);
		}
	}
	return rename_event(plan, event, event->attr.type != asked.type,
		event->attr.exclude_kernel != asked.exclude_kernel);
}

/* A weak group that does not fit the counters falls apart. Any other fails when it is opened. */
static struct pc_error *probe_weak_group(struct probe *probe, size_t leader)
{
	struct plan *plan = probe->plan;
	struct plan_event *events = plan->events.items;
	PC_DEINIT(vec) VEC(int) fds = { 0 };
	struct perf_place place;
	if (!probe_place(plan, &events[leader], &place))
		return NULL;
	PC_TRY_ALLOC(vec_reserve(&fds, plan->events.count));

	bool fits = true;
	size_t end = leader;
	for (; end < plan->events.count && events[end].leader == leader; end++) {
		fds.items[fds.count++] = try_open(&events[end].attr, place);
		fits &= fds.items[fds.count - 1] >= 0;
		place.group_fd = fds.items[0];
	}
	vec_for_each (fd, &fds)
		pc_close(fd);
	if (fits)
		return NULL;
	for (size_t i = leader; i < end; i++)
		events[i].leader = i;
	notes_add(probe->notes, NOTE_INFO, "the group of %s does not fit, so its events run apart",
		events[leader].name);
	return NULL;
}

struct pc_error *plan_probe_events(struct plan *plan, const struct notes *notes)
{
	struct probe probe = { .plan = plan, .notes = notes };
	for (size_t i = 0; i < plan->events.count; i++)
		PC_TRY(probe_alone(&probe, i));
	for (size_t i = 0; i < plan->events.count; i++) {
		const struct plan_event *event = &plan->events.items[i];
		if (event->leader == i && event->spec && event->spec->weak_group &&
			!event->spec->sample_read)
			PC_TRY(probe_weak_group(&probe, i));
	}

	if (probe.clock_stands_in)
		notes_add(notes, NOTE_INFO, "this machine cannot sample cycles: using cpu-clock");
	if (plan->kernel_hidden)
		notes_add(notes, NOTE_INFO,
			"sampling user space only%s: the kernel needs root or "
			"kernel.perf_event_paranoid=1 (it is %d)",
			plan->request.sampling.off_cpu ? ", and waits without their stacks" : "",
			plan->limits.paranoid);
	return NULL;
}
