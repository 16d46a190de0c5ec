/* Settles how each event opens by trying it. */
#include "capture/count/counter_plan.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "capture/count/group_fit.h"
#include "sys/event/generic.h"
#include "sys/event/probe.h"
#include "sys/limits.h"
#include "sys/topology.h"

struct fitting {
	struct counter_plan *plan;
	struct event_list *events;
	const struct counter_plan_options *options;
	uint32_t leader; /* of the group at hand, once a member has opened */
	bool has_leader;
};

int counter_probe(
	const struct event_spec *spec, struct perf_event_attr *attr, struct perf_place place)
{
	struct perf_event_attr tried = *attr;
	/* Precision is a property of samples, and x86 refuses it for an event that takes none. */
	tried.precise_ip = 0;
	for (;;) {
		int fd = perf_open(&tried, place);
		if (fd >= 0)
			*attr = tried;
		if (fd < 0 && errno == ENOENT) {
			if (generic_use_own_event(spec, &tried))
				continue;
			errno = ENOENT;
		}
		if (fd >= 0 || (errno != EINVAL && errno != EOPNOTSUPP))
			return fd;
		if (!tried.exclude_guest || (spec->given & EVENT_GIVEN_GUEST))
			return -1;
		tried.exclude_guest = 0;
	}
}

static struct perf_place probe_place(const struct fitting *fitting, const struct counter *counter)
{
	const struct event_spec *spec = counter->spec;
	if (!fitting->options->system_wide && spec->kind != EVENT_UNCORE)
		return PERF_PLACE(0, -1);
	/* Arm lists a core type's offline CPUs too. */
	struct cpuset usable = fitting->plan->online;
	if (spec->cpus)
		cpuset_intersect(&usable, spec->cpus);
	struct perf_place place = PERF_PLACE(
		-1, cpuset_next(cpuset_is_empty(&usable) ? &fitting->plan->online : &usable, -1));
	place.cgroup_fd = counter->cgroup_fd;
	return place;
}

/* Gives 0 or an errno. */
static int try_open(struct fitting *fitting, struct counter *counter, struct perf_place place)
{
	if (fitting->has_leader)
		place.group_fd = fitting->plan->items[fitting->leader].probe_fd;
	/* Arm's check that a group fits leaves out an event that is disabled for good. */
	counter->attr.disabled = counter->attr.enable_on_exec = !fitting->has_leader;
	counter->probe_fd = counter_probe(counter->spec, &counter->attr, place);
	if (counter->probe_fd < 0 && fitting->has_leader && counter->spec->weak_group) {
		place.group_fd = -1;
		counter->attr.disabled = counter->attr.enable_on_exec = 1;
		counter->probe_fd = counter_probe(counter->spec, &counter->attr, place);
		fitting->has_leader = counter->probe_fd < 0;
	}
	return counter->probe_fd < 0 ? errno : 0;
}

static void tell_why(const struct fitting *fitting, const struct counter *counter, int os_errno,
	struct perf_place place)
{
	const struct counter_plan_options *options = fitting->options;
	bool grouped = fitting->has_leader && !counter->spec->weak_group;
	bool lacking = os_errno == ENOENT || os_errno == EOPNOTSUPP || os_errno == ENODEV ||
		(os_errno == EINVAL && counter->attr.type == PERF_TYPE_HW_CACHE && !grouped);
	if (lacking && !options->verbose)
		return;
	PC_SCOPED(pc_error)
	struct pc_error *error = perf_open_error(
		options->roots, os_errno, counter->spec->name, &counter->attr, place);
	bool crowded = os_errno == EINVAL && grouped;
	notes_add(options->notes, NOTE_WARNING, "%s%s", error->message,
		crowded ? "; if its group is too large, split it or add :W" : "");
}

static struct pc_error *check_filter(const struct counter *counter)
{
	const struct event_spec *spec = counter->spec;
	if (!spec->filter || ioctl(counter->probe_fd, PERF_EVENT_IOC_SET_FILTER, spec->filter) == 0)
		return NULL;
	return pc_error_advise(
		pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"the kernel refuses the filter '%s' for %s", spec->filter, spec->name),
		"'percore list --details %s' shows its fields", spec->tracepoint ?: spec->name);
}

