/* Encodes the header features that describe the host and its topology. */
#include <stdio.h>

#include "perfdata/format.h"
#include "perfdata/machine_features.h"

/* perf works out where a list of strings ends by assuming this padding. */
enum { STRING_ALIGNMENT = 64 };

static void put_string(struct buf *out, const char *text)
{
	size_t length = strlen(text), padded = pc_align_up(length + 1, STRING_ALIGNMENT);
	buf_u32(out, (uint32_t)padded);
	buf_add(out, text, length);
	buf_repeat(out, '\0', padded - length);
}

static bool put_known_string(struct buf *out, const char *text)
{
	if (text)
		put_string(out, text);
	return text != NULL;
}

static void put_cpus(struct buf *out, const struct cpuset *cpus)
{
	PC_DEINIT(buf) struct buf list = { 0 };
	cpuset_format(cpus, &list);
	put_string(out, buf_string(&list));
	out->failed |= list.failed;
}

static int cpu_limit(const struct topology *topology)
{
	return PC_MAX(cpuset_last(&topology->present), cpuset_last(&topology->online)) + 1;
}

static void put_groups(const struct topology *topology, enum topology_level level, struct buf *out)
{
	PC_DEINIT(vec) struct topology_members members = { 0 };
	PC_DEINIT(buf) struct buf lists = { 0 };
	lists.failed = pc_failed(topology_sort(topology, level, &topology->online, &members));
	uint32_t count = 0;
	for (size_t first = 0, next; first < members.count; first = next) {
		struct cpuset cpus;
		next = topology_take_group(&members, first, &cpus);
		if (members.items[first].group >= 0) {
			put_cpus(&lists, &cpus);
			count++;
		}
	}
	buf_u32(out, count);
	buf_add(out, lists.bytes, lists.size);
	out->failed |= lists.failed;
}

static void put_cpu_topology(const struct topology *topology, struct buf *out)
{
	int limit = cpu_limit(topology);
	put_groups(topology, TOPOLOGY_SOCKET, out);
	put_groups(topology, TOPOLOGY_CORE, out);
	for (int cpu = 0; cpu < limit; cpu++) {
		buf_u32(out, (uint32_t)topology_place(topology, cpu).core);
		buf_u32(out, (uint32_t)topology_place(topology, cpu).socket);
	}
	put_groups(topology, TOPOLOGY_DIE, out);
	for (int cpu = 0; cpu < limit; cpu++)
		buf_u32(out, (uint32_t)topology_place(topology, cpu).die);
}

static bool put_nodes(const struct topology *topology, struct buf *out)
{
	if (!topology->nodes.count)
		return false;
	buf_u32(out, (uint32_t)topology->nodes.count);
	vec_for_each (node, &topology->nodes) {
		struct cpuset cpus;
		topology_node_cpus(topology, node->id, &cpus);
		buf_u32(out, (uint32_t)node->id);
		buf_u64(out, node->total_kb);
		buf_u64(out, node->free_kb);
		put_cpus(out, &cpus);
	}
	return true;
}

static bool put_pmu_types(const struct topology *topology, struct buf *out)
{
	if (!topology->pmus.count)
		return false;
	buf_u32(out, (uint32_t)topology->pmus.count);
	vec_for_each (pmu, &topology->pmus) {
		buf_u32(out, pmu->type);
		put_string(out, pmu->name);
	}
	return true;
}

static bool put_core_kinds(const struct topology *topology, struct buf *out)
{
	uint32_t count = 0;
	vec_for_each (pmu, &topology->pmus)
		count += pmu->is_core && pmu->cpus;
	if (count < 2)
		return false;
	buf_u32(out, count);
	vec_for_each (pmu, &topology->pmus) {
		if (pmu->is_core && pmu->cpus) {
			put_string(out, pmu->name);
			put_string(out, pmu->cpus);
		}
	}
	return true;
}

static bool put_caches(const struct topology *topology, struct buf *out)
{
	if (!topology->caches.count)
		return false;
	buf_u32(out, FEATURE_CACHE_VERSION);
	buf_u32(out, (uint32_t)topology->caches.count);
	vec_for_each (cache, &topology->caches) {
		char size[32];
		snprintf(size, sizeof(size), "%lluK", (unsigned long long)cache->size_kb);
		buf_u32(out, cache->level);
		buf_u32(out, cache->line_bytes);
		buf_u32(out, cache->sets);
		buf_u32(out, cache->ways);
		put_string(out, cache->type);
		put_string(out, size);
		put_string(out, cache->cpus);
	}
	return true;
}

bool machine_feature_encode(
	unsigned bit, const struct host *host, const struct topology *topology, struct buf *out)
{
	switch (bit) {
	case FEATURE_HOSTNAME:
		return put_known_string(out, host->name);
	case FEATURE_OSRELEASE:
		return put_known_string(out, host->kernel_release);
	case FEATURE_ARCH:
		return put_known_string(out, host->arch);
	case FEATURE_CPUDESC:
		return put_known_string(out, host->cpu_model);
	case FEATURE_CPUID:
		return put_known_string(out, host->cpu_id);
	case FEATURE_TOTAL_MEM:
		buf_u64(out, host->memory_kb);
		return true;
	case FEATURE_NRCPUS:
		buf_u32(out, (uint32_t)cpu_limit(topology));
		buf_u32(out, (uint32_t)cpuset_count(&topology->online));
		return true;
	case FEATURE_CPU_TOPOLOGY:
		put_cpu_topology(topology, out);
		return true;
	case FEATURE_NUMA_TOPOLOGY:
		return put_nodes(topology, out);
	case FEATURE_PMU_MAPPINGS:
		return put_pmu_types(topology, out);
	case FEATURE_HYBRID_TOPOLOGY:
		return put_core_kinds(topology, out);
	case FEATURE_CACHE:
		return put_caches(topology, out);
	default:
		return false;
	}
}
