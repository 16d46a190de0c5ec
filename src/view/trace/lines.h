/* A line for each system call, in perf trace's layout or as JSON. Threads: one at a time.
 *
 * Lines wait in a queue until the names of their descriptors are settled.
 */
#pragma once

#include "view/trace/call_text.h"
#include "view/trace/trace.h"

struct stack_names;

enum line_kind {
	LINE_CALL,
	LINE_BLOCKED,	/* of a call that is still going on */
	LINE_UNDER_WAY, /* of one that was going on before the run */
	LINE_CONTINUED, /* of the end of such a call */
	LINE_GAP,	/* the span has only the times in which calls may be missing */
};

struct trace_line {
	struct traced_call call;
	enum line_kind kind;
	uint64_t ready_ns; /* it may be written once the spans have caught up with this time */
};

/** Start with zeroes, and set the first four. What they point to is borrowed. */
struct trace_lines {
	const struct trace_options *options;
	struct call_forms *forms;
	struct stack_names *names;
	uint64_t start_ns; /* times count from here */

	VEC(struct trace_line) queue;
	size_t first; /* those before it have been written */
	struct buf out, scratch;
};

/** Takes the line's files, even if it fails. */
PC_CHECKED struct pc_error *trace_lines_add(struct trace_lines *lines, struct trace_line *line);

/** Writes those that are ready by that time. */
PC_CHECKED struct pc_error *trace_lines_write(struct trace_lines *lines, uint64_t time_ns);

void trace_lines_deinit(struct trace_lines *lines);
