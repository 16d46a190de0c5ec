/* Probes as events: uprobe:, uretprobe:, kprobe:, kretprobe: and usdt:.
 *
 * They open through the kernel's uprobe and kprobe PMUs, and end with their descriptors. This file
 * has their syntax and their attrs. Where in a file a function lies is for a finder to say, since
 * that takes symbols. Threads: as the source.
 */
#pragma once

#include "sys/event/resolve.h"

/** The most places in the code that one typed probe may stand for. */
#define PROBE_PLACE_LIMIT 1024

enum probe_family { PROBE_FAMILY_USER, PROBE_FAMILY_KERNEL, PROBE_FAMILY_USDT };

struct probe_request {
	enum probe_family family;
	bool is_return;
	bool forced;	      /* the user vouches that no exception passes through */
	const char *path;     /* NULL for the kernel */
	const char *function; /* for USDT, [PROVIDER:]NAME */
};

/** One breakpoint. Its strings belong to the finder. */
struct probe_place {
	const char *name; /* of its event, after the prefix */
	struct event_probe where;
	uint64_t semaphore_offset;
	/** An entry's sample_regs_intr, and the config1 and config2 that a recording is to have. */
	struct perf_event_attr fields;
	uint64_t result_registers; /* a return's sample_regs_intr */
	bool is_stepped; /* the kernel runs its instruction out of line, which takes a second trap
			  */
};

struct probe_places {
	VEC_FIELDS(struct probe_place);
};

/** Embed it in your own object, which must outlive the events. */
struct probe_finder {
	/** Appends at least one place. Those of one name follow each other, and are one event. */
	struct pc_error *(*find)(struct probe_finder *finder, const struct probe_request *request,
		struct probe_places *out);
};

/** Whether an event that starts at text is a probe. */
bool probe_has_prefix(const char *text);

/** The length of the probe that starts at text, up to any terms. A path has slashes, and a function
 * may have commas, blanks and braces. */
size_t probe_head_length(const char *text);

/** As event_resolve(), for a probe. */
PC_CHECKED struct pc_error *probe_resolve(struct event_source *source, const char *text,
	const struct typed_event *typed, struct spec_vec *out);

/** Appends events for places that have been found already. */
PC_CHECKED struct pc_error *event_list_add_probes(struct event_list *list, const char *sys_root,
	const struct probe_request *request, const struct probe_places *places);

/** Errors: this kernel has no such probes, or this user may not place them. */
PC_CHECKED struct pc_error *probe_check_access(const char *sys_root, enum probe_family family);

/** Whether the kernel takes a probe at that place of its own. */
bool probe_opens_in_kernel(const char *sys_root, struct event_probe where, bool is_return);

/** Consumes the error of opening an event, and gives it the right remedy if spec is a probe. spec
 * may be NULL. */
PC_CHECKED struct pc_error *probe_explain(const struct event_spec *spec, struct pc_error *error);
