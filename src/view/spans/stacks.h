/* Named stacks as text and as JSON. Threads: any. */
#pragma once

#include "base/jsonw.h"
#include "spans/stack_names.h"

/** Some of a stack's frames, leaf first. */
struct stack_part {
	const struct named_frame *const *frames;
	uint32_t depth;
	bool is_cut; /* callers are missing */
};

static inline struct stack_part stack_whole(const struct named_stack *stack)
{
	return (struct stack_part){ stack->frames, stack->depth, stack->is_cut };
}

static inline struct stack_part stack_in_kernel(const struct named_stack *stack)
{
	return (struct stack_part){ stack->frames, stack->kernel_depth };
}

static inline struct stack_part stack_in_program(const struct named_stack *stack)
{
	return (struct stack_part){ stack->frames + stack->kernel_depth,
		stack->depth - stack->kernel_depth, stack->is_cut };
}

/** The frames nearest to the leaf, at most so many. */
static inline struct stack_part stack_clipped(struct stack_part part, uint32_t depth)
{
	return depth < part.depth ? (struct stack_part){ part.frames, depth, true } : part;
}

/** The function, or "libc.so.6+0x891f0" where there is none. */
void stack_put_frame(struct buf *out, const struct named_frame *frame);

/** A line for each frame, with its object. */
void stack_put_lines(struct buf *out, struct stack_part part, size_t indent);

/** "read <- load <- main", without a newline. */
void stack_put_chain(struct buf *out, struct stack_part part);

/** An array of objects with sym and dso, and with inlined or kernel where they are true. */
void stack_json(struct jsonw *json, const char *key, struct stack_part part);
