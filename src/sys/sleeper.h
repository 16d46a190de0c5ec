/* What /proc tells of a thread that is asleep now. Threads: any. */
#pragma once

#include "base/buf.h"
#include "sys/machine.h"

struct sleeper {
	char state;	   /* as ps shows it; nothing else is read if it is 'R' */
	char name[16];	   /* untrusted; padded with zeroes */
	uint64_t switches; /* how often it has left a CPU */

	/* These take the right to trace it. */
	bool in_syscall;
	int64_t number;
	uint64_t arguments[6];
	uint64_t stack_pointer, program_counter; /* 0 if they are not known */

	/** The kernel's functions, leaf first, each with a terminator. Only root gets more than
	 * one.
	 */
	struct buf functions;
};

/** Fills in a zeroed sleeper. False if the thread has gone. */
bool sleeper_read(const struct sys_roots *roots, uint32_t pid, uint32_t tid, struct sleeper *ret);
void sleeper_deinit(struct sleeper *sleeper);

/** Fills in the call and the registers of a zeroed sleeper from the text of /proc/TID/syscall. */
void sleeper_parse_syscall(const char *text, struct sleeper *sleeper);

/** What a contended mutex of glibc in a thread's memory says of its holder: an id in that thread's
 * pid namespace, or 0. The caller checks that there is such a thread. */
uint32_t mutex_read_holder(uint32_t tid, uint64_t address);

/** Copies what it can of a thread's memory, from address on, and gives the number of bytes. size is
 * at most 4096. */
size_t memory_read(uint32_t tid, uint64_t address, void *bytes, size_t size);
