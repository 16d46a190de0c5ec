/* Opens, reads and closes counters, and carries their totals from one opening to the next. */
#include "capture/count/counter_set.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/atomics.h"

/* A group's read: the number of members, the two times, and then each member's value. */
#define GROUP_HEAD_WORDS 3

struct open_counter {
	int fd;
	bool leads;
	uint32_t group_size;   /* of a leader that is read together with its members; else 0 */
	struct reading latest; /* from fd */
	struct reading before; /* from earlier descriptors, less any baseline */
};

static struct pc_error *init(struct counter_set *set, struct counter_set shape)
{
	*set = shape;
	set->counters = calloc(shape.count + 1, sizeof(*set->counters));
	PC_TRY_ALLOC(set->counters);
	for (uint32_t i = 0; i < set->count; i++)
		set->counters[i].fd = -1;
	return NULL;
}

struct pc_error *counter_set_init(struct counter_set *set, const struct counter_plan *plan)
{
	return init(set, (struct counter_set){ plan, 0, (uint32_t)plan->count, false });
}

static uint32_t group_end(const struct counter_plan *plan, uint32_t leader)
{
	uint32_t end = leader + 1;
	while (end < plan->count &&
		plan->items[end].spec->leader == plan->items[leader].spec->leader)
		end++;
	return end;
}

struct pc_error *counter_set_init_uncore(
	struct counter_set *set, const struct counter_plan *plan, uint32_t leader)
{
	uint32_t end = leader + 1, limit = group_end(plan, leader);
	while (end < limit && (!plan->items[end].supported || plan->items[end].leader == leader))
		end++;
	return init(set, (struct counter_set){ plan, leader, end - leader, true });
}

static bool belongs(
	const struct counter_set *set, const struct counter *counter, struct counter_place place)
{
	const struct event_spec *spec = counter->spec;
	if (!counter->supported || counter->is_sampled ||
		(spec->kind == EVENT_UNCORE) != set->uncore)
		return false;
	if (set->uncore || place.cpu < 0 || !spec->cpus || cpuset_has(spec->cpus, place.cpu))
		return true;
	struct cpuset now;
	return place.reread_cpus && !pc_failed(event_current_cpus(spec, &now)) &&
		cpuset_has(&now, place.cpu);
}

static struct pc_error *open_one(struct counter_set *set, uint32_t slot, struct counter_place place)
{
	uint32_t event = set->first + slot;
	const struct counter *counter = &set->plan->items[event];
	struct open_counter *own = &set->counters[slot];
	struct open_counter *leader = &set->counters[counter->leader - set->first];
	own->leads = own == leader;
	if (!own->leads && leader->fd < 0)
		return NULL;

	/* The read of an inherited group fails while a child is being set up or taken down. */
	bool read_whole = own->leads && place.tid < 0 && group_end(set->plan, event) > event + 1;
	struct perf_event_attr attr = counter->attr;
	attr.read_format |= read_whole ? PERF_FORMAT_GROUP : 0;
	attr.disabled = own->leads && (place.tid < 0 || place.start != START_ENABLED);
	attr.enable_on_exec = own->leads && place.start == START_AT_EXEC;
	if (!(counter->spec->given & EVENT_GIVEN_INHERIT) || place.tid < 0)
		attr.inherit = place.inherit;
	struct perf_place where = { place.tid, place.cpu, own->leads ? -1 : leader->fd,
		counter->cgroup_fd };
	if (counter->spec->cgroup)
		cgroup_clock_open(&set->cgroup_clock, counter->cgroup_fd, place.cpu, true);
	own->fd = perf_open(&attr, where);
	/* Arm's PMUs do not know a CPU that has never been online, and say ENOENT. */
	if (own->fd < 0 && place.cpu >= 0 &&
		(errno == ENODEV ||
			(errno == ENOENT && !cpuset_has(&set->plan->online, place.cpu))))
		return NULL;
	if (own->fd < 0)
		return perf_open_error(set->plan->roots, errno, counter->spec->name, &attr, where);

