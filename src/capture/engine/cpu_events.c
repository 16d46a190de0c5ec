/* Opens, connects, enables and closes one CPU's events. */
#include "capture/engine/cpu_events.h"

#include <sys/ioctl.h>

#include "capture/engine/planning.h"
#include "sys/event/probe.h"
#include "sys/perf_open.h"
#include "sys/topology.h"

/* A read gives a value, an id and the losses; a group's gives a count, then those for each.
 * Times come between the value and the id. */
#define READ_WORDS 3
#define TIME_WORDS 2
#define GROUP_READ_LIMIT 256

struct pc_error *cpu_events_init(struct cpu_events *events, const struct plan *plan, int cpu)
{
	*events = (struct cpu_events){
		.plan = plan, .cpu = cpu, .samples.fd = -1, .sideband.fd = -1
	};
	events->closed_lost = calloc(plan->events.count + 1, sizeof(uint64_t));
	events->times = calloc(plan->events.count + 1, sizeof(*events->times));
	PC_TRY_ALLOC(events->closed_lost && events->times);
	return NULL;
}

static void close_all(struct cpu_events *events)
{
	vec_for_each (opened, &events->opened)
		close(opened->fd);
	events->opened.count = 0;
	for (size_t i = 0; events->times && i < events->plan->events.count; i++)
		cgroup_clock_deinit(&events->times[i].cgroup);
}

void cpu_events_deinit(struct cpu_events *events)
{
	close_all(events);
	vec_deinit(&events->opened);
	cpu_events_unmap(events);
	free(events->closed_lost);
	events->closed_lost = NULL;
	free(PC_MOVE(events->times));
}

static void unmap_ring(struct event_ring *ring)
{
	ring_deinit(&ring->ring);
	pc_close(&ring->fd);
}

void cpu_events_unmap(struct cpu_events *events)
{
	unmap_ring(&events->samples);
	unmap_ring(&events->sideband);
}

static struct pc_error *map_ring(struct cpu_events *events, struct event_ring *ring, uint64_t bytes,
	uint64_t wake_bytes, bool overwrite)
{
	struct perf_event_attr attr = perf_dummy_attr();
	attr.disabled = 1;
	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)wake_bytes;
	attr.write_backward = overwrite;
	struct perf_place place = PERF_PLACE(events->plan->cpu_wide ? -1 : getpid(), events->cpu);
	ring->fd = perf_open(&attr, place);
	if (ring->fd < 0)
		return perf_open_error(events->plan->roots, errno, "a ring", &attr, place);

	struct pc_error *error = ring_init(&ring->ring, ring->fd, bytes, overwrite);
	if (!error || error->os_errno != EPERM)
		return pc_error_wrap(error, "CPU %d", events->cpu);
	pc_error_destroy(error);
	return plan_lock_error(events->plan, events->plan->ring_bytes);
}

struct pc_error *cpu_events_map(
	struct cpu_events *events, uint64_t ring_bytes, uint64_t sideband_bytes)
{
	cpu_events_unmap(events);
	if (sideband_bytes)
		PC_TRY(map_ring(
			events, &events->sideband, sideband_bytes, sideband_bytes / 4, false));
	if (!ring_bytes || !cpuset_has(&events->plan->cpus, events->cpu))
		return NULL;
	return map_ring(events, &events->samples, ring_bytes, ring_bytes / RING_WAKE_FRACTION,
		events->plan->request.sampling.overwrite);
}

static const struct plan_event *event_of(
	const struct cpu_events *events, const struct opened_event *opened)
{
	return &events->plan->events.items[opened->event];
}

static bool belongs_here(const struct cpu_events *events, const struct plan_event *event)
{
	if (event->role != ROLE_SIDEBAND && !cpuset_has(&events->plan->cpus, events->cpu))
		return false;
	if (!event->cpus || cpuset_has(event->cpus, events->cpu))
		return true;
	/* A PMU lists only its online CPUs, so one that came later is not in the plan's copy. */
	struct cpuset now;
	return event->spec->cpus_path && !pc_failed(event_current_cpus(event->spec, &now)) &&
		cpuset_has(&now, events->cpu);
}

/* The kernel lowers its highest rate when samples take too long, and then refuses the plan's. */
static bool lower_rate(const struct plan *plan, struct perf_event_attr *attr)
{
	struct limits now;
	limits_read(plan->roots, &now);
	if (!attr->freq || attr->sample_freq <= now.max_rate_hz)
		return false;
	attr->sample_freq = now.max_rate_hz;
	return true;
}

