/* The names that mean the same on every machine: hardware, cache, software and tool events.
 * Threads: any. */
#pragma once

#include "sys/event/event.h"
#include "sys/event/syntax.h"

struct generic_event {
	const char *name;
	const char *alias; /* may be NULL */
	enum event_kind kind;
	uint64_t config;
	const char *description;
};

/** All but the cache events. Ends with a row without a name. */
extern const struct generic_event generic_events[];

/** Sets spec's kind, type and config if name is generic, or raw as in r1a8. */
bool generic_find(struct slice name, struct event_spec *spec);

/** Numbers below this stand for every cache, operation and result. */
#define GENERIC_CACHE_COUNT (PERF_COUNT_HW_CACHE_MAX * PERF_COUNT_HW_CACHE_OP_MAX * 2)

/** Writes the usual name of a cache event. False if the cache has no such operation. */
bool generic_cache_name(unsigned number, char name[static 48]);
