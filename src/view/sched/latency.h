/* sched latency: a table of the waits for a CPU, in perf's layout. */
#pragma once

#include "view/sched/report.h"

/** The words of --sort. All but the last put the greatest first. */
#define LATENCY_SORT_KEYS "avg|max|switch|runtime|pid|count|total|p50|p99|sleep|name"

enum latency_sort_key {
	LATENCY_BY_MEAN,
	LATENCY_BY_MAX,
	LATENCY_BY_SWITCHES,
	LATENCY_BY_RUN_TIME,
	LATENCY_BY_ID,
	LATENCY_BY_COUNT,
	LATENCY_BY_TOTAL,
	LATENCY_BY_P50,
	LATENCY_BY_P99,
	LATENCY_BY_SLEEP,
	LATENCY_BY_NAME,
};

struct latency_order {
	enum latency_sort_key keys[SCHED_RANKS];
	size_t count;
};

/** A consumer for one run, which the caller frees with free(); NULL without memory. */
PC_CHECKED struct span_consumer *sched_latency_create(
	const struct sched_options *options, const struct latency_order *order);
