/* Chooses system calls by lists as perf trace and strace take them. Threads: any. */
#pragma once

#include "base/vec.h"
#include "sys/syscalls.h"

struct syscall_choice {
	bool numbers[2][SYSCALL_NUMBER_LIMIT]; /* [is_32_bit][number] */
	bool others;			       /* the numbers outside those */
};

/** A list has names, globs, /regular expressions, classes such as %file, syscall_N, all and none,
 * and may start with "trace=". A "!" leaves out what follows it in its list. Unless some list names
 * calls to keep, all others are kept. Errors: PC_ERROR_USAGE, with the nearest names. */
PC_CHECKED struct pc_error *syscall_choice_parse(
	const struct string_vec *lists, const char *arch, struct syscall_choice *ret);

/** Appends a filter for both of the raw_syscalls tracepoints, that passes the entry and the return
 * of every chosen call, and some more. It appends nothing if a filter would save little. */
void syscall_choice_put_filter(
	const struct syscall_choice *choice, const char *arch, struct buf *out);
