/* Which events of a header give steps, and where their fields are.
 *
 * Threads: immutable once made, so any number may read it.
 */
#pragma once

#include "perfdata/probe_fields.h"
#include "perfdata/trace_fields.h"
#include "spans/consumer.h"

enum { STATE_BITS = 16 };

struct step_event {
	bool gives_steps;
	uint8_t kind;  /* enum step_kind */
	uint8_t flags; /* that all its steps have */
	bool is_tracepoint;
	/** Its raw data follows the fields of fixed size, and nothing but a cgroup follows that. */
	bool is_plain;
	const struct sample_layout *layout;

	/* Of a tracepoint. A field that it lacks has no name. */
	struct trace_layout trace;
	struct trace_field common_flags, common_pid;
	struct trace_field number, result, arguments[STEP_ARGUMENTS];
	struct trace_field name, priority, state;
	struct trace_field other_id, other_name, other_priority, from_cpu, to_cpu;
	uint8_t state_of_bit[STATE_BITS]; /* enum leave_state, or 0 */
	uint64_t state_mask;		  /* the bits that have one */
	uint64_t no_load_bit;		  /* with it, an uninterruptible thread is only idle */

	struct probe_fields probe;
	uint32_t function;
};

struct step_events {
	const struct perf_header *header;
	VEC(struct step_event) events; /* by their position in the header */
	unsigned sight;		       /* of enum span_sight */
	bool has_migrations;	       /* an event gives STEP_MOVED */
	struct string_vec functions;
	struct arena arena;
};

/** Chooses the events that these kinds of span need: SPAN_BIT() of each. events starts zeroed, and
 * borrows the header, which has tracing data if it has tracepoints. arch may be NULL. Errors:
 * PC_ERROR_UNSUPPORTED if such an event was only sampled, or lacks a field. */
PC_CHECKED struct pc_error *step_events_init(struct step_events *events,
	const struct perf_header *header, const char *arch, unsigned kinds, bool is_live);
void step_events_deinit(struct step_events *events);
