/* The features of a perf.data header that describe the host and its topology, in both directions.
 *
 * They are HOSTNAME, OSRELEASE, ARCH, NRCPUS, CPUDESC, CPUID, TOTAL_MEM, CPU_TOPOLOGY,
 * NUMA_TOPOLOGY, PMU_MAPPINGS, CACHE and HYBRID_TOPOLOGY. Threads: any.
 */
#pragma once

#include "sys/topology.h"

struct perf_header;

/** The only layout of FEATURE_CACHE so far. */
#define FEATURE_CACHE_VERSION 1

/** Appends the body of feature number bit, and is true. It is false, with nothing appended, if that
 * is not one of the above or there is nothing to say: so call it for every bit.
 * So that no sampled CPU lacks a place, pass the topology_unite() of all snapshots so far. */
bool machine_feature_encode(
	unsigned bit, const struct host *host, const struct topology *topology, struct buf *out);

/** Reads the host from any recorder's header, with strings in arena. What is missing stays zero.
 * Errors: PC_ERROR_CORRUPT. */
PC_CHECKED struct pc_error *machine_features_host(
	const struct perf_header *header, struct arena *arena, struct host *ret);

/** Reads the topology from any recorder's header: for a recording without a timeline. What is
 * missing is empty or unknown. Errors: PC_ERROR_CORRUPT, PC_ERROR_LIMIT. */
PC_CHECKED struct pc_error *machine_features_topology(
	const struct perf_header *header, struct topology **ret);
