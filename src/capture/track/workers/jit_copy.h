/* Copies a runtime's perf map or jitdump into a recording while it grows. docs/format.md describes
 * the copies. piece_fd is the recording's directory. Threads: one at a time for each copy. */
#pragma once

#include "base/error.h"
#include "symbols/jit/change.h"
#include "symbols/jit/life.h"

/** No copy grows larger. */
#define JIT_COPY_LIMIT (1ULL << 30)

/** Start with { .fd = -1, .pid = pid }. */
struct jit_copy {
	int fd; /* of the runtime's file; the caller may replace it between calls */
	uint32_t pid;
	struct jit_seen seen;
	uint64_t copied; /* of the file's bytes */
	bool cut;	 /* the copy has reached its limit */

	/* A perf map. */
	uint64_t looked_ns; /* what it gains next was written after this */
	bool is_anew;	    /* and is of another edition than what has been copied */
	uint64_t searched;  /* no line ends between what has been copied and this */

	uint32_t number; /* of a jitdump's copy; 0 until that has been made */
};

/** Forgets what has been copied, for another recording. */
void jit_copy_restart(struct jit_copy *copy);

/** What is known of a map's process at one look. */
struct jit_map_look {
	struct stat status; /* of copy->fd */
	uint64_t begun_ns;  /* before that was taken */
	uint64_t since_ns;  /* what was written by then is an earlier life's */
	bool has_ended;
};

/** Appends the whole lines that a map has gained. After an error, the next call tries again. */
PC_CHECKED struct pc_error *jit_copy_map(
	struct jit_copy *copy, int piece_fd, const struct jit_map_look *look);

/** Notes how the map stands, for a recording that ends while its process goes on. */
PC_CHECKED struct pc_error *jit_copy_end_map(const struct jit_copy *copy, int piece_fd);

/** Whether a jitdump has been written anew, so that it needs a copy with another number. */
bool jit_copy_look_at_dump(struct jit_copy *copy);

/** Appends what that look has found. */
PC_CHECKED struct pc_error *jit_copy_dump(struct jit_copy *copy, int piece_fd);

/** Tells the recording that a jitdump's copy is of the life that had the pid at mapped_ns. */
PC_CHECKED struct pc_error *jit_copy_list_dump(const struct jit_copy *copy, int piece_fd,
	uint64_t mapped_ns, const struct jit_writer *writer);
