/* Weighs the evidence about a sleep.
 *
 * The kernel's frames come first where they show that the system call is beside the point: a stop,
 * a page fault, a lock of the kernel. Then comes the call, and then the kernel's frames again, for
 * calls such as read that can wait for many things. The program's frames come last. They tell what
 * a futex is for, and that a sleep which looks like a wait for work is one for a lock.
 */
#include "spans/blocked/classify.h"

#include <fcntl.h>
#include <linux/futex.h>

#include "perfdata/sample.h"
#include "profile/data_places.h"
#include "sys/syscalls.h"
#include "tasks/tasks.h"

/** Each process adds places, so the table is made anew once it has so many. */
enum { PLACE_LIMIT = 1 << 16 };

/** Of Linux 5.14, and so not in every header. */
enum { FUTEX_LOCK_PI_2 = 13 };

/** The words of glibc's locks while a thread waits. */
enum { CONTENDED = 2, CONTENDED_BY_WRITER = 3 };

/** What a call's arguments tell. */
enum arguments {
	ARGUMENTS_NOTHING,
	ARGUMENTS_FD,	     /* the first is a descriptor */
	ARGUMENTS_FCNTL,     /* so it is here, and the second is a command */
	ARGUMENTS_FUTEX,     /* an address, an operation and a value */
	ARGUMENTS_ADDRESS,   /* the first is that of a futex */
	ARGUMENTS_SELECT,    /* the first is the number of descriptors */
	ARGUMENTS_POLL,	     /* the second is */
	ARGUMENTS_RESTART,   /* they are in an earlier call */
	ARGUMENTS_MAY_VFORK, /* nothing, but it can wait for the child */
};

struct call {
	const char *name;
	uint8_t reason, arguments;
};

static const struct call calls[] = {
	{ "futex", REASON_FUTEX, ARGUMENTS_FUTEX },
	{ "futex_time64", REASON_FUTEX, ARGUMENTS_FUTEX },
	{ "futex_time32", REASON_FUTEX, ARGUMENTS_FUTEX },
	{ "futex_wait", REASON_FUTEX, ARGUMENTS_ADDRESS },
	{ "futex_waitv", REASON_FUTEX },
	{ "semop", REASON_SEMAPHORE },
	{ "semtimedop", REASON_SEMAPHORE },
	{ "semtimedop_time64", REASON_SEMAPHORE },

	{ "fsync", REASON_FSYNC, ARGUMENTS_FD },
	{ "fdatasync", REASON_FDATASYNC, ARGUMENTS_FD },
	{ "sync_file_range", REASON_SYNC_RANGE, ARGUMENTS_FD },
	{ "sync_file_range2", REASON_SYNC_RANGE, ARGUMENTS_FD },
	{ "syncfs", REASON_SYNC, ARGUMENTS_FD },
	{ "sync", REASON_SYNC },
	{ "msync", REASON_MSYNC },
	{ "flock", REASON_FILE_LOCK, ARGUMENTS_FD },
	{ "fcntl", REASON_NONE, ARGUMENTS_FCNTL },
	{ "fcntl64", REASON_NONE, ARGUMENTS_FCNTL },
	{ "fallocate", REASON_NONE, ARGUMENTS_FD },
	{ "ftruncate", REASON_NONE, ARGUMENTS_FD },
	{ "getdents64", REASON_NONE, ARGUMENTS_FD },
	{ "io_getevents", REASON_ASYNC_IO },
	{ "io_pgetevents", REASON_ASYNC_IO },
	{ "io_uring_enter", REASON_ASYNC_IO },

	{ "read", REASON_READ, ARGUMENTS_FD },
	{ "readv", REASON_READ, ARGUMENTS_FD },
	{ "pread64", REASON_READ, ARGUMENTS_FD },
	{ "preadv", REASON_READ, ARGUMENTS_FD },
	{ "preadv2", REASON_READ, ARGUMENTS_FD },
	{ "write", REASON_WRITE, ARGUMENTS_FD },
	{ "writev", REASON_WRITE, ARGUMENTS_FD },
	{ "pwrite64", REASON_WRITE, ARGUMENTS_FD },
	{ "pwritev", REASON_WRITE, ARGUMENTS_FD },
	{ "pwritev2", REASON_WRITE, ARGUMENTS_FD },
	{ "recvfrom", REASON_SOCKET_READ },
	{ "recvmsg", REASON_SOCKET_READ },
	{ "recvmmsg", REASON_SOCKET_READ },
	{ "sendto", REASON_SOCKET_WRITE },
	{ "sendmsg", REASON_SOCKET_WRITE },
	{ "sendmmsg", REASON_SOCKET_WRITE },
	{ "connect", REASON_SOCKET_CONNECT },
	{ "accept", REASON_SOCKET_ACCEPT },
	{ "accept4", REASON_SOCKET_ACCEPT },
	{ "msgrcv", REASON_QUEUE_READ },
	{ "mq_timedreceive", REASON_QUEUE_READ },
	{ "msgsnd", REASON_QUEUE_WRITE },
	{ "mq_timedsend", REASON_QUEUE_WRITE },

	{ "poll", REASON_POLL, ARGUMENTS_POLL },
	{ "ppoll", REASON_POLL, ARGUMENTS_POLL },
	{ "ppoll_time64", REASON_POLL, ARGUMENTS_POLL },
	{ "select", REASON_POLL, ARGUMENTS_SELECT },
	{ "_newselect", REASON_POLL, ARGUMENTS_SELECT },
	{ "pselect6", REASON_POLL, ARGUMENTS_SELECT },
	{ "pselect6_time64", REASON_POLL, ARGUMENTS_SELECT },
	{ "epoll_wait", REASON_POLL },
	{ "epoll_pwait", REASON_POLL },
	{ "epoll_pwait2", REASON_POLL },

	{ "nanosleep", REASON_TIMER },
	{ "clock_nanosleep", REASON_TIMER },
	{ "clock_nanosleep_time64", REASON_TIMER },
	{ "wait4", REASON_CHILD },
	{ "waitid", REASON_CHILD },
	{ "waitpid", REASON_CHILD },
	{ "vfork", REASON_CHILD },
	{ "clone", REASON_NONE, ARGUMENTS_MAY_VFORK },
	{ "clone3", REASON_NONE, ARGUMENTS_MAY_VFORK },
	{ "pause", REASON_SIGNAL },
	{ "rt_sigsuspend", REASON_SIGNAL },
	{ "rt_sigtimedwait", REASON_SIGNAL },
	{ "rt_sigtimedwait_time64", REASON_SIGNAL },
	{ "restart_syscall", REASON_NONE, ARGUMENTS_RESTART },
};