static bool is_online(const struct plan *plan, int cpu)
{
	struct cpuset online;
	return pc_failed(topology_read_online(plan->roots, &online)) || cpuset_has(&online, cpu);
}

/* A PMU answers ENOENT for a CPU that it does not know: on a hybrid x86 any that is offline, and on
 * Arm with ACPI one that was never online. That becomes ENODEV here, as for other offline CPUs, so
 * ENOENT is left for a CPU that is online and has no PMU. */
static int open_on_cpu(const struct plan *plan, const struct plan_event *event,
	struct perf_event_attr *attr, struct perf_place place)
{
	int fd = perf_open(attr, place), os_errno = errno;
	if (fd >= 0)
		return fd;
	bool unknown_cpu = os_errno == ENOENT && plan_event_is_hardware(event);
	if (unknown_cpu ? is_online(plan, place.cpu) : os_errno == EINVAL && lower_rate(plan, attr))
		return perf_open(attr, place);
	errno = unknown_cpu ? ENODEV : os_errno;
	return -1;
}

static struct pc_error *open_one(
	struct cpu_events *events, size_t index, struct perf_place place, enum open_mode start)
{
	const struct plan *plan = events->plan;
	const struct plan_event *event = &plan->events.items[index];
	const struct event_spec *spec = event->spec;
	struct perf_event_attr attr = plan_event_attr(event);
	if (event->role == ROLE_SIDEBAND)
		start = plan->scope == SCOPE_COMMAND && start != OPEN_ENABLED && place.tid >= 0 ?
			OPEN_FOR_EXEC :
			OPEN_ENABLED;
	attr.disabled = event->leader == index && start != OPEN_ENABLED;
	attr.enable_on_exec = attr.disabled && start == OPEN_FOR_EXEC;

	PC_AUTO_CLOSE int cgroup_fd = -1;
	if (spec && spec->cgroup)
		PC_TRY(event_cgroup_open(plan->roots->proc, spec->cgroup, &cgroup_fd));
	if (plan_event_has_cgroup_clock(event))
		cgroup_clock_open(
			&events->times[index].cgroup, cgroup_fd, place.cpu, start == OPEN_ENABLED);
	place.cgroup_fd = cgroup_fd;
	PC_AUTO_CLOSE int fd = open_on_cpu(plan, event, &attr, place);
	if (fd < 0 && errno == ENOENT && plan_event_is_hardware(event)) {
		events->lacks_pmu = true;
		return NULL;
	}
	if (fd < 0)
		return probe_explain(
			spec, perf_open_error(plan->roots, errno, event->name, &attr, place));
	if (spec && spec->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, spec->filter) < 0)
		return pc_error_os(errno, PC_REMEDY("the event's format file lists its fields"),
			"cannot filter %s by '%s'", event->name, spec->filter);

	struct opened_event opened = { .fd = fd, .tid = place.tid, .event = (uint32_t)index };
	if (ioctl(fd, PERF_EVENT_IOC_ID, &opened.id) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot get the id of %s", event->name);
	PC_TRY_ALLOC(vec_push(&events->opened, opened));
	pc_move_fd(&fd);
	return NULL;
}

struct pc_error *cpu_events_open(struct cpu_events *events, int tid, enum open_mode start)
{
	const struct plan *plan = events->plan;
	int leader_fd = -1;
	for (size_t i = 0; i < plan->events.count; i++) {
		const struct plan_event *event = &plan->events.items[i];
		if (event->leader == i)
			leader_fd = -1;
		if (!belongs_here(events, event))
			continue;
		struct perf_place place = PERF_PLACE(tid, events->cpu);
		place.group_fd = leader_fd;
		size_t before = events->opened.count;
		if (event->leader == i || leader_fd >= 0)
			PC_TRY(open_one(events, i, place, start));
		if (event->leader == i && events->opened.count > before)
			leader_fd = events->opened.items[events->opened.count - 1].fd;
	}
	return NULL;
}

void cpu_events_close_thread(struct cpu_events *events, int tid)
{
	/* A thread's events lie together, and those that are taken back are mostly the last. */
	struct opened_event *items = events->opened.items;
	size_t end = events->opened.count;
	while (end && items[end - 1].tid != tid)
		end--;
	size_t start = end;
	while (start && items[start - 1].tid == tid)
		close(items[--start].fd);
	if (start == end)
		return;
	memmove(items + start, items + end, (events->opened.count - end) * sizeof(*items));
	events->opened.count -= end - start;
}

