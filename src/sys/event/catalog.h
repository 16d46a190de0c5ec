/* Every event name that a machine offers. Threads: as the source. */
#pragma once

#include "sys/event/source.h"

enum catalog_section {
	CATALOG_HARDWARE,
	CATALOG_CACHE,
	CATALOG_SOFTWARE,
	CATALOG_TOOL,
	CATALOG_PMU,
	CATALOG_VENDOR,
	CATALOG_TRACEPOINT,
	CATALOG_USDT, /* of a file, and not of the machine: catalog_visit() has none */
	CATALOG_SECTIONS,
};

/** Its strings are borrowed for one visit. All but the name may be NULL. */
struct catalog_entry {
	enum catalog_section section;
	const char *name; /* as -e takes it */
	const char *alias;
	const char *pmu;
	const char *description;
	const char *terms; /* what a PMU's event stands for */

	/* For a vendor's event: */
	const char *long_description;
	bool from_table;   /* if so, pmu is NULL where the kernel lists none for it */
	bool of_cores;	   /* if it is libpfm4's, pmu is that library's name for the PMU */
	bool of_core_type; /* it is for one core type of several, which pmu names */
	bool repeated;	   /* an earlier core type has an event of this name */
	bool system_wide;
	bool deprecated;
	bool precise_only;
};

typedef struct pc_error *catalog_visit_fn(void *context, const struct catalog_entry *entry);

/** Visits one section. Errors: PC_ERROR_UNSUPPORTED if tracefs is out of reach; those of visit. */
PC_CHECKED struct pc_error *catalog_visit(struct event_source *source, enum catalog_section section,
	catalog_visit_fn *visit, void *context);

/** Consumes error, and gives it the names that are nearest to typed as its remedy. Unless
 * one of the kernel's is near, it also says where the vendor's names are to be had. */
PC_CHECKED struct pc_error *catalog_advise(
	struct event_source *source, const char *typed, struct pc_error *error);
