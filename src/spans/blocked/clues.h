/* What the names in a stack tell about a wait, or about the wake-up that ended one.
 *
 * Threads: any. Results borrow from the stack.
 */
#pragma once

#include "spans/blocked/cause.h"
#include "spans/stack_names.h"

enum interrupt_source {
	INTERRUPT_UNKNOWN,
	INTERRUPT_TIMER,
	INTERRUPT_DISK,
	INTERRUPT_NETWORK,
};

struct stack_clues {
	const struct named_stack *stack;

	/* From the kernel's frames. */
	enum reason kernel_reason;
	const char *kernel_function; /* that wants the kernel's lock, or else that sleeps */
	const char *syscall;	     /* its name; NULL if no frame tells */
	enum interrupt_source interrupt;
	uint32_t interrupt_depth; /* so many frames are the interrupt's, or else the kernel's */
	bool is_loopback;	  /* the soft interrupt delivers what this thread has just sent */
	bool in_kernel_thread;
	bool ends_threads; /* it wakes others by a signal, or by ending its process */

	/* From the program's frames. */
	enum reason user_reason;   /* of the library function or the runtime that waits */
	const char *lock_function; /* the outermost, if their names say that they take a lock */
	const char *nearest;	   /* the first of the program's own functions; may be NULL */
	const char *site;	   /* the same, but beyond those that only serve the wait */
	uint64_t user_hash;	   /* of their names; 0 if there are none */
	bool is_nameless;	   /* glibc was entered by a function that has no name */
	bool in_glibc;		   /* it made the system call for itself, and not in syscall() */
};

void stack_clues_find(const struct named_stack *stack, struct stack_clues *ret);