struct classifier {
	const struct syscall_table *tables[2];		   /* by is_32_bit */
	const struct call *calls[2][SYSCALL_NUMBER_LIMIT]; /* NULL for those not listed */
	struct data_places *places;			   /* made when first needed */
	const struct input *places_input;
};

struct evidence {
	const struct span *span;
	const struct stack_clues *clues;
	struct call call;	   /* its name is NULL if it is not known */
	const uint64_t *arguments; /* or NULL */
};

static const struct call *call_named(const char *name)
{
	for (size_t at = 0; name && at < PC_COUNT(calls); at++)
		if (strcmp(calls[at].name, name) == 0)
			return &calls[at];
	return NULL;
}

struct pc_error *classifier_create(const char *arch, struct classifier **ret)
{
	struct classifier *classifier = calloc(1, sizeof(*classifier));
	PC_TRY_ALLOC(classifier);
	for (int narrow = 0; narrow < 2; narrow++) {
		const struct syscall_table *table = syscall_table_of(arch, narrow);
		classifier->tables[narrow] = table;
		for (uint32_t number = 0; number < table->count; number++)
			classifier->calls[narrow][number] = call_named(syscall_name(table, number));
	}
	*ret = classifier;
	return NULL;
}

void classifier_destroy(struct classifier *classifier)
{
	if (!classifier)
		return;
	data_places_destroy(classifier->places);
	free(classifier);
}

static const struct call *call_numbered(
	const struct classifier *classifier, bool is_32_bit, int64_t number)
{
	return (uint64_t)number < SYSCALL_NUMBER_LIMIT ? classifier->calls[is_32_bit][number] :
							 NULL;
}

static bool has_descriptor(const struct call *call)
{
	return call->arguments == ARGUMENTS_FD || call->arguments == ARGUMENTS_FCNTL;
}

bool classifier_wants_descriptor(
	const struct classifier *classifier, bool is_32_bit, int64_t number)
{
	const struct call *call = call_numbered(classifier, is_32_bit, number);
	return call && has_descriptor(call);
}

bool classifier_is_restart(const struct classifier *classifier, const struct span *span)
{
	const struct call *call =
		call_numbered(classifier, span->flags & SPAN_32_BIT, span->number);
	return span->flags & SPAN_IN_SYSCALL && call && call->arguments == ARGUMENTS_RESTART;
}

