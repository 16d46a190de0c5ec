/* The JIT code of one life as a binary: finds its perf map and jitdumps, and follows them while
 * they grow or are written anew. Threads: one at a time may follow and read the files. Any may call
 * the rest meanwhile, and none of that takes a lock.
 */
#pragma once

#include "symbols/binary.h"
#include "symbols/jit/life.h"

struct cache;
struct jit_files;

/** Reads nothing yet. NULL without memory. */
struct jit_files *jit_files_create(struct binary *binary);
void jit_files_destroy(struct jit_files *jit);

/** The files of a BINARY_JIT. They have been read, unless the store is live: there it is for the
 * caller to call jit_files_read(), as often as it likes. */
struct jit_files *binary_jit_files(struct binary *binary);

/** Copies what has become known of the life, for the next reading. It never blocks. */
void jit_files_follow(struct jit_files *jit, const struct jit_life *life);

/** Takes in what the files have gained. Fails only without memory. */
PC_CHECKED struct pc_error *jit_files_read(struct jit_files *jit);

/** All that the runtime had written before this time has been read. */
uint64_t jit_files_complete_ns(const struct jit_files *jit);

/** Whether any file has been found. */
bool jit_files_exist(const struct jit_files *jit);

enum jit_runtime jit_files_runtime(const struct binary *binary);

/** Copies those that were read from elsewhere into the recording's folder. */
PC_CHECKED struct pc_error *jit_files_archive(struct jit_files *jit, struct cache *folder);

/** A life, then the one that it was forked from, and so on. */
struct jit_lineage {
	struct jit_files *lives[1 + JIT_ANCESTOR_LIMIT];
	unsigned count;
};

struct jit_place {
	bool known;    /* else the offset has no name, and the life is the first */
	unsigned life; /* in the lineage: the one that listed the code */
	uint64_t offset;
};

/** JIT code is replaced over time, so call this for each frame. The offset stands for that byte of
 * the code that was at address at that time, in the binary of the life that listed it. It is not
 * known if the files are not complete up to that time. shared tells that a fork did not copy the
 * memory, so that what an ancestor puts there later counts too. */
struct jit_place jit_place(
	const struct jit_lineage *lineage, bool shared, uint64_t address, uint64_t time_ns);

/* As binary_find(), binary_address(), binary_has_source() and binary_problem(). */
bool jit_files_find(struct binary *binary, uint64_t offset, struct symbol *ret);
uint64_t jit_files_address(struct binary *binary, uint64_t offset);
bool jit_files_has_lines(struct binary *binary);
const char *jit_files_problem(struct binary *binary);

/** Sets the file and the line of ret. */
bool jit_files_line(struct binary *binary, uint64_t offset, struct source_frame *ret);

/** Appends the machine code of the function at offset, if a jitdump has it, and gives its ELF
 * machine; else 0. */
uint16_t jit_files_code(struct binary *binary, uint64_t offset, struct buf *out);
