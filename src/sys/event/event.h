/* Events as people type them, in perf's syntax, turned into what perf_event_open() takes.
 *
 * Parsing opens no event: it reads sysfs, and tracefs or libpfm4 when a name needs them.
 * Threads: one builds a list; any number may then read it.
 */
#pragma once

#include <limits.h>
#include <linux/perf_event.h>

#include "base/arena.h"
#include "base/cpuset.h"
#include "base/vec.h"

/** The most specs in a list, after wildcards have been expanded. */
#define EVENT_LIST_LIMIT 16384

/** The highest attr.precise_ip. */
#define EVENT_MOST_PRECISE 3

/** What the user fixed for one event. Options and fallbacks must leave these parts alone. */
enum event_given {
	EVENT_GIVEN_PRIVILEGE = 1 << 0, /* :u, :k or :h */
	EVENT_GIVEN_RATE = 1 << 1,	/* period= or freq=: attr.freq and attr.sample_period */
	EVENT_GIVEN_MAX_STACK = 1 << 2, /* attr.sample_max_stack */
	EVENT_GIVEN_INHERIT = 1 << 3,	/* inherit or no-inherit: attr.inherit */
	EVENT_GIVEN_NAME = 1 << 4,	/* name= */
	EVENT_GIVEN_GUEST = 1 << 5,	/* :G or :H */
	EVENT_GIVEN_PRECISION =
		1 << 6, /* :p, :pp or :ppp, but not :P; a lower level is warned of */
};

enum event_kind {
	EVENT_HARDWARE, /* on the cores' own PMU: generic, cache, raw or vendor */
	EVENT_SOFTWARE,
	EVENT_TRACEPOINT, /* sampled with period 1 and PERF_SAMPLE_RAW, unless told otherwise */
	EVENT_BREAKPOINT, /* sampled with period 1, unless told otherwise */
	EVENT_PROBE,	  /* likewise; it opens only on whole CPUs: see probe.h */
	EVENT_OTHER_PMU,  /* such as msr; may refuse the exclude_* bits */
	EVENT_UNCORE,	  /* counts for a whole package: no task, and only on its cpus */
	EVENT_TOOL,	  /* a time that stat measures itself; never opened. config: event_tool */
};

enum event_tool { EVENT_TOOL_DURATION, EVENT_TOOL_USER_TIME, EVENT_TOOL_SYSTEM_TIME };

/** Where a probe is: a file's path and an offset in it, a kernel symbol and an offset from it, or
 * NULL and an address in the kernel. */
struct event_probe {
	const char *target;
	uint64_t offset;
	uint8_t caller_bytes; /* for an entry at a function's start in user space: a word's size */
	uint16_t slot_bytes;  /* how much of the stack holds a USDT site's arguments: whole words */
};

/** One thing to open. Its strings and CPU set belong to the list. */
struct event_spec {
	const char *name; /* as typed, with its modifiers; for a wildcard, the match */
	/** Says what to count: size, type, config*, bp_*, exclude_*, precise_ip, pinned, exclusive,
	 * and the parts in given. The rest is zero, for whoever opens it to fill in. */
	struct perf_event_attr attr;
	enum event_kind kind;
	unsigned given; /* of enum event_given */

	uint32_t leader; /* the index of its group's leader, which comes first; else its own */
	/** One typed event is a spec for each PMU that has it: each core type of a hybrid CPU, each
	 * box of an uncore; or for each place of a probe. This is the index of the first of them;
	 * else its own. */
	uint32_t primary;

	const char *pmu;	   /* its folder in sysfs, or NULL if the type is a fixed one */
	const struct cpuset *cpus; /* where it may open, or NULL for anywhere */
	const char *cpus_path;	 /* the file that cpus came from, which hotplug changes; or NULL */
	const char *tracepoint;	 /* SYSTEM:EVENT, or NULL */
	const char *filter;	 /* for PERF_EVENT_IOC_SET_FILTER, or NULL */
	const char *cgroup;	 /* as typed, or NULL: see event_cgroup_open() */
	const char *call_graph;	 /* the value of call-graph=, such as "fp" or "no"; or NULL */
	const char *branch_type; /* the value of branch_type=, such as "any" or "no"; or NULL */
	uint32_t stack_size;	 /* the value of stack-size=, or 0 */

	/** A probe's attr is as a recording has it: see event_attr_to_open(). Its bp_type numbers
	 * the places of one name, and its sample_regs_intr has the registers that samples need. */
	struct event_probe probe;

