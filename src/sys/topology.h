/* A snapshot of the machine: which CPUs exist and run, and where each one sits.
 *
 * A snapshot owns all that it points to, and never changes once it is made.
 * Threads: any number of readers.
 */
#pragma once

#include "base/cpuset.h"
#include "base/vec.h"
#include "sys/machine.h"

/** Ids are the kernel's: a die's and a core's count only within their socket. -1 is unknown. */
struct cpu_place {
	int socket, die, core, node;
	int first_sibling; /* the lowest CPU of the same core: one number for each core */
};

#define CPU_PLACE_UNKNOWN ((struct cpu_place){ -1, -1, -1, -1, -1 })

/** Its CPUs are those whose place names it. */
struct topology_node {
	int id;
	uint64_t total_kb, free_kb;
};

struct topology_cache {
	uint32_t level, line_bytes, sets, ways;
	uint64_t size_kb;
	const char *type; /* "Data", "Instruction" or "Unified" */
	const char *cpus; /* those that share it, as a list for cpuset_parse() */
};

struct topology_pmu {
	const char *name;
	uint32_t type;	  /* for perf_event_attr */
	const char *cpus; /* a list for cpuset_parse(); NULL if it works on every CPU */
	bool is_core;	  /* cpus is one kind of core; else they stand in for a shared unit */
};

struct topology {
	struct cpuset possible, present, online;
	struct cpuset isolated, nohz_full;
	VEC(struct cpu_place) places;	 /* by CPU number: use topology_place() */
	VEC(struct topology_node) nodes; /* by rising id; empty on a kernel without NUMA */
	VEC(struct topology_cache) caches;
	VEC(struct topology_pmu) pmus; /* by name */
	struct arena arena;
};

enum topology_depth {
	TOPOLOGY_SETS,	 /* the five sets alone: five small files */
	TOPOLOGY_PLACES, /* and places and nodes: two more files for each core */
	TOPOLOGY_FULL,	 /* and caches and PMUs: some twenty more for each core */
};

/** Reads sysfs, in time linear in the CPUs. CPUs may come and go meanwhile: one that left has an
 * unknown place. Errors: only if the online CPUs cannot be told, or memory runs out. */
PC_CHECKED struct pc_error *topology_read(
	const struct sys_roots *roots, enum topology_depth depth, struct topology **ret);

/** The online CPUs alone, from one file: cheap enough to poll. */
PC_CHECKED struct pc_error *topology_read_online(const struct sys_roots *roots, struct cpuset *ret);

void topology_destroy(struct topology *topology);
PC_DEFINE_SCOPED(topology)

/** Takes any number, and a NULL topology. sysfs gives no place for an offline CPU. */
static inline struct cpu_place topology_place(const struct topology *topology, int cpu)
{
	if (!topology || cpu < 0 || (size_t)cpu >= topology->places.count)
		return CPU_PLACE_UNKNOWN;
	return topology->places.items[cpu];
}

enum topology_level { TOPOLOGY_CORE, TOPOLOGY_DIE, TOPOLOGY_SOCKET, TOPOLOGY_NODE };

/** A number that two CPUs share just if they are in the same core, die, socket or node, and that
 * sorts those in order. It is negative if the place is unknown. */
int64_t topology_group(const struct topology *topology, enum topology_level level, int cpu);

/** A CPU and its topology_group(). */
struct topology_member {
	int64_t group;
	int cpu;
};

struct topology_members {
	VEC_FIELDS(struct topology_member);
};

/** Replaces what out holds with these CPUs, sorted by group and then by number. */
PC_CHECKED struct pc_error *topology_sort(const struct topology *topology,
	enum topology_level level, const struct cpuset *cpus, struct topology_members *out);

/** Sets *ret to the CPUs of the group that starts at members->items[first]. Gives the next start.
 */
size_t topology_take_group(
	const struct topology_members *members, size_t first, struct cpuset *ret);

/** Sets *ret to the CPUs of a node. */
void topology_node_cpus(const struct topology *topology, int node, struct cpuset *ret);

/** Whether two caches differ only in their CPUs. */
bool topology_caches_alike(const struct topology_cache *a, const struct topology_cache *b);

/* For code that makes snapshots. */

/** An empty snapshot; NULL without memory. */
PC_CHECKED struct topology *topology_create(void);

/** The place of a CPU below CPUSET_LIMIT, to be filled in; NULL without memory. */
PC_CHECKED struct cpu_place *topology_edit_place(struct topology *topology, int cpu);

/** Makes these CPUs, of which there is at least one, a core in that place. */
PC_CHECKED struct pc_error *topology_add_core(
	struct topology *topology, const struct cpuset *cpus, struct cpu_place place);

/** Appends a node, and places these CPUs in it. */
PC_CHECKED struct pc_error *topology_add_node(
	struct topology *topology, const struct cpuset *cpus, struct topology_node node);

/** The set as a list that the snapshot owns; NULL without memory. */
PC_CHECKED const char *topology_keep_list(struct topology *topology, const struct cpuset *cpus);

void topology_sort_pmus(struct topology *topology);

/** Makes a snapshot of every CPU that either one saw, as if all were online at once. Where the two
 * disagree, newer holds. older may be NULL, which makes a copy. */
PC_CHECKED struct pc_error *topology_unite(
	const struct topology *older, const struct topology *newer, struct topology **ret);
