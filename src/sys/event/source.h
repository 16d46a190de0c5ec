/* What a machine says about its events: the PMUs in sysfs, and tracefs. Each is read on first use.
 * Threads: one at a time. */
#pragma once

#include "base/buf.h"
#include "base/intern.h"
#include "sys/cpu_identity.h"
#include "sys/event/event.h"

struct pmu {
	const char *name;
	const char *path;
	uint32_t type;
	bool core;		   /* it serves the generic hardware events */
	const struct cpuset *cpus; /* NULL for all: set for an uncore, or a hybrid's core type */
	const char *cpus_path;
};

/** Start with { .sys_root, .arena }, and the rest zero. What it hands out lives in the arena. */
struct event_source {
	const char *sys_root;
	struct arena *arena;
	const char *proc_root;	     /* may be NULL, for "/proc" */
	const char *tables_folder;   /* may be NULL: see tables/machine_tables.h */
	struct probe_finder *finder; /* may be NULL */

	bool has_pmus, has_tracefs, has_first_cpu;
	VEC(struct pmu) pmus; /* in order of name, with numbers by value */
	size_t core_count;    /* more than one on a hybrid CPU */
	int tracefs_fd;
	struct cpu_identity first_cpu;
	struct intern format_keys;
	struct string_vec formats; /* by the number of PMU/TERM in format_keys */
	struct machine_tables *tables;
};

/** Fills source->pmus. A machine without the folder has none. */
PC_CHECKED struct pc_error *source_load_pmus(struct event_source *source);

/** The CPU that a core PMU belongs to. With a NULL pmu, the first CPU that is online. */
struct cpu_identity source_cpu_identity(struct event_source *source, const struct pmu *pmu);

/** Where a PMU places a term, such as "config:0-7"; NULL if it has no such term. */
PC_CHECKED struct pc_error *source_format(
	struct event_source *source, const struct pmu *pmu, const char *term, const char **ret);

/** Borrows the descriptor of tracefs's top folder. If it is not mounted and we may mount it, that
 * is done where no other process sees it. */
PC_CHECKED struct pc_error *source_tracefs(struct event_source *source, int *ret_fd);

/** Appends the names in a folder in order, without those that start with a dot. A folder that
 * cannot be read is empty. */
PC_CHECKED struct pc_error *source_list_folder(
	struct event_source *source, int dir_fd, const char *path, struct string_vec *out);

void event_source_deinit(struct event_source *source);

/** Reads the PMU's file FOLDER/NAMESUFFIX, without the white space at its end. False if it is not
 * there, or name could lead elsewhere. */
bool pmu_read(const struct pmu *pmu, const char *folder, const char *name, const char *suffix,
	struct buf *out);

/** Whether a file in a PMU's events folder is an event, rather than the unit or such of one. */
bool pmu_is_event_file(const char *name);

/** "imc" and "uncore_imc" both stand for uncore_imc_0, uncore_imc_1 and so on, and so do patterns
 * that match them. */
bool pmu_is_box_of(const struct pmu *box, const char *family);

/** Whether they are the same PMU, or boxes whose names differ only in their number. */
bool pmus_are_one_family(const struct pmu *a, const struct pmu *b);

/** Whether it is the core PMU of that name, which may lack its "cpu_". */
bool pmu_is_core_type(const struct pmu *pmu, const char *type);

/** Makes spec an event of this PMU; its config is left alone. */
void pmu_bind(const struct pmu *pmu, struct event_spec *spec);
