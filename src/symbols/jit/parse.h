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
#include "symbols/jit/life.h"

/** No line or record is larger. */
#define JIT_RECORD_LIMIT (256U << 20)

/** The rows of a piece, until the shift is known. */
struct jit_waiting_lines {
	size_t piece;
	struct jit_line *lines;
	uint32_t count;
};

/** Start with { .code = code }. */
struct jit_parser {
	struct jit_code *code;
	const struct jit_life *life; /* whose code is wanted; NULL for all that the file has */
	uint64_t fed_bytes;

	/* A perf map. */
	uint64_t marked_ns;  /* the lines that come next were written after this time */
	uint64_t written_ns; /* and by this one; if it is 0, the map's own marks tell */
	size_t unmarked;     /* the first piece that no mark has followed yet */
	uint64_t batch_ns; /* in a recorder's copy: by when the lines that come next were written */
	bool skipping;	   /* they are another life's */
	bool has_end;	   /* at which the runtime's own file had this size and hash */
	uint64_t end_size, end_hash;
	uint64_t last_edition_ns; /* when the edition before this one was last written to; else 0 */
	bool is_snapshot;

	/* A jitdump. */
	bool ignore_times;	  /* set it if the samples have another clock */
	struct jit_writer writer; /* set it only with a life */
	uint64_t stamp_ns;	  /* with a life, set it: the file had been written by then */
	bool has_header, has_lines;
	uint32_t owner_pid;
	uint16_t machine;    /* as in ELF */
	struct map by_index; /* the runtime's number for a piece -> ours */

	/* Its line tables; lines.c explains the shift. */
	bool by_v8, knows_shift;
	uint32_t shift;
	struct buf table;	    /* as written, for the function that comes next */
	VEC(struct jit_line) lines; /* the rows of the table that was read last */
	VEC(struct jit_waiting_lines) waiting;
};

/** Lines are "START SIZE NAME", in hexadecimal, or a recorder's marks; any other is passed over.
 * They end with LF, CR or both. */
PC_CHECKED struct pc_error *jit_parse_map(
	struct jit_parser *parser, const char *bytes, size_t size, size_t *ret_used);

/** A damaged line table is dropped, and its function keeps its name.
 * Errors: PC_ERROR_CORRUPT; the records before the fault stay. */
PC_CHECKED struct pc_error *jit_parse_dump(
	struct jit_parser *parser, const char *bytes, size_t size, size_t *ret_used);

/** What is fed next is the start of a file that had replaced the one so far by written_ns. */
void jit_parser_begin_edition(struct jit_parser *parser, uint64_t written_ns);

/** Whether lines whose last had been written by that time are a life's. They go to no other. */
bool jit_life_has_batch(const struct jit_life *life, uint64_t written_ns);

void jit_parser_deinit(struct jit_parser *parser);
