/* A span is a stretch of one thread's time, with a start and an end. Every latency view reads
 * spans.
 *
 * Names are untrusted bytes. Threads: any; a span may be copied freely, and its stacks live until
 * the run has ended.
 */
#pragma once

#include "spans/step.h"

enum span_kind {
	SPAN_SYSCALL,
	SPAN_CALL,
	SPAN_SLEEP,    /* from leaving a CPU to being woken */
	SPAN_CPU_WAIT, /* from being woken or preempted to running */
	SPAN_RUN,      /* on one CPU, from one switch to the next */
	SPAN_KINDS,
};

#define SPAN_BIT(kind) (1U << (kind))
#define SPANS_OF_SCHEDULER (SPAN_BIT(SPAN_SLEEP) | SPAN_BIT(SPAN_CPU_WAIT) | SPAN_BIT(SPAN_RUN))

/** Only a whole span has a true length. Time is never invented: the ends of the others are the
 * nearest times that are known. */
enum span_outcome {
	SPAN_WHOLE,
	/** Its start was not seen, so it has no arguments or stack. A sleep or a run then begins
	 * where the watching did, and lasted at least so long; the other kinds have no length. */
	SPAN_NO_START,
	/** It was still going on when the watching ended, and lasted at least so long. */
	SPAN_UNFINISHED,
	/** The thread ended inside it, or a longjmp left it. It has no length. */
	SPAN_NO_RETURN,
	/** It crosses a loss, a pause, a gap or a CPU that was not watched, or the steps contradict
	 * each other. Its start and its end may not belong together. */
	SPAN_UNKNOWN,
	SPAN_OUTCOMES,
};

enum span_flags {
	SPAN_OF_TARGET = 1 << 0,  /* the request's filters keep it */
	SPAN_32_BIT = 1 << 1,	  /* as STEP_32_BIT */
	SPAN_IN_SYSCALL = 1 << 2, /* a sleep, with the number and arguments of its system call */
	SPAN_HAS_WAKER = 1 << 3,  /* a sleep or a wait for a CPU */
	SPAN_WOKEN_BY_INTERRUPT = 1 << 4, /* then only the waker's kernel frames mean anything */
	SPAN_PREEMPTED = 1 << 5,	  /* a wait for a CPU; its waker is who took the CPU */
	SPAN_WITH_CPU_WAIT =
		1 << 6, /* a sleep with no wake-up on record: it ends as the thread runs */
};

struct span_party {
	const struct span_stack *stack; /* may be NULL */
	uint32_t id;			/* as in struct step */
	uint32_t pid, tid;		/* the pid is STEP_NO_ID where it never showed */
	struct thread_name name;
};

struct span {
	uint64_t from_ns, to_ns;
	struct span_party thread; /* its stack is that of the start, or of the sleep before */
	struct span_party waker;  /* only with SPAN_HAS_WAKER or SPAN_PREEMPTED */
	uint64_t cgroup;	  /* as in struct step */
	uint16_t cpu;		  /* where it began; for a wait for a CPU, the one that it got */
	uint16_t flags;		  /* of enum span_flags */
	uint8_t kind;		  /* enum span_kind */
	uint8_t outcome;	  /* enum span_outcome */
	uint8_t state;		  /* of a sleep, and at the end of a run: enum leave_state */

	/* Of a system call or a function, as in struct step_call. */
	int64_t number, result;
	uint64_t arguments[STEP_ARGUMENTS];
};

static inline uint64_t span_length(const struct span *span)
{
	return span->to_ns - span->from_ns;
}
