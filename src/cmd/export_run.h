/* What export, flame and diff share to write a profile out. Threads: the main one. */
#pragma once

#include "cmd/profile_options.h"
#include "cmd/table_options.h"

/** In the order of EXPORT_FORMAT_NAMES. */
enum export_format {
	EXPORT_UNCHOSEN = -1, /* the output's name decides */
	EXPORT_FLAMEGRAPH,
	EXPORT_SVG,
	EXPORT_PERF,
	EXPORT_PPROF,
	EXPORT_FOLDED,
	EXPORT_FIREFOX,
	EXPORT_CSV,
	EXPORT_JSONL,
};

#define EXPORT_FORMAT_NAMES "flamegraph|svg|perf|pprof|folded|firefox|csv|jsonl"

struct export_args {
	struct profile_args profile;
	struct field_args fields;
	enum export_format format;
	const char *output, *event, *title;
	uint64_t interval_ns;
	bool by_samples, by_latency, per_cpu, lines, no_heat_map, quiet;
};

/** The options of both export and flame. */
extern const struct option_spec export_common_options[];

/** A row of their groups. */
#define EXPORT_WEIGHT_GROUP                                                         \
	{                                                                           \
		"Output", field_option_specs, offsetof(struct export_args, fields), \
			.except = "raw-trace"                                       \
	}

PC_CHECKED struct pc_error *export_run(struct invocation *call, const struct export_args *args);

/** Writes a differential flame graph of one event of each profile: a picture if path ends in .svg,
 * and else a page. Both profiles need PROFILE_STACKS. */
PC_CHECKED struct pc_error *export_comparison(const struct profile *before, uint32_t before_event,
	const struct profile *after, uint32_t after_event, const char *path);