static struct evidence gather(const struct classifier *classifier, const struct span *span,
	const struct stack_clues *clues)
{
	struct evidence evidence = { span, clues, { clues->syscall } };
	const struct call *call;
	if (span->flags & SPAN_IN_SYSCALL) {
		bool is_32_bit = span->flags & SPAN_32_BIT;
		evidence.arguments = span->arguments;
		evidence.call.name = syscall_name(classifier->tables[is_32_bit], span->number);
		call = call_numbered(classifier, is_32_bit, span->number);
	} else {
		call = call_named(clues->syscall);
	}
	if (call)
		evidence.call = *call;
	return evidence;
}

/* Futexes. */

/** glibc's mutexes wait with FUTEX_WAIT while their word is 2. A robust one has FUTEX_WAITERS in
 * it. So has musl's, whose conditions wait for 2. All else in glibc waits with a bit set: a join
 * for a shared word that holds the thread's id, and a condition for a counter. */
static enum reason futex_reason(const struct evidence *evidence)
{
	const struct stack_clues *clues = evidence->clues;
	if (!evidence->arguments || evidence->call.arguments != ARGUMENTS_FUTEX)
		return clues->kernel_reason == REASON_LOCK ? REASON_LOCK :
			clues->user_reason		   ?:
							     REASON_FUTEX;
	uint32_t operation = (uint32_t)evidence->arguments[1];
	uint32_t command = operation & (uint32_t)FUTEX_CMD_MASK;
	uint32_t value = (uint32_t)evidence->arguments[2];

	bool is_plain_lock = command == FUTEX_WAIT && value == CONTENDED;
	/* A thread that a condition has woken then takes its mutex, within the same call. */
	if (clues->user_reason == REASON_CONDITION && clues->in_glibc && is_plain_lock)
		return REASON_LOCK;
	if (clues->user_reason)
		return clues->user_reason;
	if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI_2)
		return REASON_LOCK;
	/* A program's own futex may be a counter, which passes through any value. */
	if (clues->user_hash && !clues->in_glibc)
		return REASON_FUTEX;
	if (command != FUTEX_WAIT_BITSET)
		return is_plain_lock || (value & FUTEX_WAITERS && value != UINT32_MAX) ?
			REASON_LOCK :
			REASON_FUTEX;
	if (value > CONTENDED_BY_WRITER && !(operation & FUTEX_PRIVATE_FLAG))
		return REASON_JOIN;
	/* sem_wait() leaves no frame of its own, whereas the functions of a condition do. */
	return !value && clues->is_nameless ? REASON_SEMAPHORE : REASON_FUTEX;
}

/** A read-write lock, or a mutex with a deadline, looks like a condition whose counter is passing
 * through the same value. But a condition's word is never so near to the start of a variable. */
static bool is_lock_by_place(const struct evidence *evidence, uint64_t offset)
{
	const uint64_t least_condition_word = 32;
	uint32_t command = (uint32_t)evidence->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
	uint32_t value = (uint32_t)evidence->arguments[2];
	return evidence->call.arguments == ARGUMENTS_FUTEX && command == FUTEX_WAIT_BITSET &&
		(value == CONTENDED || value == CONTENDED_BY_WRITER) &&
		offset < least_condition_word &&
		(evidence->clues->in_glibc || !evidence->clues->user_hash);
}

