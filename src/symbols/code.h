/* The machine code of a function, and the source files of a binary. Threads: any. */
#pragma once

#include "base/buf.h"
#include "symbols/binary.h"

#define CODE_SIZE_LIMIT (16U << 20)
#define SOURCE_SIZE_LIMIT (64U << 20)

/** Appends the bytes of a symbol, and gives the ELF machine that they are for.
 * Errors: PC_ERROR_NOT_FOUND, with the reason, if they are not to be had. */
PC_CHECKED struct pc_error *code_read(
	struct binary *binary, const struct symbol *symbol, struct buf *out, uint16_t *ret_machine);

enum source_state {
	SOURCE_MISSING,
	SOURCE_FOUND,
	/* The file's time is later than one of these, so its lines may have moved. */
	SOURCE_AFTER_BUILD,
	SOURCE_AFTER_RECORDING,
};

/** Appends the source file that the binary calls name: from path, else from debuginfod. */
enum source_state code_read_source(
	struct binary *binary, const char *name, const char *path, struct buf *out);
