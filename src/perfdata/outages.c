/* Pairs each CPU's going with its coming back. */
#include "perfdata/outages.h"

#include "base/map.h"

/* open takes an offline CPU to its position in out. */
static struct pc_error *note_offline(
	int cpu, uint64_t time_ns, struct map *open, struct outages *out)
{
	bool added = false;
	struct map_entry *entry = map_insert(open, (uint64_t)cpu, &added);
	PC_TRY_ALLOC(entry);
	if (!added)
		return NULL;
	entry->value = out->count;
	PC_TRY_ALLOC(vec_push(out, (struct outage){ cpu, false, time_ns, UINT64_MAX }));
	return NULL;
}

struct pc_error *outages_find(const struct timeline *timeline, struct outages *out)
{
	PC_DEINIT(map) struct map open = { 0 };
	if (timeline->ever) {
		struct cpuset late = timeline->ever->online;
		cpuset_subtract(&late, &timeline_topology_at(timeline, 0)->online);
		cpuset_for_each (cpu, &late)
			PC_TRY(note_offline(cpu, 0, &open, out));
	}
	vec_for_each (entry, &timeline->entries) {
		if (entry->kind == TIMELINE_OFFLINE) {
			PC_TRY(note_offline(entry->cpu, entry->time_ns, &open, out));
		} else if (entry->kind == TIMELINE_ONLINE) {
			const struct map_entry *position = map_find(&open, (uint64_t)entry->cpu);
			if (position)
				out->items[position->value].to_ns = entry->time_ns;
			map_remove(&open, (uint64_t)entry->cpu);
		} else if (entry->kind == TIMELINE_GAP) {
			struct outage gap = { entry->cpu, true, entry->time_ns,
				entry->time_ns + entry->gap.length_ns };
			PC_TRY_ALLOC(vec_push(out, gap));
		}
	}
	return NULL;
}