/** The futex of some objects is not their first word, and a condition uses two in turn. */
static uint64_t offset_in_variable(enum reason reason, uint64_t offset, uint32_t operation)
{
	const uint64_t condition_bytes = 48, rwlock_word = 8;
	bool has_bit_set = (operation & (uint32_t)FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
	if (reason == REASON_CONDITION && offset < condition_bytes)
		return 0;
	if (reason == REASON_LOCK && has_bit_set && offset / 8 * 8 == rwlock_word)
		return 0;
	return reason == REASON_LOCK ? offset : offset / 8 * 8;
}

static struct pc_error *find_variable(struct classifier *classifier, const struct input *input,
	const struct span *span, uint64_t address, struct profile_place *ret)
{
	if (classifier->places_input != input ||
		data_places_list(classifier->places)->entries.count > PLACE_LIMIT) {
		data_places_destroy(PC_MOVE(classifier->places));
		classifier->places_input = NULL;
		PC_TRY(data_places_create(input, 0, &classifier->places));
		classifier->places_input = input;
	}
	struct task task;
	tasks_find(input->tasks, span->thread.pid, span->thread.tid, span->to_ns, &task);
	const struct sample sample = {
		.addr = address, .pid = span->thread.pid, .cpumode = PERF_RECORD_MISC_USER
	};
	uint32_t place;
	PC_TRY(data_places_find(classifier->places, &task, &sample, &place));
	memcpy(ret, intern_at(data_places_list(classifier->places), place), sizeof(*ret));
	return NULL;
}

static struct cause in_function(enum reason reason, const char *function)
{
	return (struct cause){ function, .reason = reason,
		.form = function ? CAUSE_FUNCTION : CAUSE_PLAIN };
}

/** reason is what the futex itself is; a lock may have been built on top of that. */
static struct pc_error *name_futex(struct classifier *classifier, const struct evidence *evidence,
	const struct input *input, enum reason reason, struct diagnosis *ret)
{
	const struct span *span = evidence->span;
	uint64_t address = span->arguments[0];
	uint32_t operation = (uint32_t)span->arguments[1];
	if (span->flags & SPAN_32_BIT)
		address = (uint32_t)address;
	ret->address = address / 8 * 8;
	ret->is_mutex = reason == REASON_LOCK && evidence->clues->in_glibc &&
		operation == FUTEX_WAIT_PRIVATE;

	struct profile_place place = { 0 };
	if (input && (int64_t)address > 0)
		PC_TRY(find_variable(classifier, input, span, address, &place));
	struct cause *cause = &ret->cause;
	if (place.variable) {
		if (reason == REASON_FUTEX && is_lock_by_place(evidence, address - place.start))
			cause->reason = reason = REASON_LOCK;
		cause->form = CAUSE_VARIABLE;
		cause->text = place.variable;
		cause->number = offset_in_variable(reason, address - place.start, operation);
	} else if (address &&
		(reason == REASON_LOCK || reason == REASON_PYTHON_LOCK || !cause->text)) {
		*cause = (struct cause){ .number = reason == REASON_LOCK ? address : ret->address,
			.pid = operation & FUTEX_PRIVATE_FLAG ? span->thread.pid : 0,
			.reason = cause->reason,
			.form = CAUSE_ADDRESS };
	}
	return NULL;
}

/* Everything else. */

static bool is_sync(enum reason reason)
{
	return reason >= REASON_FSYNC && reason <= REASON_MSYNC;
}

static enum reason reason_of_call(const struct evidence *evidence)
{
	const uint32_t set_lock_wait_64 = 14;
	const uint64_t *arguments = evidence->arguments;
	if (!arguments)
		return evidence->call.reason;
	uint32_t first = (uint32_t)arguments[0], second = (uint32_t)arguments[1];
	if ((evidence->call.arguments == ARGUMENTS_SELECT && !first) ||
		(evidence->call.arguments == ARGUMENTS_POLL && !second))
		return REASON_TIMER;
	if (evidence->call.arguments == ARGUMENTS_FCNTL &&
		(second == F_SETLKW || second == F_OFD_SETLKW || second == set_lock_wait_64))
		return REASON_FILE_LOCK;
	return evidence->call.reason;
}

static enum reason reason_in_kernel(const struct evidence *evidence)
{
	const struct stack_clues *clues = evidence->clues;
	enum reason seen = clues->kernel_reason, called = reason_of_call(evidence);
	uint8_t state = evidence->span->state;
	bool is_deep = state == LEAVE_UNINTERRUPTIBLE;

	if (state == LEAVE_STOPPED || state == LEAVE_TRACED || seen == REASON_STOPPED)
		return REASON_STOPPED;
	if (state == LEAVE_IDLE || state == LEAVE_PARKED || (clues->in_kernel_thread && !is_deep))
		return REASON_KERNEL_IDLE;
	if (seen == REASON_PAGE_FAULT || (seen == REASON_KERNEL_LOCK && !is_sync(called)))
		return seen;
	if (called == REASON_READ || called == REASON_WRITE) {
		if (seen == REASON_FILE_IO || (!seen && is_deep))
			return called == REASON_READ ? REASON_FILE_READ : REASON_FILE_WRITE;
		return seen ?: called;
	}
	/* A call that waits at its leisure has met an obstacle if it cannot be interrupted. */
	bool is_obstructed =
		is_deep && called != REASON_CHILD && reason_facts(called)->purpose != PURPOSE_DELAY;
	if (called && !is_obstructed)
		return called;
	if (seen && (!is_obstructed || seen == REASON_FILE_IO))
		return seen;
	if (evidence->call.arguments == ARGUMENTS_MAY_VFORK && clues->kernel_function &&
		strcmp(clues->kernel_function, "kernel_clone") == 0)
		return REASON_CHILD;
	if (is_deep)
		return REASON_UNINTERRUPTIBLE;
	return evidence->call.name || clues->kernel_function ? REASON_OTHER : REASON_UNKNOWN;
}

/** A lock of the program's own making sleeps in any of the ways in which a thread can be told. */
static struct cause cause_in_program(enum reason reason, const struct stack_clues *clues)
{
	bool is_notice = reason_facts(reason)->purpose == PURPOSE_NOTICE;
	bool may_serve_lock = (is_notice && reason != REASON_PYTHON_LOCK) ||
		reason == REASON_POLL || reason == REASON_EVENT || reason == REASON_LOCK ||
		reason == REASON_ROW_LOCK;
	if (clues->lock_function && may_serve_lock)
		return in_function(
			clues->user_reason == REASON_ROW_LOCK ? REASON_ROW_LOCK : REASON_LOCK,
			clues->lock_function);
	bool has_object = is_notice || reason == REASON_LOCK || reason == REASON_BARRIER;
	return in_function(reason, has_object ? clues->site : NULL);
}

struct pc_error *classify(struct classifier *classifier, const struct span *span,
	const struct stack_clues *clues, const struct input *input, struct diagnosis *ret)
{
	*ret = (struct diagnosis){ { .reason = REASON_RUN_QUEUE }, .fd = -1 };
	if (span->kind == SPAN_CPU_WAIT)
		return NULL;
	const struct evidence evidence = gather(classifier, span, clues);
	enum reason reason = reason_in_kernel(&evidence);
	if (reason == REASON_FUTEX)
		reason = futex_reason(&evidence);

	if (reason == REASON_KERNEL_LOCK || reason == REASON_UNINTERRUPTIBLE)
		ret->cause = in_function(reason, clues->kernel_function ?: evidence.call.name);
	else if (reason == REASON_OTHER || reason == REASON_FILE_IO)
		ret->cause = in_function(reason, evidence.call.name ?: clues->kernel_function);
	else
		ret->cause = cause_in_program(reason, clues);
	if (!evidence.arguments)
		return NULL;

	bool is_on_file = (reason >= REASON_FSYNC && reason <= REASON_FILE_LOCK) ||
		reason == REASON_READ || reason == REASON_WRITE;
	if (is_on_file && has_descriptor(&evidence.call) && (int)span->arguments[0] >= 0) {
		ret->fd = (int)span->arguments[0];
		ret->cause = (struct cause){
			.number = (uint64_t)ret->fd, .reason = reason, .form = CAUSE_DESCRIPTOR
		};
	}
	bool has_address = evidence.call.arguments == ARGUMENTS_FUTEX ||
		evidence.call.arguments == ARGUMENTS_ADDRESS;
	bool is_object =
		reason == REASON_LOCK || (reason >= REASON_PYTHON_LOCK && reason <= REASON_FUTEX);
	return has_address && is_object ? name_futex(classifier, &evidence, input, reason, ret) :
					  NULL;
}

void cause_take_descriptor(struct cause *cause, const struct descriptor_name *name)
{
	static const uint8_t reasons[][2] = {
		[DESCRIPTOR_FILE] = { REASON_FILE_READ, REASON_FILE_WRITE },
		[DESCRIPTOR_DEVICE] = { REASON_READ, REASON_WRITE },
		[DESCRIPTOR_TERMINAL] = { REASON_TERMINAL_READ, REASON_TERMINAL_WRITE },
		[DESCRIPTOR_PIPE] = { REASON_PIPE_READ, REASON_PIPE_WRITE },
		[DESCRIPTOR_SOCKET] = { REASON_SOCKET_READ, REASON_SOCKET_WRITE },
		[DESCRIPTOR_OTHER] = { REASON_READ, REASON_WRITE },
	};
	enum reason reason = cause->reason;
	if (reason == REASON_READ || reason == REASON_WRITE)
		reason = reasons[name->kind][reason == REASON_WRITE];
	bool has_path = name->kind == DESCRIPTOR_FILE || name->kind == DESCRIPTOR_DEVICE ||
		name->kind == DESCRIPTOR_OTHER;
	*cause = (struct cause){ has_path ? name->text : NULL, .reason = reason,
		.form = has_path ? CAUSE_PATH : CAUSE_PLAIN };
}
