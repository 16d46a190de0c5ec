/* The consumer of spans behind percore trace: a line for each system call, a summary, or both.
 *
 * Threads: as any consumer.
 */
#pragma once

#include "spans/descriptors.h"
#include "view/spans/rows.h"

enum trace_split { TRACE_IN_TOTAL, TRACE_BY_THREAD, TRACE_BY_PROCESS };

/** It must outlive the view, and its fd may be set until the run begins. */
struct trace_options {
	/* Which calls. */
	struct string_vec lists; /* as syscall_choice_parse() takes them */
	uint64_t least_ns;
	bool only_failures;
	struct u32_vec ignored_pids;

	int fd;
	bool json;

	bool with_lines;
	bool full_times;
	bool without_comms, with_cpus;
	struct u32_vec pids,
		tids;	     /* the calls that these are blocked in at the start are shown too */
	uint64_t line_limit; /* the run ends after so many calls; 0: none */
	struct descriptors_options descriptors; /* but for the arch */

	bool with_summary;
	enum trace_split split;
	enum span_order order;
	bool histogram;
	unsigned row_limit;
};

struct trace_view;

PC_CHECKED struct pc_error *trace_view_create(
	const struct trace_options *options, struct trace_view **ret);
void trace_view_destroy(struct trace_view *view);
PC_DEFINE_SCOPED(trace_view)

/** For a live run, before it: checks the lists, and appends a filter for the raw_syscalls
 * tracepoints if one saves cost. */
PC_CHECKED struct pc_error *trace_view_prepare(
	struct trace_view *view, const char *arch, struct buf *filter);

struct span_consumer *trace_view_consumer(struct trace_view *view);
