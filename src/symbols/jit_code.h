/* The code that a JIT runtime announced, by address and time. A zeroed one is empty.
 * Threads: one writer, or any number of readers. */
#pragma once

#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"

struct jit_line {
	uint64_t address; /* where the code was first loaded */
	const char *file;
	uint32_t line;
};

struct jit_piece {
	uint64_t start;
	uint32_t size;
	uint32_t name; /* in names */
	/* It was announced between these. A jitdump gives the very time, and a perf map a range. */
	uint64_t earliest_ns, latest_ns;
	uint64_t first_start; /* before any move */
	uint64_t bytes_at;    /* of its machine code in the jitdump; 0 if there is none */
	size_t lines_at, line_count;
};

struct jit_code {
	bool raw_names;		      /* keep the marks of compiler tiers */
	VEC(struct jit_piece) pieces; /* in the order of their announcement */
	VEC(struct jit_line) lines;
	struct intern names;
	struct map buckets; /* a level and a stretch of addresses -> struct u32_vec of pieces */
	uint32_t levels;    /* a bit for each level in use */
};

/** Adds a piece with its name, which need not be terminated. One of size 0 is passed over. */
PC_CHECKED struct pc_error *jit_code_add(
	struct jit_code *code, struct jit_piece piece, const char *name, size_t name_length);

enum jit_answer {
	JIT_UNKNOWN,
	JIT_FOUND,
	JIT_AMBIGUOUS, /* several functions were there, and the times do not tell which */
};

/** Finds the index of the piece that was at address at that time. */
enum jit_answer jit_code_find(
	const struct jit_code *code, uint64_t address, uint64_t time_ns, uint32_t *ret);

void jit_code_deinit(struct jit_code *code);
