/* What the files of the joiner share. */
#pragma once

#include "base/map.h"
#include "spans/joiner.h"
#include "spans/step_events.h"

enum thread_phase { PHASE_UNSEEN, PHASE_RUNNING, PHASE_SLEEPING, PHASE_WAITING, PHASE_ENDED };

struct joined_thread {
	struct span_thread shown;
	bool is_identified; /* it has taken a step itself, which tells its process and its cgroup */
	bool is_followed;   /* its steps have STEP_OF_TARGET */
	VEC(struct span) held; /* the spans that wait for its next step: see joiner.c */

	/* Where it stands with the scheduler, and since when. */
	uint8_t phase; /* enum thread_phase */
	uint8_t state; /* in which it last left a CPU */
	bool lacks_start;
	bool has_moved; /* since it last ran, a step has shown it on another CPU */
	uint16_t cpu;
	uint16_t waker_flags; /* of enum span_flags: what waker is; 0 if it is nobody */
	uint64_t since_ns;
	uint64_t left_ns;  /* when it last left a CPU */
	uint64_t moved_ns; /* of its last STEP_MOVED */
	const struct span_stack *stack;
	struct span_party waker;

	bool has_syscall;
	struct step syscall;
	VEC(struct step) calls; /* outermost first */
};

struct span_joiner {
	struct span_joiner_options options;
	struct span_consumer *consumer;
	struct span_source source;
	bool has_begun;
	struct map threads; /* by id */
	/** Switch records go on for a moment after a thread's exit: id -> the time of that. */
	struct map exited;
	size_t exited_limit; /* at this many, the old ones are dropped */
	bool ids_are_hosts;  /* they are not the tids of our pid namespace */
	uint64_t now_ns;
	uint64_t blind_until_ns;   /* a span that began before this cannot be believed */
	uint64_t counted_blind_ns; /* the blind time before this is in some period */
	struct span_period period;
	uint32_t running[CPUSET_LIMIT]; /* by CPU: the id that its last switch brought */
};

/** Gives a span of this thread to the consumer, now or at the thread's next step. It sets
 * SPAN_OF_TARGET. */
PC_CHECKED struct pc_error *joiner_emit(
	struct span_joiner *joiner, struct joined_thread *thread, struct span *span);

/* joiner_calls.c */

/** Takes a step that enters or leaves a system call or a function. */
PC_CHECKED struct pc_error *joiner_take_call(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *step);

/** A thread that execs takes the id of its process's first thread. If the step is the return of
 * such an exec, this gives the thread as it was known when it made the call; else NULL. */
struct joined_thread *joiner_find_exec_caller(const struct span_joiner *joiner,
	const struct joined_thread *thread, const struct step *step);

/** Ends the thread's open calls, as SPAN_UNFINISHED or SPAN_NO_RETURN. */
PC_CHECKED struct pc_error *joiner_end_calls(
	struct span_joiner *joiner, struct joined_thread *thread, enum span_outcome outcome);

/* joiner_scheduler.c. A thread is NULL where it is the idle task, or where the step has none. */

/** The thread has taken a step, so it is running. */
PC_CHECKED struct pc_error *joiner_see_running(
	struct span_joiner *joiner, struct joined_thread *thread, const struct step *step);
PC_CHECKED struct pc_error *joiner_leave(struct span_joiner *joiner, struct joined_thread *thread,
	const struct step *step, uint8_t state, const struct joined_thread *next);
PC_CHECKED struct pc_error *joiner_arrive(
	struct span_joiner *joiner, struct joined_thread *thread, uint16_t cpu);
PC_CHECKED struct pc_error *joiner_wake(struct span_joiner *joiner,
	const struct joined_thread *waker, struct joined_thread *woken, const struct step *step);

/** Another thread has shown up on the CPU that this one was last seen to get. */
PC_CHECKED struct pc_error *joiner_lose_track(
	struct span_joiner *joiner, struct joined_thread *thread, uint16_t cpu);

/** Ends the thread's open sleep, wait or run, as SPAN_UNFINISHED or SPAN_UNKNOWN. */
PC_CHECKED struct pc_error *joiner_end_phase(
	struct span_joiner *joiner, struct joined_thread *thread, enum span_outcome outcome);
