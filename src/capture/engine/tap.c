/* Opens, connects, enables and closes one CPU's events. */
#include "capture/engine/tap.h"

#include <sys/ioctl.h>

#include "capture/engine/planning.h"
#include "sys/perf_open.h"

/* A read gives a value, an id and the losses; a group's gives a count, then those for each. */
#define READ_WORDS 3
#define GROUP_READ_LIMIT 256

struct pc_error *tap_init(struct tap *tap, const struct plan *plan, int cpu)
{
	*tap = (struct tap){ .plan = plan, .cpu = cpu, .samples.fd = -1, .sideband.fd = -1 };
	tap->closed_lost = calloc(plan->events.count + 1, sizeof(uint64_t));
	PC_TRY_ALLOC(tap->closed_lost);
	return NULL;
}

void tap_deinit(struct tap *tap)
{
	vec_for_each (opened, &tap->opened)
		close(opened->fd);
	vec_deinit(&tap->opened);
	tap_unmap(tap);
	free(tap->closed_lost);
	tap->closed_lost = NULL;
}

static void unmap_ring(struct tap_ring *ring)
{
	ring_deinit(&ring->ring);
	pc_close(&ring->fd);
}

void tap_unmap(struct tap *tap)
{
	unmap_ring(&tap->samples);
	unmap_ring(&tap->sideband);
}

static struct pc_error *map_ring(
	struct tap *tap, struct tap_ring *ring, uint64_t bytes, uint64_t wake_bytes, bool overwrite)
{
	struct perf_event_attr attr = perf_dummy_attr();
	attr.disabled = 1;
	attr.watermark = 1;
	attr.wakeup_watermark = (uint32_t)wake_bytes;
	attr.write_backward = overwrite;
	struct perf_place place = PERF_PLACE(tap->plan->cpu_wide ? -1 : getpid(), tap->cpu);
	ring->fd = perf_open(&attr, place);
	if (ring->fd < 0)
		return perf_open_error(tap->plan->roots, errno, "a ring", &attr, place);

	struct pc_error *error = ring_init(&ring->ring, ring->fd, bytes, overwrite);
	if (!error || error->os_errno != EPERM)
		return pc_error_wrap(error, "CPU %d", tap->cpu);
	pc_error_destroy(error);
	return plan_lock_error(tap->plan, tap->plan->ring_bytes);
}

struct pc_error *tap_map(struct tap *tap, uint64_t ring_bytes, uint64_t sideband_bytes)
{
	tap_unmap(tap);
	if (sideband_bytes)
		PC_TRY(map_ring(tap, &tap->sideband, sideband_bytes, sideband_bytes / 4, false));
	if (!ring_bytes || !cpuset_has(&tap->plan->cpus, tap->cpu))
		return NULL;
	return map_ring(tap, &tap->samples, ring_bytes, ring_bytes / TAP_WAKE_FRACTION,
		tap->plan->request.sampling.overwrite);
}

static const struct plan_event *event_of(const struct tap *tap, const struct tap_event *opened)
{
	return &tap->plan->events.items[opened->event];
}

static bool belongs_here(const struct tap *tap, const struct plan_event *event)
{
	if (event->role != ROLE_SIDEBAND && !cpuset_has(&tap->plan->cpus, tap->cpu))
		return false;
	if (!event->cpus || cpuset_has(event->cpus, tap->cpu))
		return true;
	/* A PMU lists only its online CPUs, so one that came later is not in the plan's copy. */
	struct cpuset now;
	return event->spec->cpus_path && !pc_failed(event_current_cpus(event->spec, &now)) &&
		cpuset_has(&now, tap->cpu);
}

static struct pc_error *open_one(
	struct tap *tap, size_t index, struct perf_place place, enum tap_start start)
{
	const struct plan *plan = tap->plan;
	const struct plan_event *event = &plan->events.items[index];
	const struct event_spec *spec = event->spec;
	struct perf_event_attr attr = event->attr;
	if (event->role == ROLE_SIDEBAND)
		start = plan->scope == SCOPE_COMMAND && start != TAP_ENABLED && place.tid >= 0 ?
			TAP_AT_EXEC :
			TAP_ENABLED;
	attr.disabled = event->leader == index && start != TAP_ENABLED;
	attr.enable_on_exec = attr.disabled && start == TAP_AT_EXEC;

	PC_AUTO_CLOSE int cgroup_fd = -1;
	if (spec && spec->cgroup)
		PC_TRY(event_cgroup_open(plan->roots->proc, spec->cgroup, &cgroup_fd));
	place.cgroup_fd = cgroup_fd;
	PC_AUTO_CLOSE int fd = perf_open(&attr, place);
	if (fd < 0)
		return perf_open_error(plan->roots, errno, event->name, &attr, place);
	if (spec && spec->filter && ioctl(fd, PERF_EVENT_IOC_SET_FILTER, spec->filter) < 0)
		return pc_error_os(errno, PC_REMEDY("the event's format file lists its fields"),
			"cannot filter %s by '%s'", event->name, spec->filter);

