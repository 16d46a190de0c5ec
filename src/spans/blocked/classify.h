/* From a sleep's state, its system call and the clues of its stack to its cause.
 *
 * Any of the evidence may be missing, and the cause is then the less precise.
 * Threads: one at a time.
 */
#pragma once

#include "spans/blocked/clues.h"
#include "spans/descriptors.h"

struct classifier;

/** arch is as in struct span_source. */
PC_CHECKED struct pc_error *classifier_create(const char *arch, struct classifier **ret);
void classifier_destroy(struct classifier *classifier);

struct diagnosis {
	struct cause cause; /* its texts live as long as the clues' stack and the input */
	int fd;		    /* whose name would tell more; else -1 */
	uint64_t address;   /* of the futex; else 0 */
	bool is_mutex;	    /* the call's first argument is a private mutex of glibc */
};

/** Names a futex by the variable that it lies in, if input is not NULL. Live, the input's tasks
 * must still know the span's end. */
PC_CHECKED struct pc_error *classify(struct classifier *classifier, const struct span *span,
	const struct stack_clues *clues, const struct input *input, struct diagnosis *ret);

/** Whether a sleep in this system call can be on the descriptor that is its first argument. */
bool classifier_wants_descriptor(
	const struct classifier *classifier, bool is_32_bit, int64_t number);

/** Whether it is the call that takes up an interrupted one. */
bool classifier_is_restart(const struct classifier *classifier, const struct span *span);

/** Adds what the name of diagnosis.fd tells. The cause borrows the name's text. */
void cause_take_descriptor(struct cause *cause, const struct descriptor_name *name);
