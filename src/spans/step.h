/* A step is one thing that a thread did, as a plain value: what a record means to the pairing.
 *
 * Names are untrusted bytes. Threads: any; a step may be copied freely.
 */
#pragma once

#include <string.h>

#include "base/macros.h"

struct span_stack;

#define STEP_NO_ID UINT32_MAX
#define STEP_ARGUMENTS 6

/** A thread's name. It is terminated, and padded with zeroes. */
struct thread_name {
	char text[16];
};

static inline struct thread_name thread_name_of(const char *text)
{
	struct thread_name name = { 0 };
	memcpy(name.text, text, strnlen(text, sizeof(name.text) - 1));
	return name;
}

enum step_kind {
	STEP_SYSCALL,	     /* enters a system call: see call */
	STEP_SYSCALL_RETURN, /* call, with its result */
	STEP_CALL,	     /* enters a probed function: call */
	STEP_RETURN,	     /* call, with its result */

	/* From the scheduler's tracepoints. */
	STEP_SWITCH,  /* leaves the CPU to the other thread: sched */
	STEP_WAKE,    /* wakes the other thread: sched */
	STEP_MIGRATE, /* gives the other thread another CPU: sched */

	/* From switch records, which are all that a plain user gets. */
	STEP_LEAVE, /* sched, with no other thread */
	STEP_ARRIVE,

	/* From the samples of software events, in recordings. */
	STEP_STACK, /* is about to leave its CPU, with this stack */
	STEP_MOVED, /* has just arrived, and last ran on another CPU */

	STEP_EXIT,
	STEP_BLIND,   /* of no thread: steps may be missing from now until blind.until_ns */
	STEP_OFFLINE, /* of no thread: the CPU goes offline, perhaps after a few more steps */
};

enum step_flags {
	STEP_OF_TARGET = 1 << 0, /* its process is among those that were asked for */
	STEP_32_BIT = 1 << 1,	 /* its process has the system calls of i386, or of 32-bit Arm */
	/** A wake-up by an interrupt, soft or hard: the thread only happened to be running. */
	STEP_IN_INTERRUPT = 1 << 2,
	STEP_NEW_THREAD = 1 << 3, /* the wake-up that starts the other thread's life */
	/** The interrupt is a soft one. The thread may have raised it, as a sender on loopback
	   does. */
	STEP_IN_SOFT_INTERRUPT = 1 << 4,
};

/** In which state a thread leaves its CPU. The values are the letters that ps shows. */
enum leave_state {
	LEAVE_RUNNABLE = 'R',
	LEAVE_SLEEPING = 'S',
	LEAVE_UNINTERRUPTIBLE = 'D',
	LEAVE_STOPPED = 'T',
	LEAVE_TRACED = 't',
	LEAVE_DEAD = 'X',
	LEAVE_ZOMBIE = 'Z',
	LEAVE_PARKED = 'P',
	LEAVE_IDLE = 'I', /* a kernel thread without work */
};

struct step_call {
	/** Of the system call, which the program chose and may be anything; or the function's place
	 * in span_source.functions. */
	int64_t number;
	uint64_t stack_pointer; /* of a function; 0 if it is not known */
	union {
		uint64_t arguments[STEP_ARGUMENTS];
		int64_t result;
	};
};

struct step_sched {
	uint32_t other_id; /* as struct step's id */
	uint32_t to_cpu;   /* of a wake-up or a migration */
	uint32_t from_cpu; /* of a migration */
	int16_t priority, other_priority;
	uint8_t state; /* enum leave_state */
	struct thread_name other_name;
};

struct step {
	uint64_t time_ns;
	const struct span_stack *stack; /* NULL if the record had none */
	uint64_t cgroup;		/* the kernel's id of the thread's cgroup; 0: not known */
	/** The number by which steps refer to the thread that was running; 0 for every CPU's idle
	 * task. It is the tid, except that the scheduler speaks of the host's pid namespace. */
	uint32_t id;
	uint32_t pid, tid; /* to show; the pid is STEP_NO_ID if the thread was reaped already */
	uint16_t cpu;	   /* below CPUSET_LIMIT */
	uint8_t kind;	   /* enum step_kind */
	uint8_t flags;	   /* of enum step_flags */
	struct thread_name name;
	union {
		struct step_call call;
		struct step_sched sched;
		struct {
			uint64_t until_ns, lost_events;
		} blind;
	};
};