	struct tap_event opened = { .fd = fd, .tid = place.tid, .event = (uint32_t)index };
	if (ioctl(fd, PERF_EVENT_IOC_ID, &opened.id) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot get the id of %s", event->name);
	PC_TRY_ALLOC(vec_push(&tap->opened, opened));
	pc_move_fd(&fd);
	return NULL;
}

struct pc_error *tap_open(struct tap *tap, int tid, enum tap_start start)
{
	const struct plan *plan = tap->plan;
	int leader_fd = -1;
	for (size_t i = 0; i < plan->events.count; i++) {
		const struct plan_event *event = &plan->events.items[i];
		if (event->leader == i)
			leader_fd = -1;
		if (!belongs_here(tap, event))
			continue;
		struct perf_place place = PERF_PLACE(tid, tap->cpu);
		place.group_fd = leader_fd;
		PC_TRY(open_one(tap, i, place, start));
		if (event->leader == i)
			leader_fd = tap->opened.items[tap->opened.count - 1].fd;
	}
	return NULL;
}

void tap_close_thread(struct tap *tap, int tid)
{
	/* A thread's events lie together, and those that are taken back are mostly the last. */
	struct tap_event *items = tap->opened.items;
	size_t end = tap->opened.count;
	while (end && items[end - 1].tid != tid)
		end--;
	size_t start = end;
	while (start && items[start - 1].tid == tid)
		close(items[--start].fd);
	if (start == end)
		return;
	memmove(items + start, items + end, (tap->opened.count - end) * sizeof(*items));
	tap->opened.count -= end - start;
}

bool tap_counts_losses(const struct tap *tap)
{
	return tap->plan->events.items[0].attr.read_format & READ_FORMAT_LOST;
}

static uint64_t read_lost(const struct tap *tap, const struct tap_event *opened)
{
	uint64_t words[1 + READ_WORDS * GROUP_READ_LIMIT];
	uint64_t format = event_of(tap, opened)->attr.read_format;
	ssize_t size = format & READ_FORMAT_LOST ? read(opened->fd, words, sizeof(words)) : 0;
	size_t count = size > 0 ? (size_t)size / sizeof(*words) : 0;
	for (size_t at = format & PERF_FORMAT_GROUP ? 1 : 0; at + READ_WORDS <= count;
		at += READ_WORDS)
		if (words[at + 1] == opened->id)
			return words[at + 2];
	return 0;
}

void tap_read_losses(const struct tap *tap, uint64_t *lost)
{
	memmove(lost, tap->closed_lost, tap->plan->events.count * sizeof(*lost));
	vec_for_each (opened, &tap->opened)
		if (event_of(tap, opened)->role != ROLE_SIDEBAND)
			lost[opened->event] += read_lost(tap, opened);
}

uint64_t tap_sideband_losses(const struct tap *tap)
{
	uint64_t lost = tap->closed_sideband_lost;
	vec_for_each (opened, &tap->opened)
		if (event_of(tap, opened)->role == ROLE_SIDEBAND)
			lost += read_lost(tap, opened);
	return lost;
}

void tap_close(struct tap *tap)
{
	tap->closed_sideband_lost = tap_sideband_losses(tap);
	tap_read_losses(tap, tap->closed_lost);
	vec_for_each (opened, &tap->opened)
		close(opened->fd);
	tap->opened.count = 0;
}

struct pc_error *tap_connect(struct tap *tap, bool sideband)
{
	int ring_fd = sideband ? tap->sideband.fd : tap->samples.fd;
	vec_for_each (opened, &tap->opened) {
		const struct plan_event *event = event_of(tap, opened);
		if ((event->role == ROLE_SIDEBAND) != sideband)
			continue;
		if (ioctl(opened->fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0)
			return pc_error_os(errno, PC_NO_REMEDY,
				"cannot connect %s to the ring of CPU %d", event->name, tap->cpu);
	}
	return NULL;
}

void tap_enable(struct tap *tap, bool on)
{
	/* A child that is being forked meanwhile can miss the first round. */
	int rounds = tap->plan->cpu_wide ? 1 : 2;
	for (int round = 0; round < rounds; round++) {
		vec_for_each (opened, &tap->opened) {
			const struct plan_event *event = event_of(tap, opened);
			if (event->role != ROLE_SIDEBAND && event->leader == opened->event)
				ioctl(opened->fd,
					on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
		}
	}
}
