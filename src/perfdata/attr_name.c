/* Names an event by its attr, for recordings that do not name their events. */
#include "perfdata/attr_name.h"

#include <inttypes.h>

static const char *const hardware_names[] = { "cycles", "instructions", "cache-references",
	"cache-misses", "branches", "branch-misses", "bus-cycles", "stalled-cycles-frontend",
	"stalled-cycles-backend", "ref-cycles" };

static const char *const software_names[] = { "cpu-clock", "task-clock", "page-faults",
	"context-switches", "cpu-migrations", "minor-faults", "major-faults", "alignment-faults",
	"emulation-faults", "dummy", "bpf-output", "cgroup-switches" };

static const char *cache_name(uint32_t config, struct arena *arena)
{
	static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB", "iTLB",
		"branch", "node" };
	static const char *const accesses[][2] = { { "loads", "load-misses" },
		{ "stores", "store-misses" }, { "prefetches", "prefetch-misses" } };
	uint32_t cache = config & 0xff, access = config >> 8 & 0xff, result = config >> 16;

	if (cache >= PC_COUNT(caches) || access >= PC_COUNT(accesses) || result > 1)
		return "unknown-cache";
	return arena_printf(arena, "%s-%s", caches[cache], accesses[access][result]);
}

const char *attr_name(const struct perf_event_attr *attr, struct arena *arena)
{
	uint64_t config = attr->config;
	uint32_t generic = (uint32_t)config; /* on hybrid machines the upper half names a PMU */

	switch (attr->type) {
	case PERF_TYPE_HARDWARE:
		return generic < PC_COUNT(hardware_names) ? hardware_names[generic] :
							    "unknown-hardware";
	case PERF_TYPE_SOFTWARE:
		return config < PC_COUNT(software_names) ? software_names[config] :
							   "unknown-software";
	case PERF_TYPE_HW_CACHE:
		return cache_name(generic, arena);
	case PERF_TYPE_TRACEPOINT:
		return arena_printf(arena, "tracepoint-%" PRIu64, config);
	case PERF_TYPE_BREAKPOINT:
		return arena_printf(arena, "mem:0x%" PRIx64, (uint64_t)attr->bp_addr);
	case PERF_TYPE_RAW:
		return arena_printf(arena, "raw 0x%" PRIx64, config);
	default:
		return arena_printf(
			arena, "pmu%" PRIu32 "/config=0x%" PRIx64 "/", attr->type, config);
	}
}

const char *attr_name_with_modifiers(const struct perf_event_attr *attr, struct arena *arena)
{
	const char *name = attr_name(attr, arena);
	bool by_mode = attr->exclude_kernel || attr->exclude_user || attr->exclude_hv;
	bool by_host = attr->exclude_host || attr->exclude_guest == (by_mode || attr->precise_ip);

	if (!name || !(by_mode || by_host || attr->precise_ip))
		return name;
	return arena_printf(arena, "%s:%s%s%s%.*s%s%s", name,
		by_mode && !attr->exclude_kernel ? "k" : "",
		by_mode && !attr->exclude_user ? "u" : "", by_mode && !attr->exclude_hv ? "h" : "",
		(int)attr->precise_ip, "ppp", by_host && !attr->exclude_host ? "H" : "",
		by_host && !attr->exclude_guest ? "G" : "");
}
