/* Opens an event, disabled, and closes it again. */
#include "capture/count/access.h"

#include "capture/count/counter_plan.h"

enum event_access event_access_probe(const struct event_spec *spec)
{
	if (spec->kind == EVENT_TOOL)
		return ACCESS_FULL;
	struct perf_event_attr attr = spec->attr;
	attr.disabled = 1;
	bool uncore = spec->kind == EVENT_UNCORE;
	struct perf_place place =
		uncore ? PERF_PLACE(-1, cpuset_next(spec->cpus, -1)) : PERF_PLACE(0, -1);
	PC_AUTO_CLOSE int fd = counter_probe(spec, &attr, place);
	if (fd >= 0)
		return ACCESS_FULL;
	if (!perf_errno_is_denied(errno))
		return ACCESS_UNSUPPORTED;
	if (uncore || spec->kind == EVENT_OTHER_PMU)
		return ACCESS_DENIED;

	attr.exclude_kernel = attr.exclude_hv = 1;
	fd = counter_probe(spec, &attr, place);
	if (fd >= 0)
		return ACCESS_USER_SPACE;
	return perf_errno_is_denied(errno) ? ACCESS_DENIED : ACCESS_UNSUPPORTED;
}
