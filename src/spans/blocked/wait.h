/* A wait is a sleep or a wait for a CPU, with its cause and with what ended it. Threads: any. */
#pragma once

#include "spans/blocked/clues.h"
#include "spans/span.h"

enum ender {
	ENDER_UNKNOWN,
	ENDER_NOBODY, /* it was still going on at the end */
	ENDER_HOLDER, /* so it was, and the waker is the thread that holds its lock */
	ENDER_THREAD, /* that woke it, or that left it the CPU */
	ENDER_INTERRUPT,
	ENDER_IDLE_CPU, /* a wait for a CPU that had nothing else to run */
};

struct wait {
	uint64_t from_ns, to_ns;
	struct span_party thread, waker;
	/* Naming a stack reads files. So for a thread that is no target, these three are filled in
	 * only once the wait is to be shown. */
	const struct stack_clues *clues, *waker_clues;
	struct cause cause;
	uint16_t cpu;
	uint8_t kind;	 /* enum span_kind */
	uint8_t outcome; /* enum span_outcome: whole, or else it lasted at least so long */
	uint8_t state;	 /* enum leave_state */
	uint8_t ender;	 /* enum ender */
};

static inline uint64_t wait_length(const struct wait *wait)
{
	return wait->to_ns - wait->from_ns;
}
