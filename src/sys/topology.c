/* Making a snapshot of the topology, and grouping its CPUs. */
#include "sys/topology.h"

struct topology *topology_create(void)
{
	return calloc(1, sizeof(struct topology));
}

void topology_destroy(struct topology *topology)
{
	if (!topology)
		return;
	vec_deinit(&topology->places);
	vec_deinit(&topology->nodes);
	vec_deinit(&topology->caches);
	vec_deinit(&topology->pmus);
	arena_deinit(&topology->arena);
	free(topology);
}

struct cpu_place *topology_edit_place(struct topology *topology, int cpu)
{
	while (topology->places.count <= (size_t)cpu)
		if (!vec_push(&topology->places, CPU_PLACE_UNKNOWN))
			return NULL;
	return &topology->places.items[cpu];
}

struct pc_error *topology_add_core(
	struct topology *topology, const struct cpuset *cpus, struct cpu_place place)
{
	place.first_sibling = cpuset_next(cpus, -1);
	cpuset_for_each (cpu, cpus) {
		struct cpu_place *slot = topology_edit_place(topology, cpu);
		PC_TRY_ALLOC(slot);
		if (slot->first_sibling >= 0)
			return pc_error_new(
				PC_ERROR_CORRUPT, PC_NO_REMEDY, "CPU %d is in two cores", cpu);
		*slot = place;
	}
	return NULL;
}

struct pc_error *topology_add_node(
	struct topology *topology, const struct cpuset *cpus, struct topology_node node)
{
	if (node.id < 0 || topology->nodes.count >= CPUSET_LIMIT)
		return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "impossible NUMA nodes");
	cpuset_for_each (cpu, cpus) {
		struct cpu_place *slot = topology_edit_place(topology, cpu);
		PC_TRY_ALLOC(slot);
		slot->node = node.id;
	}
	PC_TRY_ALLOC(vec_push(&topology->nodes, node));
	return NULL;
}

const char *topology_keep_list(struct topology *topology, const struct cpuset *cpus)
{
	PC_DEINIT(buf) struct buf list = { 0 };
	cpuset_format(cpus, &list);
	const char *text = buf_string(&list);
	return list.failed ? NULL : arena_string(&topology->arena, text);
}

static int compare_pmus(const void *a, const void *b)
{
	const struct topology_pmu *left = a, *right = b;
	return strcmp(left->name, right->name);
}

void topology_sort_pmus(struct topology *topology)
{
	vec_sort(&topology->pmus, compare_pmus);
}

int64_t topology_group(const struct topology *topology, enum topology_level level, int cpu)
{
	struct cpu_place place = topology_place(topology, cpu);
	if (level == TOPOLOGY_NODE)
		return place.node;
	if (place.socket < 0)
		return -1;
	int64_t socket = (int64_t)place.socket << 32;
	int64_t die = socket | (int64_t)(place.die & 0xffff) << 16;
	if (level == TOPOLOGY_CORE)
		return place.first_sibling < 0 ? -1 : die | place.first_sibling;
	return level == TOPOLOGY_DIE ? die : socket;
}

static int compare_members(const void *a, const void *b)
{
	const struct topology_member *left = a, *right = b;
	return PC_COMPARE(left->group, right->group) ?: PC_COMPARE(left->cpu, right->cpu);
}

struct pc_error *topology_sort(const struct topology *topology, enum topology_level level,
	const struct cpuset *cpus, struct topology_members *out)
{
	out->count = 0;
	cpuset_for_each (cpu, cpus) {
		struct topology_member member = { topology_group(topology, level, cpu), cpu };
		PC_TRY_ALLOC(vec_push(out, member));
	}
	vec_sort(out, compare_members);
	return NULL;
}

size_t topology_take_group(const struct topology_members *members, size_t first, struct cpuset *ret)
{
	*ret = (struct cpuset){ 0 };
	size_t at = first;
	for (; at < members->count && members->items[at].group == members->items[first].group; at++)
		cpuset_add(ret, members->items[at].cpu);
	return at;
}

void topology_node_cpus(const struct topology *topology, int node, struct cpuset *ret)
{
	*ret = (struct cpuset){ 0 };
	for (size_t cpu = 0; cpu < topology->places.count; cpu++)
		if (topology->places.items[cpu].node == node)
			cpuset_add(ret, (int)cpu);
}

bool topology_caches_alike(const struct topology_cache *a, const struct topology_cache *b)
{
	return a->level == b->level && a->line_bytes == b->line_bytes && a->sets == b->sets &&
		a->ways == b->ways && a->size_kb == b->size_kb && strcmp(a->type, b->type) == 0;
}
