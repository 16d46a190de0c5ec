/* One step up a copied stack. Nothing outside the copy is ever read. Threads: any. */
#pragma once

#include "base/cursor.h"
#include "symbols/unwind/rule.h"

struct unwind_frame {
	const struct unwind_arch *arch;
	const uint8_t *stack;
	uint64_t stack_start, stack_size;

	uint64_t pc;
	bool pc_is_exact; /* the code was interrupted there; else it is a return address */
	uint32_t known;	  /* a bit for each register that has its value */
	uint64_t registers[UNWIND_REGISTERS];
	uint64_t floor; /* the callers' frames lie at or above this */
};

enum unwind_step {
	STEP_CALLER,
	STEP_OUTERMOST,
	STEP_PAST_COPY, /* the caller's frame lies beyond what was copied */
	STEP_LOST,
};

/** Turns frame into its caller's, by the rule for its address. Without a rule, or with NULL, it
 * follows the frame pointer, if that points up the stack. */
enum unwind_step unwind_step(struct unwind_frame *frame, const struct unwind_rule *rule);

/** The same, for an architecture whose words have four bytes. */
enum unwind_step unwind_step_32_bit(struct unwind_frame *frame, const struct unwind_rule *rule);
