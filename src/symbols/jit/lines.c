/* The line tables of a jitdump.
 *
 * The format says that a row holds the address of an instruction, and perf's Java agent writes
 * that. V8, Dart and LLVM add the size of the ELF header that `perf inject` puts before the code.
 * We call that the writer's shift. V8 signs its dumps, so its shift is known from the start. For
 * the others, the first table that lies within its code in only one of the two ways settles it.
 * Tables that fit both ways wait until then, and give no lines if that never happens.
 *
 * A table is dropped if its rows do not fill its record, go backwards or leave the code.
 */
#include "symbols/jit/lines.h"

#include <elf.h>

enum { DUMP_ROW_HEAD_SIZE = 16 };

/** Reads rows into parser->lines, which is left empty if they are damaged. With a script, each
 * row's file name is taken to be that one, whatever its bytes are. */
static struct pc_error *read_rows(struct jit_parser *parser, struct cursor rows, uint64_t count,
	const char *script, size_t script_length)
{
	struct intern *names = &parser->code->names;
	const char *file = NULL;
	parser->lines.count = 0;
	for (uint64_t previous = 0; parser->lines.count < count;) {
		struct {
			uint64_t address;
			uint32_t line, discriminator;
		} row;
		const char *name;
		if (pc_failed(cursor_copy(&rows, sizeof(row), &row)) ||
			pc_failed(cursor_skip(&rows, script_length)) ||
			pc_failed(cursor_string(&rows, &name)) || (script && *name) ||
			row.address < previous)
			break;
		name = script ?: name;
		if (strcmp(name, "\xff") != 0) { /* which stands for the file of the row before */
			uint32_t number = intern_string(names, name);
			PC_TRY_ALLOC(number != INTERN_NONE);
			file = intern_at(names, number);
		}
		if (!file)
			break;
		PC_TRY_ALLOC(
			vec_push(&parser->lines, (struct jit_line){ row.address, file, row.line }));
		previous = row.address;
	}
	while (rows.at < rows.end && !*rows.at) /* padding */
		rows.at++;
	if (parser->lines.count < count || cursor_left(&rows))
		parser->lines.count = 0;
	return NULL;
}

/** V8 often writes freed memory, with NULs in it, in place of a script's name, but at the right
 * length. The code's own name ends with " SCRIPT:LINE:COLUMN", so it can be had from there. */
static struct pc_error *read_garbled_rows(
	struct jit_parser *parser, struct cursor rows, uint64_t count, const char *name)
{
	const char *column = strrchr(name, ':');
	const char *end = column ? memrchr(name, ':', (size_t)(column - name)) : NULL;
	size_t row_size = cursor_left(&rows) / count;
	/* The padding makes the rows seem up to 7 bytes longer, and the name may hold spaces. */
	for (size_t extra = 0; end && extra < 8 && !parser->lines.count; extra++) {
		size_t length = row_size - DUMP_ROW_HEAD_SIZE - 1 - extra;
		if (length >= (size_t)(end - name) || *(end - length - 1) != ' ')
			continue;
		PC_AUTO_FREE char *script = strndup(end - length, length);
		PC_TRY_ALLOC(script);
		PC_TRY(read_rows(parser, rows, count, script, length));
	}
	return NULL;
}

/** For V8's interpreted and baseline code, the rows count bytecodes and not machine code. */
static bool counts_bytecodes(const struct jit_parser *parser, const char *name)
{
	const char *colon = strchr(name, ':');
	return parser->by_v8 && colon && (colon[1] == '~' || colon[1] == '^');
}

/** Leaves the rows of the held table in parser->lines, if it is whole and is this code's. */
static struct pc_error *read_table(
	struct jit_parser *parser, const struct jit_piece *piece, const char *name)
{
	struct cursor table = cursor_over(parser->table.bytes, parser->table.size, "a line table");
	struct {
		uint64_t start, count;
	} head;
	parser->lines.count = 0;
	if (cursor_left(&table) < sizeof(head))
		return NULL;
	PC_TRY(cursor_copy(&table, sizeof(head), &head));
	if (head.start != piece->start)
		return NULL;
	parser->table.size = 0;
	if (!head.count || counts_bytecodes(parser, name))
		return NULL;
	PC_TRY(read_rows(parser, table, head.count, NULL, 0));
	if (!parser->lines.count && parser->by_v8)
		PC_TRY(read_garbled_rows(parser, table, head.count, name));
	return NULL;
}

/** A last row may mark the end of the code. */
static bool rows_fit(const struct jit_parser *parser, const struct jit_piece *piece, uint32_t shift)
{
	uint64_t first = parser->lines.items[0].address - shift - piece->start,
		 last = parser->lines.items[parser->lines.count - 1].address - shift - piece->start;
	return first < piece->size && last <= piece->size;
}

static void give_lines(
	struct jit_parser *parser, struct jit_piece *piece, struct jit_line *lines, uint32_t count)
{
	for (uint32_t row = 0; row < count; row++)
		lines[row].address -= parser->shift;
	piece->line_count = count;
	parser->has_lines = true;
}

void jit_lines_settle_shift(struct jit_parser *parser, uint32_t shift)
{
	parser->shift = shift;
	parser->knows_shift = true;
	vec_for_each (each, &parser->waiting)
		give_lines(
			parser, &parser->code->pieces.items[each->piece], each->lines, each->count);
	vec_deinit(&parser->waiting);
}

/** Gives the piece the rows in parser->lines. If they must wait, its line_count stays 0. */
static struct pc_error *place_rows(struct jit_parser *parser, struct jit_piece *piece)
{
	if (!parser->lines.count)
		return NULL;
	bool fits_plain = rows_fit(parser, piece, 0);
	if (!parser->knows_shift && fits_plain != rows_fit(parser, piece, sizeof(Elf64_Ehdr)))
		jit_lines_settle_shift(parser, fits_plain ? 0 : sizeof(Elf64_Ehdr));
	/* A piece that readers may be looking at cannot be changed later. */
	if (!rows_fit(parser, piece, parser->shift) ||
		(!parser->knows_shift && parser->code->shared))
		return NULL;
	struct jit_line *lines = arena_copy(
		&parser->code->arena, parser->lines.items, parser->lines.count * sizeof(*lines));
	PC_TRY_ALLOC(piece->lines = lines);
	if (parser->knows_shift)
		give_lines(parser, piece, lines, (uint32_t)parser->lines.count);
	return NULL;
}

struct pc_error *jit_lines_hold(struct jit_parser *parser, const struct cursor *table)
{
	parser->table.size = 0;
	buf_add(&parser->table, table->at, cursor_left(table));
	PC_TRY_ALLOC(!parser->table.failed);
	return NULL;
}

struct pc_error *jit_lines_give(
	struct jit_parser *parser, struct jit_piece *piece, const char *name)
{
	PC_TRY(read_table(parser, piece, name));
	return place_rows(parser, piece);
}
