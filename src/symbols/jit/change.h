/* Tells how a runtime's file has changed between two looks, and when. Threads: any. */
#pragma once

#include <sys/stat.h>

#include "base/clock.h"
#include "base/macros.h"

/** A file is stamped by a clock that moves in ticks, so it may have been written this much later.
 */
#define JIT_STAMP_SLACK_NS (25 * NS_PER_MS)

/** What the last look saw. A zeroed one has seen nothing. */
struct jit_seen {
	uint64_t device, inode, size;
	uint64_t hash;	   /* see jit_hash_ends() */
	uint64_t stamp_ns; /* its modification time, on the wall clock */
	bool settled;	   /* a further write would change that stamp */
};

enum jit_change {
	JIT_SAME,
	JIT_GROWN,
	JIT_ANEW, /* it is another file, or no longer starts with what it held */
};

/** Whether a file with this status is surely as it was seen. */
bool jit_is_as_seen(const struct jit_seen *seen, const struct stat *status);

/** Compares a file with what was seen, and updates that. The first look gives JIT_ANEW. Read the
 * file after this, so that the next look finds any rewriting that got in between. */
enum jit_change jit_look_again(struct jit_seen *seen, int fd, const struct stat *status);

/** A hash of both ends of a file's first size bytes; 0 if it has fewer. */
uint64_t jit_hash_ends(int fd, uint64_t size);

/** A time on the wall clock as one on CLOCK_MONOTONIC: at least 1, and no later than now. */
uint64_t jit_monotonic_of(uint64_t wall_ns);

/** A time on CLOCK_BOOTTIME as one on CLOCK_MONOTONIC; too early if the machine has slept since. */
uint64_t jit_monotonic_of_boot(uint64_t boot_ns);

/** By when a file with this stamp had been written, on CLOCK_MONOTONIC, given that it changed after
 * after_ns. */
uint64_t jit_written_by(uint64_t stamp_ns, uint64_t after_ns);
