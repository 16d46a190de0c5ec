/* Reads the host and the topology from the header features of any recorder. */
#include "base/parse.h"
#include "perfdata/header.h"
#include "perfdata/machine_features.h"

static struct pc_error *keep_string(
	const struct perf_header *header, enum feature bit, struct arena *arena, const char **ret)
{
	const char *text = perf_header_string(header, bit);
	if (text && *text)
		PC_TRY_ALLOC(*ret = arena_string(arena, text));
	return NULL;
}

struct pc_error *machine_features_host(
	const struct perf_header *header, struct arena *arena, struct host *ret)
{
	*ret = (struct host){ 0 };
	const struct header_blob *memory = &header->features[FEATURE_TOTAL_MEM];
	if (memory->size >= sizeof(uint64_t))
		ret->memory_kb = load_u64(memory->bytes);
	PC_TRY(keep_string(header, FEATURE_HOSTNAME, arena, &ret->name));
	PC_TRY(keep_string(header, FEATURE_OSRELEASE, arena, &ret->kernel_release));
	PC_TRY(keep_string(header, FEATURE_ARCH, arena, &ret->arch));
	PC_TRY(keep_string(header, FEATURE_CPUDESC, arena, &ret->cpu_model));
	return keep_string(header, FEATURE_CPUID, arena, &ret->cpu_id);
}

static struct pc_error *read_cpus(struct cursor *cursor, struct cpuset *ret)
{
	const char *list;
	PC_TRY(feature_read_string(cursor, &list));
	if (pc_failed(cpuset_parse(list, ret)))
		return cursor_error(cursor, "a list of CPUs is malformed");
	return NULL;
}

static struct pc_error *read_cpu_counts(struct cursor *cursor, struct topology *topology)
{
	uint32_t available, online;
	PC_TRY(cursor_u32(cursor, &available));
	PC_TRY(cursor_u32(cursor, &online));
	if (available > CPUSET_LIMIT)
		return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
			"the recording's %u CPUs are past the limit of %d", available,
			CPUSET_LIMIT);
	for (int cpu = 0; cpu < (int)available; cpu++)
		cpuset_add(&topology->present, cpu);
	if (online >= available)
		topology->online = topology->present;
	return NULL;
}

/* The lists carry no ids, so groups are numbered in their order until the ids are read. */
static struct pc_error *read_groups(
	struct cursor *cursor, enum topology_level level, struct topology *topology)
{
	uint32_t count;
	PC_TRY(cursor_u32(cursor, &count));
	if (count > CPUSET_LIMIT)
		return cursor_error(cursor, "there are more groups of CPUs than CPUs");
	for (int group = 0; group < (int)count; group++) {
		struct cpuset cpus;
		PC_TRY(read_cpus(cursor, &cpus));
		cpuset_unite(&topology->online, &cpus);
		int first = cpuset_next(&cpus, -1);
		cpuset_for_each (cpu, &cpus) {
			struct cpu_place *place = topology_edit_place(topology, cpu);
			PC_TRY_ALLOC(place);
			if (level == TOPOLOGY_SOCKET) {
				place->socket = group;
				place->die = 0;
			} else if (level == TOPOLOGY_CORE) {
				place->core = group;
				place->first_sibling = first;
			}
		}
	}
	return NULL;
}

/* The layout has grown twice: first by the ids of cores and sockets, then by dies. In a pipe, fewer
 * than 8 bytes of padding may follow. */
static struct pc_error *read_cpu_topology(struct cursor *cursor, struct topology *topology)
{
	size_t count = (size_t)cpuset_count(&topology->present);
	struct cursor ids;
	PC_TRY(read_groups(cursor, TOPOLOGY_SOCKET, topology));
	PC_TRY(read_groups(cursor, TOPOLOGY_CORE, topology));
	if (cursor_left(cursor) < 8 || !count)
		return NULL;
	PC_TRY(cursor_array(cursor, count, 8, &ids));
	PC_TRY_ALLOC(topology_edit_place(topology, (int)count - 1));
	for (size_t cpu = 0; cpu < count; cpu++) {
		struct cpu_place *place = &topology->places.items[cpu];
		int core = (int)load_u32(ids.at + 8 * cpu);
		int socket = (int)load_u32(ids.at + 8 * cpu + 4);
		place->core = core < 0 ? place->core : core;
		place->socket = socket < 0 ? place->socket : socket;
	}
	if (cursor_left(cursor) < 8)
		return NULL;
	PC_TRY(read_groups(cursor, TOPOLOGY_DIE, topology));
	PC_TRY(cursor_array(cursor, count, 4, &ids));
	for (size_t cpu = 0; cpu < count; cpu++)
		if ((int)load_u32(ids.at + 4 * cpu) >= 0)
			topology->places.items[cpu].die = (int)load_u32(ids.at + 4 * cpu);
	return NULL;
}

