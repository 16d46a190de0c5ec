/* Keeps exactly one live counter on each shared unit while CPUs come and go. */
#include "capture/count/uncore.h"

/* Only a running clock tells a live counter from a dead one, so a paused one runs for a moment. */
static bool is_alive(const struct uncore *uncore, struct uncore_site *site)
{
	if (!uncore->enabled)
		counter_set_enable(&site->set, true);
	counter_set_read(&site->set);
	bool alive = false;
	for (int attempt = 0; attempt < 3 && !alive; attempt++)
		alive = counter_set_read(&site->set);
	if (!uncore->enabled)
		counter_set_enable(&site->set, false);
	return alive;
}

/* The unclaimed CPU that a counter has moved to: one of the same die or socket, if that is known.
 */
static int new_cpu_of(const struct uncore *uncore, int cpu, const struct cpuset *unclaimed)
{
	static const enum topology_level levels[] = { TOPOLOGY_CORE, TOPOLOGY_DIE,
		TOPOLOGY_SOCKET };
	for (size_t i = 0; i < PC_COUNT(levels); i++) {
		int64_t group = topology_group(uncore->places, levels[i], cpu);
		cpuset_for_each (other, unclaimed)
			if (group >= 0 && topology_group(uncore->places, levels[i], other) == group)
				return other;
	}
	return cpuset_next(unclaimed, -1);
}

static struct pc_error *open_site(struct uncore *uncore, uint32_t leader, int cpu)
{
	struct uncore_site *site = NULL;
	vec_for_each (old, &uncore->sites)
		if (old->set.first == leader && old->cpu == cpu && !old->open)
			site = old;
	if (!site) {
		PC_TRY_ALLOC(site = vec_add(&uncore->sites));
		site->cpu = cpu;
		PC_TRY(counter_set_init_uncore(&site->set, uncore->plan, leader));
	}
	site->serving_cpu = cpu;
	site->open = true;
	return counter_set_open(&site->set,
		(struct counter_place){ .tid = -1,
			.cpu = cpu,
			.start = uncore->enabled ? START_ENABLED : START_DISABLED });
}

/* A live counter whose CPU has left the mask was moved: its new CPU must not get a second one. */
static void follow_moves(
	struct uncore *uncore, uint32_t leader, const struct cpuset *mask, struct cpuset *unclaimed)
{
	vec_for_each (site, &uncore->sites) {
		if (site->set.first != leader || !site->open || cpuset_has(mask, site->serving_cpu))
			continue;
		int new_cpu = new_cpu_of(uncore, site->serving_cpu, unclaimed);
		if (new_cpu >= 0) {
			cpuset_remove(unclaimed, new_cpu);
			site->serving_cpu = new_cpu;
		}
	}
}

static struct pc_error *follow_group(struct uncore *uncore, uint32_t leader)
{
	struct cpuset mask;
	PC_TRY(event_current_cpus(uncore->plan->items[leader].spec, &mask));
	struct cpuset unclaimed = mask;
	vec_for_each (site, &uncore->sites) {
		if (site->set.first != leader || !site->open)
			continue;
		site->stalled = false;
		site->open = is_alive(uncore, site);
		if (site->open)
			cpuset_remove(&unclaimed, site->serving_cpu);
		else
			counter_set_close(&site->set);
	}
	follow_moves(uncore, leader, &mask, &unclaimed);
	cpuset_intersect(&unclaimed, uncore->wanted);
	cpuset_for_each (cpu, &unclaimed)
		PC_TRY(open_site(uncore, leader, cpu));
	return NULL;
}

struct pc_error *uncore_follow(struct uncore *uncore)
{
	for (uint32_t event = 0; event < uncore->plan->count; event++) {
		const struct counter *counter = &uncore->plan->items[event];
		if (counter->supported && counter->spec->kind == EVENT_UNCORE &&
			counter->leader == event)
			PC_TRY(follow_group(uncore, event));
	}
	return NULL;
}

void uncore_enable(struct uncore *uncore, bool on)
{
	uncore->enabled = on;
	vec_for_each (site, &uncore->sites)
		counter_set_enable(&site->set, on);
}

static void read_site(const struct uncore *uncore, struct uncore_site *site)
{
	site->stalled = !counter_set_read(&site->set) && site->open && uncore->enabled;
	site->fresh = true;
}

void uncore_read_on(struct uncore *uncore, int cpu)
{
	vec_for_each (site, &uncore->sites)
		if (site->serving_cpu == cpu)
			read_site(uncore, site);
}

bool uncore_read_rest(struct uncore *uncore)
{
	bool all_moved = true;
	vec_for_each (site, &uncore->sites) {
		if (!site->fresh)
			read_site(uncore, site);
		site->fresh = false;
		all_moved &= !site->stalled;
	}
	return all_moved;
}

void uncore_deinit(struct uncore *uncore)
{
	vec_for_each (site, &uncore->sites)
		counter_set_deinit(&site->set);
	vec_deinit(&uncore->sites);
}
