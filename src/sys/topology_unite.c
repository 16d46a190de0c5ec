/* Merges two snapshots into one that describes every CPU that either saw. */
#include "base/intern.h"
#include "base/map.h"
#include "sys/topology.h"

static struct pc_error *unite_places(
	const struct topology *older, const struct topology *newer, struct topology *sum)
{
	size_t count = PC_MAX(older->places.count, newer->places.count);
	if (!count)
		return NULL;
	PC_TRY_ALLOC(topology_edit_place(sum, (int)count - 1));
	/* A core is known by its lowest CPU, which changes when that one leaves. renamed[] takes an
	 * older core to the newer one; lowest[] takes a core to its lowest CPU ever. */
	PC_AUTO_FREE int *renamed = malloc(3 * count * sizeof(int));
	PC_TRY_ALLOC(renamed);
	int *lowest = renamed + count;
	for (size_t at = 0; at < count; at++) {
		renamed[at] = (int)(count + at);
		lowest[at] = lowest[count + at] = -1;
	}
	for (int cpu = 0; (size_t)cpu < count; cpu++) {
		struct cpu_place was = topology_place(older, cpu), is = topology_place(newer, cpu);
		if (was.first_sibling >= 0 && is.first_sibling >= 0 && was.core == is.core)
			renamed[was.first_sibling] = is.first_sibling;
	}
	for (int cpu = 0; (size_t)cpu < count; cpu++) {
		struct cpu_place was = topology_place(older, cpu), is = topology_place(newer, cpu);
		struct cpu_place place = is.first_sibling < 0 && was.first_sibling >= 0 ? was : is;
		if (place.first_sibling >= 0) {
			int core = is.first_sibling >= 0 ? is.first_sibling :
							   renamed[was.first_sibling];
			if (lowest[core] < 0)
				lowest[core] = cpu;
			place.first_sibling = lowest[core];
		}
		if (place.node < 0)
			place.node = was.node;
		sum->places.items[cpu] = place;
	}
	return NULL;
}

static int compare_nodes(const void *a, const void *b)
{
	const struct topology_node *left = a, *right = b;
	return PC_COMPARE(left->id, right->id);
}

static struct pc_error *unite_nodes(
	const struct topology *older, const struct topology *newer, struct topology *sum)
{
	PC_TRY_ALLOC(vec_append(&sum->nodes, newer->nodes.items, newer->nodes.count));
	vec_for_each (node, &older->nodes)
		if (!newer->nodes.count ||
			!bsearch(node, newer->nodes.items, newer->nodes.count, sizeof(*node),
				compare_nodes))
			PC_TRY_ALLOC(vec_push(&sum->nodes, *node));
	vec_sort(&sum->nodes, compare_nodes);
	return NULL;
}

/* Adds cpus to *list, which may be NULL. */
static struct pc_error *widen_list(struct topology *sum, const char **list, const char *cpus)
{
	if (!*list) {
		PC_TRY_ALLOC(*list = arena_string(&sum->arena, cpus));
	} else if (strcmp(*list, cpus) != 0) {
		struct cpuset set, more;
		PC_TRY(cpuset_parse(*list, &set));
		PC_TRY(cpuset_parse(cpus, &more));
		cpuset_unite(&set, &more);
		PC_TRY_ALLOC(*list = topology_keep_list(sum, &set));
	}
	return NULL;
}

/* Two caches are the same one if they have a level, a type and a CPU in common. owners takes those
 * three to a position in sum->caches. */
static struct pc_error *add_cache(
	struct topology *sum, struct map *owners, const struct topology_cache *cache)
{
	struct cpuset cpus;
	PC_TRY(cpuset_parse(cache->cpus, &cpus));
	uint64_t kind = (uint64_t)cache->level << 32 | (uint64_t)(uint8_t)cache->type[0] << 16;
	size_t position = sum->caches.count;
	cpuset_for_each (cpu, &cpus) {
		const struct map_entry *owner = map_find(owners, kind | (unsigned)cpu);
		if (owner)
			position = owner->value;
	}
	if (position == sum->caches.count) {
		struct topology_cache copy = *cache;
		copy.cpus = NULL;
		PC_TRY_ALLOC(copy.type = arena_string(&sum->arena, cache->type));
		PC_TRY_ALLOC(vec_push(&sum->caches, copy));
	}
	cpuset_for_each (cpu, &cpus) {
		struct map_entry *owner = map_insert(owners, kind | (unsigned)cpu, NULL);
		PC_TRY_ALLOC(owner);
		owner->value = position;
	}
	return widen_list(sum, &sum->caches.items[position].cpus, cache->cpus);
}

/* names numbers the PMUs as sum->pmus does. */
static struct pc_error *add_pmu(
	struct topology *sum, struct intern *names, const struct topology_pmu *pmu)
{
	uint32_t position = intern_string(names, pmu->name);
	PC_TRY_ALLOC(position != INTERN_NONE);
	if (position == sum->pmus.count) {
		struct topology_pmu copy = { .type = pmu->type, .is_core = pmu->is_core };
		PC_TRY_ALLOC(copy.name = arena_string(&sum->arena, pmu->name));
		PC_TRY_ALLOC(vec_push(&sum->pmus, copy));
	}
	return pmu->cpus ? widen_list(sum, &sum->pmus.items[position].cpus, pmu->cpus) : NULL;
}

struct pc_error *topology_unite(
	const struct topology *older, const struct topology *newer, struct topology **ret)
{
	PC_SCOPED(topology) struct topology *sum = topology_create();
	PC_DEINIT(map) struct map cache_owners = { 0 };
	PC_DEINIT(intern) struct intern pmu_names = { 0 };
	PC_TRY_ALLOC(sum);
	PC_TRY(unite_places(older ?: newer, newer, sum));
	PC_TRY(unite_nodes(older ?: newer, newer, sum));
	const struct topology *parts[] = { newer, older };
	for (size_t at = 0; at < PC_COUNT(parts) && parts[at]; at++) {
		const struct topology *part = parts[at];
		cpuset_unite(&sum->possible, &part->possible);
		cpuset_unite(&sum->present, &part->present);
		cpuset_unite(&sum->online, &part->online);
		cpuset_unite(&sum->isolated, &part->isolated);
		cpuset_unite(&sum->nohz_full, &part->nohz_full);
		vec_for_each (cache, &part->caches)
			PC_TRY(add_cache(sum, &cache_owners, cache));
		vec_for_each (pmu, &part->pmus)
			PC_TRY(add_pmu(sum, &pmu_names, pmu));
	}
	topology_sort_pmus(sum);
	*ret = PC_MOVE(sum);
	return NULL;
}
