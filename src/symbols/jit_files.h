/* The JIT code of one process as a binary: finds its perf map and jitdump, and follows them while
 * they grow. Threads: any, once it is loaded, except where a function asks for the binary's lock.
 */
#pragma once

#include "symbols/binary.h"

struct jit_files;

/** Sets binary->jit. Needs the lock. */
PC_CHECKED struct pc_error *jit_files_load(struct binary *binary);
void jit_files_destroy(struct jit_files *jit);

/* As binary_jit_offset(), binary_find(), binary_address() and binary_has_source(). */
uint64_t jit_files_offset(struct binary *binary, uint64_t address, uint64_t time_ns);
bool jit_files_find(struct binary *binary, uint64_t offset, struct symbol *ret);
uint64_t jit_files_address(struct binary *binary, uint64_t offset);
bool jit_files_has_lines(struct binary *binary);

/* These need the lock. */
const char *jit_files_problem(struct binary *binary);

/** Forgets the code of a process that has ended. False if it lives, or there was nothing to forget.
 */
bool jit_files_release(struct binary *binary);

/** Sets the file and the line of ret. */
bool jit_files_line(struct binary *binary, uint64_t offset, struct source_frame *ret);

enum jit_format { JIT_DUMP, JIT_MAP, JIT_FORMATS };

/** The path of the file that was read, or NULL; and its name in a recording's folder. */
const char *jit_files_path(struct binary *binary, enum jit_format format);
void jit_files_saved_name(uint32_t pid, enum jit_format format, struct buf *out);

/** Appends the machine code of the function at offset, if a jitdump has it, and gives its ELF
 * machine; else 0. */
uint16_t jit_files_code(struct binary *binary, uint64_t offset, struct buf *out);