static struct pc_error *read_nodes(struct cursor *cursor, struct topology *topology)
{
	uint32_t count, id;
	PC_TRY(cursor_u32(cursor, &count));
	while (count--) {
		struct topology_node node;
		struct cpuset cpus;
		PC_TRY(cursor_u32(cursor, &id));
		node.id = (int)id;
		PC_TRY(cursor_u64(cursor, &node.total_kb));
		PC_TRY(cursor_u64(cursor, &node.free_kb));
		PC_TRY(read_cpus(cursor, &cpus));
		PC_TRY(topology_add_node(topology, &cpus, node));
	}
	return NULL;
}

static struct pc_error *read_name(
	struct cursor *cursor, struct topology *topology, const char **ret)
{
	const char *name;
	PC_TRY(feature_read_string(cursor, &name));
	PC_TRY_ALLOC(*ret = arena_string(&topology->arena, name));
	return NULL;
}

static struct pc_error *read_caches(struct cursor *cursor, struct topology *topology)
{
	uint32_t version, count;
	PC_TRY(cursor_u32(cursor, &version));
	if (version != FEATURE_CACHE_VERSION)
		return NULL;
	PC_TRY(cursor_u32(cursor, &count));
	while (count--) {
		struct topology_cache cache = { 0 };
		struct cpuset cpus;
		const char *size;
		PC_TRY(cursor_u32(cursor, &cache.level));
		PC_TRY(cursor_u32(cursor, &cache.line_bytes));
		PC_TRY(cursor_u32(cursor, &cache.sets));
		PC_TRY(cursor_u32(cursor, &cache.ways));
		PC_TRY(read_name(cursor, topology, &cache.type));
		PC_TRY(feature_read_string(cursor, &size));
		cache.size_kb =
			pc_failed(parse_size(size, &cache.size_kb)) ? 0 : cache.size_kb >> 10;
		PC_TRY(read_cpus(cursor, &cpus));
		PC_TRY_ALLOC(cache.cpus = topology_keep_list(topology, &cpus));
		PC_TRY_ALLOC(vec_push(&topology->caches, cache));
	}
	return NULL;
}

static struct pc_error *read_pmu_types(struct cursor *cursor, struct topology *topology)
{
	uint32_t count;
	PC_TRY(cursor_u32(cursor, &count));
	while (count--) {
		struct topology_pmu pmu = { 0 };
		PC_TRY(cursor_u32(cursor, &pmu.type));
		PC_TRY(read_name(cursor, topology, &pmu.name));
		PC_TRY_ALLOC(vec_push(&topology->pmus, pmu));
	}
	topology_sort_pmus(topology);
	return NULL;
}

static struct pc_error *read_core_kinds(struct cursor *cursor, struct topology *topology)
{
	enum { KIND_LIMIT = 64 };
	uint32_t count;
	PC_TRY(cursor_u32(cursor, &count));
	if (count > KIND_LIMIT)
		return cursor_error(cursor, "there are too many kinds of core");
	while (count--) {
		const char *name;
		struct cpuset cpus;
		PC_TRY(feature_read_string(cursor, &name));
		PC_TRY(read_cpus(cursor, &cpus));
		vec_for_each (pmu, &topology->pmus) {
			if (strcmp(pmu->name, name) == 0) {
				pmu->is_core = true;
				PC_TRY_ALLOC(pmu->cpus = topology_keep_list(topology, &cpus));
				break;
			}
		}
	}
	return NULL;
}

struct pc_error *machine_features_topology(const struct perf_header *header, struct topology **ret)
{
	static const struct {
		enum feature bit;
		const char *name;
		struct pc_error *(*read)(struct cursor *cursor, struct topology *topology);
	} parts[] = {
		{ FEATURE_NRCPUS, "the header's CPU counts", read_cpu_counts },
		{ FEATURE_CPU_TOPOLOGY, "the header's CPU topology", read_cpu_topology },
		{ FEATURE_NUMA_TOPOLOGY, "the header's NUMA nodes", read_nodes },
		{ FEATURE_CACHE, "the header's caches", read_caches },
		{ FEATURE_PMU_MAPPINGS, "the header's PMUs", read_pmu_types },
		{ FEATURE_HYBRID_TOPOLOGY, "the header's kinds of core", read_core_kinds },
	};
	PC_SCOPED(topology) struct topology *topology = topology_create();
	PC_TRY_ALLOC(topology);
	for (size_t at = 0; at < PC_COUNT(parts); at++) {
		const struct header_blob *blob = &header->features[parts[at].bit];
		struct cursor cursor = cursor_over(blob->bytes, blob->size, parts[at].name);
		if (blob->size)
			PC_TRY(parts[at].read(&cursor, topology));
	}
	cpuset_unite(&topology->present, &topology->online);
	topology->possible = topology->present;
	*ret = PC_MOVE(topology);
	return NULL;
}
