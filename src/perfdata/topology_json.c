/* Writes and reads a snapshot as JSON. Like caches share one object, to keep a large one short. */
#include "perfdata/topology_json.h"

#define FIELD(type, member, kind)                                         \
	{                                                                 \
#member, JSON_FIELD_##kind, offsetof(struct type, member) \
	}

static const struct json_field set_fields[] = {
	FIELD(topology, possible, CPUS),
	FIELD(topology, present, CPUS),
	FIELD(topology, online, CPUS),
	FIELD(topology, isolated, CPUS),
	FIELD(topology, nohz_full, CPUS),
	{ 0 },
};

static const struct json_field core_fields[] = {
	FIELD(cpu_place, socket, INT),
	FIELD(cpu_place, die, INT),
	FIELD(cpu_place, core, INT),
	{ 0 },
};

static const struct json_field node_fields[] = {
	FIELD(topology_node, id, INT),
	FIELD(topology_node, total_kb, U64),
	FIELD(topology_node, free_kb, U64),
	{ 0 },
};

static const struct json_field cache_fields[] = {
	FIELD(topology_cache, level, U32),
	FIELD(topology_cache, type, STRING),
	FIELD(topology_cache, size_kb, U64),
	FIELD(topology_cache, line_bytes, U32),
	FIELD(topology_cache, sets, U32),
	FIELD(topology_cache, ways, U32),
	{ 0 },
};

static const struct json_field pmu_fields[] = {
	FIELD(topology_pmu, name, STRING),
	FIELD(topology_pmu, type, U32),
	FIELD(topology_pmu, cpus, STRING),
	FIELD(topology_pmu, is_core, BOOL),
	{ 0 },
};

static void put_cores(const struct topology *topology, struct jsonw *json)
{
	PC_DEINIT(vec) struct topology_members members = { 0 };
	if (pc_failed(topology_sort(topology, TOPOLOGY_CORE, &topology->online, &members)))
		json->out->failed = true;
	jsonw_array(json, "cores");
	for (size_t first = 0, next; first < members.count; first = next) {
		struct cpuset cpus;
		next = topology_take_group(&members, first, &cpus);
		if (members.items[first].group < 0)
			continue;
		struct cpu_place place = topology_place(topology, members.items[first].cpu);
		jsonw_object(json, NULL);
		json_fields_put(core_fields, &place, json);
		json_put_cpus(json, "cpus", &cpus);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
}

static void put_nodes(const struct topology *topology, struct jsonw *json)
{
	jsonw_array(json, "nodes");
	vec_for_each (node, &topology->nodes) {
		struct cpuset cpus;
		topology_node_cpus(topology, node->id, &cpus);
		jsonw_object(json, NULL);
		json_fields_put(node_fields, node, json);
		json_put_cpus(json, "cpus", &cpus);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
}

static void put_caches(const struct topology *topology, struct jsonw *json)
{
	const struct topology_cache *caches = topology->caches.items;
	size_t count = topology->caches.count;
	jsonw_array(json, "caches");
	for (size_t first = 0, at = 0; first < count; first = at) {
		jsonw_object(json, NULL);
		json_fields_put(cache_fields, &caches[first], json);
		jsonw_array(json, "shared_by");
		for (; at < count && topology_caches_alike(&caches[first], &caches[at]); at++)
			jsonw_string(json, NULL, caches[at].cpus);
		jsonw_end_array(json);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
}

void topology_put_json(const struct topology *topology, struct jsonw *json)
{
	json_fields_put(set_fields, topology, json);
	put_cores(topology, json);
	put_nodes(topology, json);
	put_caches(topology, json);
	jsonw_array(json, "pmus");
	vec_for_each (pmu, &topology->pmus) {
		jsonw_object(json, NULL);
		json_fields_put(pmu_fields, pmu, json);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
}

static struct pc_error *get_core(const json_t *object, struct topology *topology)
{
	struct cpu_place place = CPU_PLACE_UNKNOWN;
	struct cpuset cpus;
	PC_TRY(json_fields_get(core_fields, object, &topology->arena, &place));
	PC_TRY(json_get_cpus(json_object_get(object, "cpus"), &cpus));
	return topology_add_core(topology, &cpus, place);
}

static struct pc_error *get_node(const json_t *object, struct topology *topology)
{
	struct topology_node node = { 0 };
	struct cpuset cpus;
	PC_TRY(json_fields_get(node_fields, object, &topology->arena, &node));
	PC_TRY(json_get_cpus(json_object_get(object, "cpus"), &cpus));
	return topology_add_node(topology, &cpus, node);
}

static struct pc_error *get_caches(const json_t *object, struct topology *topology)
{
	struct topology_cache cache = { .type = "" };
	PC_TRY(json_fields_get(cache_fields, object, &topology->arena, &cache));
	const json_t *lists = json_object_get(object, "shared_by");
	for (size_t at = 0; at < json_array_size(lists); at++) {
		struct cpuset cpus;
		PC_TRY(json_get_cpus(json_array_get(lists, at), &cpus));
		PC_TRY_ALLOC(cache.cpus = topology_keep_list(topology, &cpus));
		PC_TRY_ALLOC(vec_push(&topology->caches, cache));
	}
	return NULL;
}

static struct pc_error *get_pmu(const json_t *object, struct topology *topology)
{
	struct topology_pmu pmu = { .name = "" };
	struct cpuset cpus;
	PC_TRY(json_fields_get(pmu_fields, object, &topology->arena, &pmu));
	if (pmu.cpus)
		PC_TRY(json_get_cpus(json_object_get(object, "cpus"), &cpus));
	PC_TRY_ALLOC(vec_push(&topology->pmus, pmu));
	return NULL;
}

struct pc_error *topology_get_json(const json_t *object, struct topology **ret)
{
	/* Cores come first: adding one sets the whole place. */
	static const struct {
		const char *key;
		struct pc_error *(*get)(const json_t *object, struct topology *topology);
	} parts[] = { { "cores", get_core }, { "nodes", get_node }, { "caches", get_caches },
		{ "pmus", get_pmu } };

	PC_SCOPED(topology) struct topology *topology = topology_create();
	PC_TRY_ALLOC(topology);
	PC_TRY(json_fields_get(set_fields, object, &topology->arena, topology));
	for (size_t part = 0; part < PC_COUNT(parts); part++) {
		const json_t *items = json_object_get(object, parts[part].key);
		for (size_t at = 0; at < json_array_size(items); at++)
			PC_TRY(parts[part].get(json_array_get(items, at), topology));
	}
	*ret = PC_MOVE(topology);
	return NULL;
}
