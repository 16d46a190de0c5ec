/* The rules by which a call meets its return, for system calls and probed functions. The lanes and
 * the joiner share them. Threads: any.
 */
#pragma once

#include <string.h>

#include "spans/span.h"

enum { EXECVE_OF_X86_64 = 59, EXECVE_OF_I386 = 11 };

/** Whether a return can be that of this system call. The kernel forgets the number in sigreturn,
 * and on arm64 in an exec. On x86 any exec that succeeds returns as the new program's execve. */
static inline bool syscall_is_ended_by(const struct step *entry, const struct step *ending)
{
	int64_t number = ending->call.number;
	return PC_LIKELY(number == entry->call.number) || number == -1 ||
		(!ending->call.result && (number == EXECVE_OF_X86_64 || number == EXECVE_OF_I386));
}

/** For a return whose entry is not known, on a machine as uname names it. */
static inline bool syscall_is_return_of_exec(const struct step *ending, const char *arch)
{
	int64_t of_x86 = ending->flags & STEP_32_BIT ? EXECVE_OF_I386 : EXECVE_OF_X86_64;
	return !ending->call.result && ending->call.number == (strstr(arch, "86") ? of_x86 : -1);
}

/** Among a thread's open calls, outermost first, the number of those up to the one that a return
 * ends; 0 if it ends none. Those after it never return: a longjmp has left them, or they were
 * nested deeper than the kernel follows returns. Only the stack pointer tells them from the others
 * in a recursion. */
static inline size_t calls_find_returning(
	const struct step *calls, size_t count, const struct step *ending)
{
	uint64_t pointer = ending->call.stack_pointer;
	for (; count; count--) {
		const struct step_call *call = &calls[count - 1].call;
		if (call->number == ending->call.number &&
			(call->stack_pointer == pointer || !call->stack_pointer || !pointer))
			break;
	}
	return count;
}

/** The span from a call to its return. One of the two may be NULL: the span then has no length, and
 * its outcome is for the caller to set. */
static PC_ALWAYS_INLINE void span_of_call(
	struct span *span, const struct step *entry, const struct step *ending)
{
	const struct step *first = entry ?: ending, *last = ending ?: entry;
	span->from_ns = first->time_ns;
	span->to_ns = PC_MAX(last->time_ns, first->time_ns);
	span->thread = (struct span_party){ first->stack ?: last->stack, first->id, first->pid,
		first->tid, first->name };
	span->waker = (struct span_party){ 0 };
	span->cgroup = first->cgroup;
	span->cpu = first->cpu;
	span->flags = first->flags & STEP_32_BIT ? SPAN_32_BIT : 0;
	span->kind = first->kind <= STEP_SYSCALL_RETURN ? SPAN_SYSCALL : SPAN_CALL;
	span->outcome = SPAN_WHOLE;
	span->state = 0;
	span->number = first->call.number;
	span->result = ending ? ending->call.result : 0;
	if (entry)
		memcpy(span->arguments, entry->call.arguments, sizeof(span->arguments));
	else
		memset(span->arguments, 0, sizeof(span->arguments));
}
