/* The JIT code of one process as a binary: finds its perf map and jitdump, and follows them while
 * they grow. Threads: one at a time may read the files. Any may call the rest meanwhile, and none
 * of that takes a lock.
 */
#pragma once

#include "symbols/binary.h"

struct jit_files;

/** Reads nothing yet. NULL without memory. */
struct jit_files *jit_files_create(struct binary *binary);
void jit_files_destroy(struct jit_files *jit);

/** The files of a BINARY_JIT. They have been read, unless the store is live: there it is for the
 * caller to call jit_files_read(), as often as it likes. */
struct jit_files *binary_jit_files(struct binary *binary);

/** Takes in what the files have gained. Fails only without memory. */
PC_CHECKED struct pc_error *jit_files_read(struct jit_files *jit);

/** All that the runtime had written before this time has been read. */
uint64_t jit_files_complete_ns(const struct jit_files *jit);

/** JIT code is replaced over time, so call this for each frame. It gives an offset that stands for
 * that byte of the code that was at address at that time. If the files are not complete up to that
 * time, the offset has no name. */
uint64_t jit_files_offset(struct jit_files *jit, uint64_t address, uint64_t time_ns);

/* As binary_find(), binary_address(), binary_has_source() and binary_problem(). */
bool jit_files_find(struct binary *binary, uint64_t offset, struct symbol *ret);
uint64_t jit_files_address(struct binary *binary, uint64_t offset);
bool jit_files_has_lines(struct binary *binary);
const char *jit_files_problem(struct binary *binary);

/** Sets the file and the line of ret. */
bool jit_files_line(struct binary *binary, uint64_t offset, struct source_frame *ret);

enum jit_format { JIT_DUMP, JIT_MAP, JIT_FORMATS };

/** The path of the file that was read, or NULL; and its name in a recording's folder. */
const char *jit_files_path(struct binary *binary, enum jit_format format);
void jit_files_saved_name(uint32_t pid, enum jit_format format, struct buf *out);

/** Appends the machine code of the function at offset, if a jitdump has it, and gives its ELF
 * machine; else 0. */
uint16_t jit_files_code(struct binary *binary, uint64_t offset, struct buf *out);
