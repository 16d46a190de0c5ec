/* The two formats in which JIT runtimes announce code: perf maps and jitdump.
 *
 * A file is fed in pieces of any size, so it may be large or still growing. Each call takes the
 * whole lines or records at the start of bytes; feed the rest again, with more. Threads: one at a
 * time.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "symbols/jit/code.h"

/** No line or record is larger. */
#define JIT_RECORD_LIMIT (256U << 20)

/** The rows of a piece, until the shift is known. */
struct jit_waiting_lines {
	size_t piece;
	struct jit_line *lines;
	uint32_t count;
};

/** Start with { .code = code }, and set ignore_times if the samples have another clock. */
struct jit_parser {
	struct jit_code *code;
	bool ignore_times;
	uint64_t fed_bytes;

	/* A perf map. */
	uint64_t marked_ns;  /* the lines that come next were written after this time */
	uint64_t written_ns; /* and by this one; if it is 0, the map's own marks tell */
	size_t unmarked;     /* the first piece that no mark has followed yet */

	/* A jitdump. */
	bool has_header, has_lines;
	uint16_t machine;    /* as in ELF */
	struct map by_index; /* the runtime's number for a piece -> ours */

	/* Its line tables; parse.c explains the shift. */
	bool by_v8, knows_shift;
	uint32_t shift;
	struct buf table;	    /* as written, for the function that comes next */
	VEC(struct jit_line) lines; /* the rows of the table that was read last */
	VEC(struct jit_waiting_lines) waiting;
};

/** Lines are "START SIZE NAME", in hexadecimal, or "#time NS"; any other is passed over. They end
 * with LF, CR or both. */
PC_CHECKED struct pc_error *jit_parse_map(
	struct jit_parser *parser, const char *bytes, size_t size, size_t *ret_used);

/** A damaged line table is dropped, and its function keeps its name.
 * Errors: PC_ERROR_CORRUPT; the records before the fault stay. */
PC_CHECKED struct pc_error *jit_parse_dump(
	struct jit_parser *parser, const char *bytes, size_t size, size_t *ret_used);

void jit_parser_deinit(struct jit_parser *parser);
