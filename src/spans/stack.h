/* The stacks of spans: frames that are placed in objects, and not yet named.
 *
 * A stack never changes and never moves, so any thread that is given one may read it until its
 * store is destroyed. Threads: one at a time adds to each store.
 */
#pragma once

#include "profile/resolve.h"

struct span_stack {
	uint64_t hash; /* of the frames: equal stacks have the same in any store, and it is not 0 */
	const struct input *input; /* whose objects the frames are in */
	uint32_t depth;
	uint32_t kernel_depth; /* so many of the first frames are the kernel's */
	enum stack_cut cut;
	bool with_inlines; /* it was unwound from a copy, and so script shows inlined calls too */
	bool is_broken; /* its walk by frame pointers found no caller in the program, or went astray
			 */
	/** Leaf first. Processes share a stack wherever their code is loaded, so each address is 0.
	 */
	struct frame frames[];
};

struct span_stacks;

/** It allocates nothing once it is made, and touches its memory only as it fills. */
PC_CHECKED struct pc_error *span_stacks_create(size_t max_bytes, struct span_stacks **ret);
void span_stacks_destroy(struct span_stacks *stacks);
PC_DEFINE_SCOPED(span_stacks)

/** The stack of a sample of that input, with at most max_depth (1 or more) frames. NULL if the
 * sample has no call chain, or if the store is full. The input must outlive the store.
 *
 * Live, it may wait 20 ms for the names of JIT code. The store holds the objects of that code, but
 * their names last only if live_jit_release() is not called. */
const struct span_stack *span_stacks_add(struct span_stacks *stacks, const struct input *input,
	struct resolver *resolver, const struct sample *sample, uint32_t max_depth);

/** How often a stack did not fit. Threads: any. */
uint64_t span_stacks_refused(const struct span_stacks *stacks);
