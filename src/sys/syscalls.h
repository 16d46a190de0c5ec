/* The names of system calls and of their errors, from the system's headers at build time.
 *
 * Everything here is constant. Threads: any.
 */
#pragma once

#include "base/buf.h"

/** The numbering of one ABI. */
struct syscall_table {
	const char *abi;	  /* for people: "x86-64", "i386", "arm64", "32-bit Arm" */
	const char *const *names; /* by number; NULL where the headers have none */
	uint32_t count;		  /* 0 if this build has no names for the ABI */
	bool is_32_bit;
};

/** No table has a number this high. */
#define SYSCALL_NUMBER_LIMIT 1024

/** The table of a process on a machine whose arch is as uname gives it. arch may be NULL. A table
 * that is missing is empty, so that its calls go by their numbers: see syscall_table_lack(). */
PC_NEVER_NULL const struct syscall_table *syscall_table_of(const char *arch, bool is_32_bit);

/** Appends a clause that says why an empty table is so, for a note. */
void syscall_table_lack(const struct syscall_table *table, struct buf *out);

/** NULL if the number, which may be anything, has no name. */
static inline const char *syscall_name(const struct syscall_table *table, int64_t number)
{
	return (uint64_t)number < table->count ? table->names[number] : NULL;
}

/** Appends the name, or else "syscall_N". */
void syscall_put_name(struct buf *out, const struct syscall_table *table, int64_t number);

/** The number of a name, or -1. It searches the whole table, so keep the answer. */
int syscall_number(const struct syscall_table *table, const char *name);

/** The error that a call's result stands for, or 0 if it succeeded. */
static inline int syscall_error(int64_t result, bool is_32_bit)
{
	const int64_t highest_error = 4095;
	if (is_32_bit)
		result = (int32_t)result;
	return result < 0 && result >= -highest_error ? (int)-result : 0;
}

/** Whether it is one of the kernel's codes for a call that a signal interrupted. Programs never see
 * those: the call is made again, or fails with EINTR. */
bool syscall_error_is_restart(int error);

/** Appends "ENOENT", "ERESTARTSYS", or else "errno_N". */
void syscall_put_error_name(struct buf *out, int error);

/** Appends "No such file or directory". */
void syscall_put_error_text(struct buf *out, int error);
