/* The summary of system calls: the shared report of spans, with errors. Threads: one at a time. */
#pragma once

#include "view/trace/call_text.h"
#include "view/trace/trace.h"

struct stack_names;

/** The words of a key. Those that differ only in the error are one row. */
enum trace_key_word {
	KEY_OWNER, /* the pid and the tid, as far as the summary is split */
	KEY_NUMBER,
	KEY_IS_32_BIT, /* whose number that is: a call of both ABIs has the 64-bit one */
	KEY_ERROR,
};

struct trace_summary {
	const struct trace_options *options;
	struct call_forms *forms;
	struct stack_names *names;
};

PC_CHECKED struct pc_error *trace_summary_write(const struct trace_summary *summary,
	const struct span_source *source, const struct span_period *period);
