/* Which samples to look at. A zeroed filter keeps all; an empty list keeps all.
 *
 * Threads: any number of readers.
 */
#pragma once

#include "base/cpuset.h"
#include "base/vec.h"

/** Both ends belong to it. */
struct time_range {
	uint64_t from, to; /* in ns, or in millionths of the time from first to last sample */
	bool relative;
};

struct time_range_vec {
	VEC_FIELDS(struct time_range);
};

struct sample_filter {
	/* Samples outside these count for nothing. */
	struct cpuset cpus;
	struct time_range_vec times;

	/* Samples outside these are hidden, but stay in the total that shares are taken of. */
	struct string_vec comms;
	struct u32_vec pids, tids;
	struct string_vec dsos, symbols;  /* of the sample's own address */
	const struct cpuset *parallelism; /* or NULL; only with PROFILE_PARALLELISM */
	bool no_loads, no_stores;	  /* only for a profile of memory accesses */
};

/** Appends perf's ranges: "START,STOP" in seconds, with either left out and a space between
 * several; or "10%/2", "0%-10%" and lists of those. Errors: PC_ERROR_USAGE. */
PC_CHECKED struct pc_error *time_ranges_parse(const char *text, struct time_range_vec *out);

/** first_ns and last_ns are the times of the recording's first and last sample. They matter only
 * for relative ranges: see the recording's totals. */
bool filter_keeps_time(
	const struct sample_filter *filter, uint64_t time_ns, uint64_t first_ns, uint64_t last_ns);

/** cpu is -1 if it is not known. */
bool filter_keeps_cpu(const struct sample_filter *filter, int cpu);
bool filter_keeps_thread(
	const struct sample_filter *filter, uint32_t pid, uint32_t tid, const char *comm);

bool filter_keeps_parallelism(const struct sample_filter *filter, unsigned threads);
bool filter_keeps_access(const struct sample_filter *filter, uint64_t data_source);

/** An object is matched by its short name or its path, and a function as shown_name_matches() says.
 */
bool filter_keeps_function(const struct sample_filter *filter, const char *object_name,
	const char *object_path, const char *function);

bool filter_is_empty(const struct sample_filter *filter);
