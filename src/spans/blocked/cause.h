/* Why a thread was blocked, as a plain value and in a user's words. Threads: any. */
#pragma once

#include "base/buf.h"

enum reason {
	REASON_NONE, /* a clue that says nothing */
	REASON_UNKNOWN,
	REASON_UNINTERRUPTIBLE,
	REASON_OTHER, /* in a system call of which nothing more is known */

	REASON_LOCK,
	REASON_ROW_LOCK,
	REASON_INTERPRETER_LOCK,
	REASON_JAVA_MONITOR,
	REASON_PYTHON_LOCK,
	REASON_BARRIER,
	REASON_CONDITION,
	REASON_SEMAPHORE,
	REASON_FUTEX,
	REASON_JOIN,

	REASON_FSYNC,
	REASON_FDATASYNC,
	REASON_SYNC_RANGE,
	REASON_SYNC,
	REASON_MSYNC,
	REASON_FILE_READ,
	REASON_FILE_WRITE,
	REASON_FILE_IO,
	REASON_FILE_LOCK,
	REASON_ASYNC_IO,

	REASON_READ, /* of a descriptor whose kind is not known */
	REASON_WRITE,
	REASON_PIPE_READ,
	REASON_PIPE_WRITE,
	REASON_PIPE_OPEN,
	REASON_SOCKET_READ,
	REASON_SOCKET_WRITE,
	REASON_SOCKET_CONNECT,
	REASON_SOCKET_ACCEPT,
	REASON_TERMINAL_READ,
	REASON_TERMINAL_WRITE,
	REASON_QUEUE_READ,
	REASON_QUEUE_WRITE,
	REASON_EVENT,
	REASON_POLL,

	REASON_CHILD,
	REASON_SIGNAL,
	REASON_TIMER,
	REASON_PAGE_FAULT,
	REASON_KERNEL_LOCK,
	REASON_KERNEL_IDLE,
	REASON_GO_IDLE,
	REASON_STOPPED,
	REASON_RUN_QUEUE,
	REASONS,
};

/** What a thread is after when it waits for a reason. idle_rule.h goes by this. */
enum purpose {
	PURPOSE_DELAY,	 /* to get on with its work */
	PURPOSE_CPU,	 /* the same, but it is not blocked */
	PURPOSE_DATA,	 /* a reply, or its next request */
	PURPOSE_NOTICE,	 /* a result, or its next job */
	PURPOSE_EVENT,	 /* the same, though far more often its next job */
	PURPOSE_TIME,	 /* a pause in its work, or its next round */
	PURPOSE_CHILD,	 /* the end of a process */
	PURPOSE_JOIN,	 /* the end of a thread */
	PURPOSE_NOTHING, /* it is known to have no work */
	PURPOSE_UNKNOWN,
};

struct reason_facts {
	const char *kind;  /* for JSON: "lock", "file_io"... */
	const char *words; /* with which a cause's name starts */
	enum purpose purpose;
};

const struct reason_facts *reason_facts(enum reason reason);

/** What is waited for, or else where. */
enum cause_form {
	CAUSE_PLAIN,
	CAUSE_PATH,	  /* text */
	CAUSE_DESCRIPTOR, /* number */
	CAUSE_VARIABLE,	  /* text, and number is the offset in it */
	CAUSE_ADDRESS,	  /* number */
	CAUSE_FUNCTION,	  /* text; also a system call */
};

/** It has no padding, so that it can be interned. */
struct cause {
	const char *text; /* untrusted bytes; borrowed until the run has ended */
	uint64_t number;
	uint32_t pid;	 /* whose address or descriptor it is; 0 if that does not matter */
	uint16_t reason; /* enum reason */
	uint16_t form;	 /* enum cause_form */
};

static inline enum purpose cause_purpose(const struct cause *cause)
{
	return reason_facts(cause->reason)->purpose;
}

/** Appends raw bytes: "lock accounts+0x40", "fdatasync /var/db/log", "timer". */
void cause_put_name(struct buf *out, const struct cause *cause);
