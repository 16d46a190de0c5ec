/* The line tables of a jitdump, for its parser alone. Threads: the parser's. */
#pragma once

#include "base/cursor.h"
#include "symbols/jit/parse.h"

/** A table is read when its code comes, which tells where its rows may lie. */
PC_CHECKED struct pc_error *jit_lines_hold(struct jit_parser *parser, const struct cursor *table);

/** Gives a piece the table that is held, if that is whole and is its own. If the rows must wait for
 * the shift, it has lines but no line_count, and parser->lines tells how many. */
PC_CHECKED struct pc_error *jit_lines_give(
	struct jit_parser *parser, struct jit_piece *piece, const char *name);

void jit_lines_settle_shift(struct jit_parser *parser, uint32_t shift);