	/* From the vendor's table, for sampling: */
	uint64_t advised_period; /* to use if no rate was asked for, or 0 */
	bool precise_only;	 /* it gives samples only with a precise_ip */

	const char *unit; /* of count * scale; "" for a plain count */
	double scale;
	bool snapshot;	   /* a reading is a level, not a running total */
	bool step_precise; /* lower attr.precise_ip until it opens */
	bool sample_read;  /* :S, the leader's samples carry the group's counts */
	bool auxiliary;	 /* it gives no samples, and runs only so that the next in its group can */
	bool weak_group; /* :W, if the group cannot open, its members may open alone */
	bool count_only; /* the kernel refuses it a period: see event_list_regroup() */
};

/** Groups are contiguous, and never span two hardware PMUs. A zeroed list is empty. */
struct event_list {
	VEC_FIELDS(struct event_spec);
	struct arena arena;
	size_t last_start;	     /* the first spec of the latest event_list_parse() */
	struct probe_finder *finder; /* borrowed; without one, probes are refused */
};

/** Appends the events of one -e option, such as "cycles:u,{cs,faults},sched:*". sys_root is where
 * sysfs is, usually "/sys". After an error the list is as it was.
 * Errors: PC_ERROR_USAGE, whose message has further lines that mark the place, and whose remedy has
 * the nearest names. */
PC_CHECKED struct pc_error *event_list_parse(
	struct event_list *list, const char *sys_root, const char *text);

/** --filter: applies to the events of the latest event_list_parse(), which must take filters. */
PC_CHECKED struct pc_error *event_list_filter(struct event_list *list, const char *filter);

/** -G: gives the comma-separated cgroups to the typed events in order, or a single one to all. An
 * empty name leaves its event without. */
PC_CHECKED struct pc_error *event_list_set_cgroups(struct event_list *list, const char *names);

/* Whether an event has the code of slots, or of one of the shares that it leads. That is what they
 * are only on a PMU that lists slots. */
bool event_is_slots(const struct event_spec *spec);
bool event_is_topdown_share(const struct event_spec *spec);

/** Moves Intel's topdown events into groups that slots leads, and adds slots where it is missing.
 * Both are marked count_only. Call it once the list is whole: indexes change. */
PC_CHECKED struct pc_error *event_list_regroup(struct event_list *list, const char *sys_root);

/** Makes a spec count user space only, and marks its name with :u as perf does: the fallback for a
 * user who may not see the kernel. */
PC_CHECKED struct pc_error *event_list_restrict_to_user(struct event_list *list, size_t index);

void event_list_deinit(struct event_list *list);

/** Where the hierarchy that perf events follow is mounted. False if it is not. */
bool event_cgroup_find_top(const char *proc_root, char folder[static PATH_MAX]);

/** Opens a cgroup's folder, to pass as the pid with PERF_FLAG_PID_CGROUP. The caller closes it. */
PC_CHECKED struct pc_error *event_cgroup_open(const char *proc_root, const char *name, int *ret_fd);

/** Whether it is the machine's root cgroup, and not just a container's. False if it is missing. */
bool event_cgroup_is_root(const char *proc_root, const char *name);

/** Reads where a spec may open now. Only for a spec with a cpus_path. Threads: any. */
PC_CHECKED struct pc_error *event_current_cpus(const struct event_spec *spec, struct cpuset *ret);

/** The attr to pass to the kernel, from one that started as the spec's. spec may be NULL. */
static inline struct perf_event_attr event_attr_to_open(
	const struct event_spec *spec, struct perf_event_attr attr)
{
	if (spec && spec->kind == EVENT_PROBE) {
		attr.config1 = (uintptr_t)spec->probe.target;
		attr.config2 = spec->probe.offset;
		attr.bp_type = 0;
	}
	return attr;
}

static inline bool event_is_kernel_probe(const struct event_spec *spec)
{
	return spec->kind == EVENT_PROBE && spec->name[0] == 'k';
}

/** Whether it counts nanoseconds of CPU time: cpu-clock or task-clock. */
static inline bool event_is_clock(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE &&
		(attr->config == PERF_COUNT_SW_CPU_CLOCK ||
			attr->config == PERF_COUNT_SW_TASK_CLOCK);
}

/** Takes letters p out of the modifiers in an event's name, until it claims at most this level. */
void event_name_limit_precision(char *name, unsigned level);

/** Appends the encoding as "type=4 config=0x1a8 exclude_kernel=1", without fields that are 0. */
void event_describe(const struct event_spec *spec, struct buf *out);