static struct pc_error *fit(struct fitting *fitting, uint32_t index)
{
	struct counter_plan *plan = fitting->plan;
	struct counter *counter = &plan->items[index];
	const struct event_spec *spec = counter->spec;
	struct perf_place place = probe_place(fitting, counter);
	int failure = try_open(fitting, counter, place);
	if (perf_errno_is_denied(failure) && place.tid == 0 &&
		!(spec->given & EVENT_GIVEN_PRIVILEGE) && spec->kind != EVENT_OTHER_PMU) {
		PC_TRY(event_list_restrict_to_user(fitting->events, index));
		counter->attr.exclude_kernel = counter->attr.exclude_hv = 1;
		plan->kernel_hidden = true;
		failure = try_open(fitting, counter, place);
	}
	if (perf_errno_is_denied(failure) || failure == EMFILE || failure == ENFILE ||
		failure == ENOMEM || failure == ENOSYS || (failure && spec->kind == EVENT_PROBE))
		return probe_explain(spec,
			perf_open_error(plan->roots, failure, spec->name, &counter->attr, place));
	if (failure) {
		tell_why(fitting, counter, failure, place);
		return NULL;
	}
	if (!fitting->has_leader)
		fitting->leader = index;
	fitting->has_leader = counter->supported = true;
	counter->leader = fitting->leader;
	plan->supported_count++;
	plan->has_uncore |= spec->kind == EVENT_UNCORE;
	return check_filter(counter);
}

static struct pc_error *add_counter(struct fitting *fitting, uint32_t index)
{
	const struct event_spec *spec = &fitting->events->items[index];
	struct counter *counter = vec_add(fitting->plan);
	PC_TRY_ALLOC(counter);
	*counter = (struct counter){ spec, event_attr_to_open(spec, spec->attr), false, index, -1,
		-1 };
	counter->attr.sample_period = counter->attr.freq = counter->attr.sample_max_stack = 0;
	counter->attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	if ((spec->given & EVENT_GIVEN_PRECISION) && spec->primary == index)
		notes_add(fitting->options->notes, NOTE_INFO,
			"%s is counted without its precision, which only samples have", spec->name);
	fitting->has_leader &= spec->leader != index;
	if (spec->kind == EVENT_TOOL)
		return NULL;
	if (spec->cgroup && !fitting->options->system_wide)
		return pc_error_new(PC_ERROR_USAGE,
			PC_REMEDY("add -a, and leave out -p, -t and --per-thread"),
			"a cgroup can only be counted system-wide");
	if (spec->kind == EVENT_PROBE && !fitting->options->system_wide) {
		counter->supported = counter->is_sampled = true;
		return NULL;
	}
	if (spec->cgroup)
		PC_TRY(event_cgroup_open(
			fitting->plan->roots->proc, spec->cgroup, &counter->cgroup_fd));
	return fit(fitting, index);
}

/* A part that is missing would otherwise go unseen in the sum of the others. */
static void warn_of_missing_parts(const struct counter_plan *plan, const struct notes *notes)
{
	vec_for_each (counter, plan) {
		if (counter->supported || !counter->spec->cpus)
			continue;
		vec_for_each (other, plan) {
			if (!other->supported || other->spec->primary != counter->spec->primary)
				continue;
			notes_add(notes, NOTE_WARNING,
				"%s is not supported on %s, and is counted without it",
				counter->spec->name, counter->spec->pmu);
			break;
		}
	}
}

/* The first open and the last close of a software event or a tracepoint patch the kernel's code,
 * which is slow, so those probes stay open. Breakpoints stay for now, to find how many fit. */
static void keep_probe(struct counter *counter, rlim_t soft_limit)
{
	enum event_kind kind = counter->spec->kind;
	if (kind != EVENT_SOFTWARE && kind != EVENT_TRACEPOINT && kind != EVENT_BREAKPOINT)
		pc_close(&counter->probe_fd);
	if (counter->probe_fd < 0 || (rlim_t)counter->probe_fd < soft_limit / 2)
		return;
	/* Leave room below the limit, which is about to be put back for the command to inherit. */
	int high = fcntl(counter->probe_fd, F_DUPFD_CLOEXEC, (int)soft_limit);
	pc_close(&counter->probe_fd);
	counter->probe_fd = high;
}

struct pc_error *counter_plan_init(struct counter_plan *plan, struct event_list *events,
	const struct counter_plan_options *options)
{
	*plan = (struct counter_plan){ .roots = options->roots };
	struct fitting fitting = { plan, events, options };
	PC_TRY(topology_read_online(options->roots, &plan->online));
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot read the limit on descriptors");
	limits_raise_descriptors();

	struct pc_error *error = NULL;
	for (uint32_t i = 0, kept = 0; !error && i < events->count; i++) {
		error = add_counter(&fitting, i);
		bool ends_group = i + 1 == events->count || events->items[i + 1].leader == i + 1;
		if (!error && ends_group)
			group_fit_check(plan, kept, i + 1, options->notes);
		while (ends_group && kept < plan->count)
			keep_probe(&plan->items[kept++], limit.rlim_cur);
	}
	vec_for_each (counter, plan)
		if (counter->spec->kind == EVENT_BREAKPOINT)
			pc_close(&counter->probe_fd);
	setrlimit(RLIMIT_NOFILE, &limit);
	if (!error)
		warn_of_missing_parts(plan, options->notes);
	return error;
}

void counter_plan_deinit(struct counter_plan *plan)
{
	vec_for_each (counter, plan) {
		pc_close(&counter->probe_fd);
		pc_close(&counter->cgroup_fd);
	}
	vec_deinit(plan);
}
