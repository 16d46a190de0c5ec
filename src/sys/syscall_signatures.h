/* What the arguments and the result of each system call are. Threads: any. */
#pragma once

#include "sys/syscalls.h"

#define SYSCALL_ARGUMENT_LIMIT 6

/** A type is a word: int, unsigned, long, size, hex, pointer, path (a pointer to one), fd, at (a
 * folder's descriptor, or AT_FDCWD), mode, or the name of a set of constants, such as open. */
#define SYSCALL_WORD_SIZE 20

struct syscall_argument {
	char name[SYSCALL_WORD_SIZE], type[SYSCALL_WORD_SIZE];
	uint8_t place; /* among the registers */
	bool is_split; /* 64 bits on a 32-bit ABI: the next register has the high half */
};

struct syscall_signature {
	struct syscall_argument arguments[SYSCALL_ARGUMENT_LIMIT];
	unsigned count;
	const char *result; /* a type; "none" if the call does not return */
};

/** False if the number has no name, or the call is newer than these signatures or was never
 * implemented. It searches and parses, so keep the answer. */
bool syscall_signature_of(
	const struct syscall_table *table, int64_t number, struct syscall_signature *ret);

static inline bool syscall_type_is_descriptor(const char *type)
{
	return strcmp(type, "fd") == 0 || strcmp(type, "at") == 0;
}