bool cpu_events_counts_losses(const struct cpu_events *events)
{
	return events->plan->events.items[0].attr.read_format & READ_FORMAT_LOST;
}

static uint64_t read_lost(const struct cpu_events *events, const struct opened_event *opened)
{
	uint64_t words[1 + READ_WORDS * GROUP_READ_LIMIT];
	uint64_t format = event_of(events, opened)->attr.read_format;
	ssize_t size = format & READ_FORMAT_LOST ? read(opened->fd, words, sizeof(words)) : 0;
	size_t count = size > 0 ? (size_t)size / sizeof(*words) : 0;
	size_t skipped = (format & PERF_FORMAT_GROUP ? 1 : 0) +
		(format & READ_FORMAT_TIMES ? TIME_WORDS : 0);
	for (size_t at = skipped; at + READ_WORDS <= count; at += READ_WORDS)
		if (words[at + 1] == opened->id)
			return words[at + 2];
	return 0;
}

void cpu_events_read_losses(const struct cpu_events *events, uint64_t *lost)
{
	memmove(lost, events->closed_lost, events->plan->events.count * sizeof(*lost));
	vec_for_each (opened, &events->opened)
		if (event_of(events, opened)->role != ROLE_SIDEBAND)
			lost[opened->event] += read_lost(events, opened);
}

uint64_t cpu_events_sideband_losses(const struct cpu_events *events)
{
	uint64_t lost = events->closed_sideband_lost;
	vec_for_each (opened, &events->opened)
		if (event_of(events, opened)->role == ROLE_SIDEBAND)
			lost += read_lost(events, opened);
	return lost;
}

static void add_times(
	const struct cpu_events *events, const struct opened_event *opened, struct event_times *sum)
{
	uint64_t words[READ_WORDS + TIME_WORDS];
	/* A pinned event that has lost its counter gives nothing. */
	if (read(opened->fd, words, sizeof(words)) <= 0)
		return;
	uint64_t enabled_ns = words[1], running_ns = words[2], true_ns;
	if (cgroup_clock_read(&events->times[opened->event].cgroup, &true_ns)) {
		/* Of a cgroup's times, only the ratio holds. */
		running_ns = running_ns >= enabled_ns ?
			true_ns :
			(uint64_t)((double)true_ns * (double)running_ns / (double)enabled_ns);
		enabled_ns = true_ns;
	}
	sum->count += words[0];
	sum->enabled_ns += enabled_ns;
	sum->running_ns += running_ns;
}

struct event_times cpu_events_read_times(const struct cpu_events *events, size_t event)
{
	struct event_times sum = events->times[event].closed;
	vec_for_each (opened, &events->opened)
		if (opened->event == event)
			add_times(events, opened, &sum);
	return sum;
}

void cpu_events_close(struct cpu_events *events)
{
	vec_for_each (opened, &events->opened)
		if (event_of(events, opened)->attr.read_format & READ_FORMAT_TIMES)
			add_times(events, opened, &events->times[opened->event].closed);
	events->closed_sideband_lost = cpu_events_sideband_losses(events);
	cpu_events_read_losses(events, events->closed_lost);
	close_all(events);
}

struct pc_error *cpu_events_connect(struct cpu_events *events, bool sideband)
{
	int ring_fd = sideband ? events->sideband.fd : events->samples.fd;
	vec_for_each (opened, &events->opened) {
		const struct plan_event *event = event_of(events, opened);
		if ((event->role == ROLE_SIDEBAND) != sideband)
			continue;
		if (ioctl(opened->fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0)
			return pc_error_os(errno, PC_NO_REMEDY,
				"cannot connect %s to the ring of CPU %d", event->name,
				events->cpu);
	}
	return NULL;
}

void cpu_events_enable(struct cpu_events *events, bool on)
{
	/* A child that is being forked meanwhile can miss the first round. */
	int rounds = events->plan->cpu_wide ? 1 : 2;
	for (int round = 0; round < rounds; round++) {
		vec_for_each (opened, &events->opened) {
			const struct plan_event *event = event_of(events, opened);
			cgroup_clock_enable(&events->times[opened->event].cgroup, on);
			if (event->role != ROLE_SIDEBAND && event->leader == opened->event)
				ioctl(opened->fd,
					on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		}
	}
}
