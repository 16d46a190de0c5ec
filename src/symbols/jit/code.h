/* The code that a JIT runtime announced, by address and time. A zeroed one is empty.
 * Threads: one writer. Any number may call jit_code_find() and jit_code_piece(), without a lock:
 * after the writer or, if it is shared, beside it. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "symbols/names/jit_names.h"

/** The most pieces of one file. Later ones are passed over. */
#define JIT_PIECE_LIMIT (1U << 28)

struct jit_line {
	uint64_t address; /* where the code was first loaded */
	const char *file;
	uint32_t line;
};

struct jit_piece {
	uint64_t start;
	uint32_t size;
	uint32_t line_count;
	const char *name;	       /* in full; equal names are one pointer */
	const struct jit_brief *brief; /* NULL unless its name was mangled */
	/* It was announced between these. A jitdump gives the very time, and a perf map a range. */
	uint64_t earliest_ns, latest_ns;
	uint64_t withdrawn_ns; /* a gauge: it was gone by then; else 0 */
	uint32_t guest_pid;    /* another process that wrote it into the same jitdump; else 0 */
	uint64_t first_start;  /* before any move */
	uint64_t bytes_at;     /* of its machine code in the jitdump; 0 if there is none */
	const struct jit_line *lines;
};

struct jit_code {
	bool raw_names; /* demangle nothing, and keep the marks of compiler tiers */
	bool shared;	/* readers run beside the writer, which may then change no piece */

	/* These are published to readers. */
	VEC(struct jit_piece) pieces; /* in the order of their announcement */
	struct jit_index *index;
	uint32_t levels; /* a bit for each level in use */

	size_t withdrawn; /* a gauge: the first so many pieces are of an earlier edition */
	uint64_t highest_end;

	struct jit_names functions;
	struct intern names; /* of source files, and raw ones of functions */
	struct arena arena;  /* buckets and lines */
	VEC(void *) retired; /* outgrown arrays that readers may still be in */
};

/** Adds a piece with its name, which need not be terminated. One of size 0 is passed over.
 * Those that it overwrites in part are withdrawn. */
PC_CHECKED struct pc_error *jit_code_add(
	struct jit_code *code, struct jit_piece piece, const char *name, size_t name_length);

/** No piece so far names anything from this time on. */
void jit_code_withdraw(struct jit_code *code, uint64_t time_ns);

/** From JIT_LATE on, an answer comes with a piece. */
enum jit_answer {
	JIT_UNKNOWN,
	JIT_AMBIGUOUS, /* several functions were there, and the times do not tell which */
	JIT_LATE,      /* it was listed only later, as by a runtime that writes its map at exit */
	JIT_LIKELY,    /* it may have been listed by then */
	JIT_FOUND,
};

#define JIT_ANY_GUEST UINT32_MAX

struct jit_query {
	uint64_t address, time_ns;
	uint32_t guest_pid; /* only pieces that have this one count */
};

/** Finds the index of the piece that was at the address at that time. */
enum jit_answer jit_code_find(const struct jit_code *code, struct jit_query query, uint32_t *ret);

/** The piece with an index, or NULL if there is none. It is valid until the next jit_code_add()
 * or, if the code is shared, for as long as the code is. */
const struct jit_piece *jit_code_piece(const struct jit_code *code, uint64_t index);

void jit_code_deinit(struct jit_code *code);
