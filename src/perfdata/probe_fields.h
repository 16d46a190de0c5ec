/* What a recorded event says about the probe that it is, and the fields of that probe's samples.
 *
 * percore names a probe uprobe:PATH:FUNCTION, uretprobe:PATH:FUNCTION, kprobe:FUNCTION,
 * kretprobe:FUNCTION or usdt:PATH:PROVIDER:NAME, where PATH has no colon. The entry and the return
 * of one function are named alike after the prefix. A name that stands for several places in the
 * code, as static functions and USDT sites can, is borne by an event for each, and their bp_type
 * counts from 0.
 *
 * The probes of 'perf probe' are tracepoints, named probe_FILE:FUNCTION and
 * probe_FILE:FUNCTION__return. Their fields are a tracepoint's, and they seldom carry registers.
 *
 * Nothing here allocates. Threads: any.
 */
#pragma once

#include "perfdata/header.h"

enum probe_kind {
	PROBE_NONE,
	PROBE_USER,	  /* uprobe, uretprobe */
	PROBE_KERNEL,	  /* kprobe, kretprobe */
	PROBE_USDT,	  /* usdt */
	PROBE_TRACEPOINT, /* made by 'perf probe' */
};

enum probe_field {
	PROBE_ARG1,
	PROBE_ARG6 = PROBE_ARG1 + 5,
	PROBE_RETVAL,
	PROBE_FIELD_COUNT,
};

#define PROBE_ARGUMENT_COUNT (PROBE_ARG6 + 1)

/** The largest offset of a slot, either way. */
#define PROBE_SLOT_OFFSET_LIMIT 4088

/** Where a field's value is when the probe is hit. */
struct probe_operand {
	enum {
		OPERAND_ABSENT,
		OPERAND_REGISTER,
		OPERAND_CONSTANT,
		OPERAND_UNREADABLE,
		OPERAND_STACK_SLOT, /* at an offset from the stack pointer */
		OPERAND_FRAME_SLOT, /* or from the frame pointer */
	} kind;
	uint8_t size; /* 1, 2, 4 or 8 bytes */
	bool is_signed;
	int16_t value; /* the constant, the register's PERF_REG_* number, or the slot's offset */
};

/** It borrows from the event's name. */
struct probe_fields {
	enum probe_kind kind;
	bool is_return;
	/** Neither is terminated. function is PROVIDER:NAME for USDT, and never has "__return".
	 * file is PATH, or a tracepoint's system; it is empty for the kernel. */
	const char *function, *file;
	size_t function_length, file_length;

	struct probe_operand operands[PROBE_FIELD_COUNT];
	bool within_function; /* it is not at a function's start, so there are no arguments */
	bool has_registers;   /* its samples carry them, and we know the architecture */
	bool pushes_return;   /* a call puts its return address on the stack */
	uint8_t stack_register, frame_register; /* PERF_REG_* */
};

/** Describes an event. arch is the header's FEATURE_ARCH, and may be NULL. False, with a kind of
 * PROBE_NONE, if it is not a probe. */
bool probe_fields_init(
	struct probe_fields *probe, const struct header_event *event, const char *arch);

/** "arg1" to "arg6", or "retval". */
const char *probe_field_name(enum probe_field field);

/** NULL if the probe's samples have the field. Otherwise a constant clause that says why not, to
 * follow "EVENT has no FIELD: ". */
const char *probe_field_absence(const struct probe_fields *probe, enum probe_field field);

/** Whether the value is an int64_t. Only USDT tells; a function's registers are unsigned. */
static inline bool probe_field_is_signed(const struct probe_fields *probe, enum probe_field field)
{
	return probe->operands[field].is_signed;
}

/** Reads a field from a sample of this probe, widened to 64 bits. False if there is an absence, or
 * if this sample lacks it: a function of a 32-bit process takes its arguments on the stack, and
 * a slot may lie outside what was copied. */
bool probe_field_read(const struct probe_fields *probe, const struct sample *sample,
	enum probe_field field, uint64_t *ret);

/** Reads the stack pointer as the caller has it, which is the same at a call's entry and at its
 * return, and is lower for a deeper call. False if the sample lacks it. */
bool probe_caller_stack_pointer(
	const struct probe_fields *probe, const struct sample *sample, uint64_t *ret);

/* For the recorder. A probe's config1 is a pointer while it is opened, and its config2 a place in
 * a file. In a recording the two say instead where the arguments are. */

/** The registers that samples of a function's probes need, as a mask for sample_regs_intr. */
uint64_t probe_function_registers(const char *arch, bool is_return);

/** The same for the frame pointer, which a slot in the frame needs. */
uint64_t probe_frame_register(const char *arch);

/** Fills config1 and config2. arguments has PROBE_ARGUMENT_COUNT items, or is NULL for those of the
 * calling convention. */
void probe_attr_describe(
	struct perf_event_attr *attr, const struct probe_operand *arguments, bool within_function);
