/* Machine code as text, by binutils' objdump. Threads: any.
 *
 * objdump is given only the bytes. So it starts at once however large the binary is, serves JIT
 * code too, and opens no file that the binary names.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

struct disassembly_options {
	const char *objdump; /* NULL: objdump, on the PATH */
	const char *style;   /* for its -M, or NULL */
};

struct instruction {
	uint64_t address;
	const char *text;
	uint64_t target; /* of a direct jump or call, with which text ends; else 0 */
};

struct instructions {
	VEC_FIELDS(struct instruction);
};

struct machine_code {
	const void *bytes;
	size_t size;
	uint64_t address;
	uint16_t machine; /* as in ELF */
};

/** Appends the instructions in order, with their text in arena. */
PC_CHECKED struct pc_error *disassemble(const struct machine_code *code,
	const struct disassembly_options *options, struct arena *arena, struct instructions *out);
