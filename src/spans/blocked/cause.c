/* The words for each reason. */
#include "spans/blocked/cause.h"

static const struct reason_facts facts[REASONS] = {
	[REASON_NONE] = { "unknown", "sleep", PURPOSE_UNKNOWN },
	[REASON_UNKNOWN] = { "unknown", "sleep", PURPOSE_UNKNOWN },
	[REASON_UNINTERRUPTIBLE] = { "uninterruptible", "uninterruptible sleep", PURPOSE_DELAY },
	[REASON_OTHER] = { "other", "sleep", PURPOSE_DATA },

	[REASON_LOCK] = { "lock", "lock", PURPOSE_DELAY },
	[REASON_ROW_LOCK] = { "lock", "row lock", PURPOSE_DELAY },
	[REASON_INTERPRETER_LOCK] = { "lock", "interpreter lock (GIL)", PURPOSE_DELAY },
	[REASON_JAVA_MONITOR] = { "lock", "lock of a Java monitor", PURPOSE_DELAY },
	/* Python builds its conditions, queues and joins out of its locks. */
	[REASON_PYTHON_LOCK] = { "semaphore", "Python lock or condition", PURPOSE_NOTICE },
	[REASON_BARRIER] = { "barrier", "barrier", PURPOSE_DELAY },
	[REASON_CONDITION] = { "condition", "condition", PURPOSE_NOTICE },
	[REASON_SEMAPHORE] = { "semaphore", "semaphore", PURPOSE_NOTICE },
	[REASON_FUTEX] = { "futex", "futex", PURPOSE_NOTICE },
	[REASON_JOIN] = { "join", "join", PURPOSE_JOIN },

	[REASON_FSYNC] = { "fsync", "fsync", PURPOSE_DELAY },
	[REASON_FDATASYNC] = { "fsync", "fdatasync", PURPOSE_DELAY },
	[REASON_SYNC_RANGE] = { "fsync", "sync_file_range", PURPOSE_DELAY },
	[REASON_SYNC] = { "fsync", "sync", PURPOSE_DELAY },
	[REASON_MSYNC] = { "fsync", "msync", PURPOSE_DELAY },
	[REASON_FILE_READ] = { "file_io", "file read", PURPOSE_DELAY },
	[REASON_FILE_WRITE] = { "file_io", "file write", PURPOSE_DELAY },
	[REASON_FILE_IO] = { "file_io", "file I/O", PURPOSE_DELAY },
	[REASON_FILE_LOCK] = { "file_lock", "file lock", PURPOSE_DELAY },
	[REASON_ASYNC_IO] = { "async_io", "asynchronous I/O", PURPOSE_DATA },

	[REASON_READ] = { "other", "read", PURPOSE_DATA },
	[REASON_WRITE] = { "other", "write", PURPOSE_DELAY },
	[REASON_PIPE_READ] = { "pipe", "pipe read", PURPOSE_DATA },
	[REASON_PIPE_WRITE] = { "pipe", "pipe write", PURPOSE_DELAY },
	[REASON_PIPE_OPEN] = { "pipe", "pipe open", PURPOSE_EVENT },
	[REASON_SOCKET_READ] = { "socket", "socket read", PURPOSE_DATA },
	[REASON_SOCKET_WRITE] = { "socket", "socket write", PURPOSE_DELAY },
	[REASON_SOCKET_CONNECT] = { "socket", "socket connect", PURPOSE_DELAY },
	[REASON_SOCKET_ACCEPT] = { "socket", "socket accept", PURPOSE_EVENT },
	[REASON_TERMINAL_READ] = { "terminal", "terminal read", PURPOSE_EVENT },
	[REASON_TERMINAL_WRITE] = { "terminal", "terminal write", PURPOSE_DELAY },
	[REASON_QUEUE_READ] = { "queue", "message queue read", PURPOSE_DATA },
	[REASON_QUEUE_WRITE] = { "queue", "message queue write", PURPOSE_DELAY },
	[REASON_EVENT] = { "event", "event", PURPOSE_EVENT },
	[REASON_POLL] = { "poll", "poll", PURPOSE_EVENT },

	[REASON_CHILD] = { "child", "child", PURPOSE_CHILD },
	[REASON_SIGNAL] = { "signal", "signal", PURPOSE_EVENT },
	[REASON_TIMER] = { "timer", "timer", PURPOSE_TIME },
	[REASON_PAGE_FAULT] = { "page_fault", "page fault", PURPOSE_DELAY },
	[REASON_KERNEL_LOCK] = { "kernel_lock", "kernel lock", PURPOSE_DELAY },
	[REASON_KERNEL_IDLE] = { "kernel_idle", "kernel thread without work", PURPOSE_NOTHING },
	[REASON_GO_IDLE] = { "condition", "Go thread without work", PURPOSE_NOTHING },
	[REASON_STOPPED] = { "stopped", "stopped", PURPOSE_DELAY },
	[REASON_RUN_QUEUE] = { "run_queue", "run queue", PURPOSE_CPU },
};

const struct reason_facts *reason_facts(enum reason reason)
{
	return &facts[reason];
}

void cause_put_name(struct buf *out, const struct cause *cause)
{
	buf_puts(out, facts[cause->reason].words);
	if (cause->form == CAUSE_PLAIN)
		return;
	buf_puts(out, cause->form == CAUSE_FUNCTION ? " in " : " ");
	if (cause->text)
		buf_puts(out, cause->text);
	if (cause->form == CAUSE_DESCRIPTOR) {
		buf_puts(out, "fd ");
		buf_decimal(out, cause->number, 0, ' ');
	} else if (cause->number) {
		buf_puts(out, cause->form == CAUSE_VARIABLE ? "+0x" : "0x");
		buf_hex(out, cause->number, 0, '0');
	}
}