	own->before.opened = true;
	own->group_size = read_whole;
	leader->group_size += !own->leads && leader->group_size;
	if (read_whole && !set->group_buffer)
		PC_TRY_ALLOC(set->group_buffer =
				     calloc(GROUP_HEAD_WORDS + set->count, sizeof(uint64_t)));
	const char *filter = counter->spec->filter;
	if (filter && ioctl(own->fd, PERF_EVENT_IOC_SET_FILTER, filter) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot filter %s", counter->spec->name);
	return NULL;
}

struct pc_error *counter_set_open(struct counter_set *set, struct counter_place place)
{
	for (uint32_t i = 0; i < set->count; i++)
		if (belongs(set, &set->plan->items[set->first + i], place))
			PC_TRY(open_one(set, i, place));
	/* Only now, so that groups are whole and filters are set from the first count. */
	if (place.tid < 0 && place.start == START_ENABLED)
		counter_set_enable(set, true);
	return NULL;
}

/* Members stay enabled, and so follow their leader. */
void counter_set_enable(struct counter_set *set, bool on)
{
	cgroup_clock_update_others(&set->cgroup_clock);
	for (const struct open_counter *own = set->counters; own < set->counters + set->count;
		own++)
		if (own->fd >= 0 && own->leads)
			ioctl(own->fd, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

/* A collected reading may be behind the full one before it; what was shown is not taken back. */
static bool advance(struct counter_set *set, uint32_t slot, struct reading now)
{
	struct reading *latest = &set->counters[slot].latest;
	bool moved = now.enabled_ns > latest->enabled_ns;
	bool is_level = set->plan->items[set->first + slot].spec->snapshot;
	latest->value = is_level ? now.value : PC_MAX(latest->value, now.value);
	latest->enabled_ns = PC_MAX(latest->enabled_ns, now.enabled_ns);
	latest->running_ns = PC_MAX(latest->running_ns, now.running_ns);
	return moved;
}

/* A pinned event that has lost its counter reads as empty, and its total stands still. */
static bool read_single(struct counter_set *set, uint32_t slot)
{
	uint64_t words[3];
	return read(set->counters[slot].fd, words, sizeof(words)) == sizeof(words) &&
		advance(set, slot, (struct reading){ words[0], words[1], words[2] });
}

/* Gives the slot to go on from. When its CPU goes offline a group falls apart: the leader then
 * gives only its own value, and the members are left to be read singly. */
static uint32_t read_group(struct counter_set *set, uint32_t slot, bool *moved)
{
	uint64_t *words = set->group_buffer;
	uint32_t size = set->counters[slot].group_size;
	ssize_t got =
		read(set->counters[slot].fd, words, (GROUP_HEAD_WORDS + size) * sizeof(*words));
	if (got <= (ssize_t)(GROUP_HEAD_WORDS * sizeof(*words)))
		return slot + 1;
	uint32_t values = words[0] == size ? size : 1;
	for (uint32_t taken = 0; taken < values; slot++)
		if (set->counters[slot].fd >= 0)
			*moved |= advance(set, slot,
				(struct reading){
					words[GROUP_HEAD_WORDS + taken++], words[1], words[2] });
	return slot;
}

bool counter_set_read(struct counter_set *set)
{
	cgroup_clock_update_others(&set->cgroup_clock);
	bool moved = false;
	for (uint32_t slot = 0; slot < set->count;) {
		const struct open_counter *own = &set->counters[slot];
		if (own->fd < 0)
			slot++;
		else if (own->group_size)
			slot = read_group(set, slot, &moved);
		else
			moved |= read_single(set, slot++);
	}
	return moved;
}

/* False while the thread itself is on a hardware counter: offset is then relative to a register
 * that only its own CPU can read. */
static bool read_page(const struct perf_event_mmap_page *page, struct reading *ret)
{
	for (int attempt = 0; attempt < 100; attempt++) {
		uint32_t before = shared_observe(&page->lock);
		uint32_t index = shared_observe(&page->index);
		ret->value = (uint64_t)shared_observe(&page->offset);
		ret->enabled_ns = shared_observe(&page->time_enabled);
		ret->running_ns = shared_observe(&page->time_running);
		if (before % 2 == 0 && shared_observe(&page->lock) == before)
			return index == 0;
	}
	return false;
}

/* The kernel fills an event's first page when it is mapped, from the event's own count and what
 * exited children have handed in. It does not do so again when a child exits. */
struct pc_error *counter_set_read_collected(struct counter_set *set)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	for (uint32_t slot = 0; slot < set->count; slot++) {
		if (set->counters[slot].fd < 0)
			continue;
		void *page = mmap(NULL, size, PROT_READ, MAP_SHARED, set->counters[slot].fd, 0);
		/* A thread that has exited can no longer be mapped. */
		if (page == MAP_FAILED && errno == ENODEV)
			continue;
		if (page == MAP_FAILED)
			return pc_error_os(errno,
				PC_REMEDY("raise 'ulimit -l', or use --hierarchy=full"),
				"cannot map the counter of %s",
				set->plan->items[set->first + slot].spec->name);
		struct reading now = { 0 };
		if (read_page(page, &now))
			advance(set, slot, now);
		munmap(page, size);
	}
	return NULL;
}

void counter_set_restart(struct counter_set *set)
{
	counter_set_read(set);
	for (struct open_counter *own = set->counters; own < set->counters + set->count; own++)
		own->before = (struct reading){ -own->latest.value, -own->latest.enabled_ns,
			-own->latest.running_ns, own->before.opened };
}

struct reading counter_set_total(const struct counter_set *set, uint32_t event)
{
	const struct open_counter *own = &set->counters[event - set->first];
	struct reading total = own->before;
	reading_add(&total, &own->latest);
	return total;
}

void counter_set_add_to(const struct counter_set *set, struct reading *readings)
{
	for (uint32_t event = set->first; event < set->first + set->count; event++) {
		struct reading total = counter_set_total(set, event);
		reading_add(&readings[event], &total);
	}
}

void counter_set_close(struct counter_set *set)
{
	counter_set_read(set);
	for (uint32_t slot = 0; slot < set->count; slot++) {
		struct open_counter *own = &set->counters[slot];
		pc_close(&own->fd);
		if (set->plan->items[set->first + slot].spec->snapshot)
			own->latest.value = 0;
		reading_add(&own->before, &own->latest);
		own->latest = (struct reading){ 0 };
	}
	cgroup_clock_deinit(&set->cgroup_clock);
}

void counter_set_deinit(struct counter_set *set)
{
	for (uint32_t slot = 0; set->counters && slot < set->count; slot++)
		pc_close(&set->counters[slot].fd);
	cgroup_clock_deinit(&set->cgroup_clock);
	free(set->counters);
	free(set->group_buffer);
	*set = (struct counter_set){ 0 };
}
