/* Parsers of perf maps and of jitdump. */
#include "symbols/jit/parse.h"

#include <elf.h>

#include "base/cursor.h"
#include "symbols/hex.h"

enum { DUMP_MAGIC = 0x4a695444, DUMP_HEADER_SIZE = 40, DUMP_RECORD_HEAD_SIZE = 16 };
enum { DUMP_FLAG_CYCLE_COUNTER = 1, DUMP_ROW_HEAD_SIZE = 16 };
enum { DUMP_CODE_LOAD, DUMP_CODE_MOVE, DUMP_DEBUG_INFO };

/** What V8, and Dart after it, leave in the header's unused word. */
#define DUMP_V8_SIGNATURE 0xdeadbeefU

/** Notes that all lines so far had been written by this time, and no later one had. */
static void mark(struct jit_parser *parser, uint64_t time_ns)
{
	if (parser->ignore_times || parser->written_ns || time_ns <= parser->marked_ns)
		return;
	for (; parser->unmarked < parser->code->pieces.count; parser->unmarked++)
		parser->code->pieces.items[parser->unmarked].latest_ns = time_ns;
	parser->marked_ns = time_ns;
}

static bool take_field(const char **at, const char *end, uint64_t *ret)
{
	if (end - *at > 2 && (*at)[0] == '0' && (*at)[1] == 'x')
		*at += 2;
	if (!hex_take(at, end, ret) || *at == end || (**at != ' ' && **at != '\t'))
		return false;
	while (*at < end && (**at == ' ' || **at == '\t'))
		++*at;
	return *at < end;
}

static struct pc_error *parse_map_line(struct jit_parser *parser, const char *at, const char *end)
{
	uint64_t start, size;
	if (end - at > 6 && memcmp(at, "#time ", 6) == 0) {
		uint64_t time_ns = 0;
		for (at += 6; at < end && *at >= '0' && *at <= '9'; at++)
			time_ns = time_ns * 10 + (uint64_t)(*at - '0');
		mark(parser, time_ns);
		return NULL;
	}
	if (!take_field(&at, end, &start) || !take_field(&at, end, &size) || size > UINT32_MAX)
		return NULL;
	struct jit_piece piece = { .start = start,
		.size = (uint32_t)size,
		.earliest_ns = parser->marked_ns,
		.latest_ns = parser->written_ns ?: UINT64_MAX };
	return jit_code_add(parser->code, piece, at, (size_t)(end - at));
}

struct pc_error *jit_parse_map(
	struct jit_parser *parser, const char *bytes, size_t size, size_t *ret_used)
{
	*ret_used = 0;
	for (size_t at = 0; at < size; at++) {
		if (bytes[at] != '\n' && bytes[at] != '\r')
			continue;
		PC_TRY(parse_map_line(parser, bytes + *ret_used, bytes + at));
		*ret_used = at + 1;
	}
	return NULL;
}

static struct pc_error *add_dumped(struct jit_parser *parser, struct jit_piece piece,
	const char *name, uint64_t time_ns, uint64_t index)
{
	piece.earliest_ns = parser->ignore_times ? 0 : time_ns;
	piece.latest_ns = parser->ignore_times ? UINT64_MAX : time_ns;
	size_t before = parser->code->pieces.count;
	PC_TRY(jit_code_add(parser->code, piece, name, strlen(name)));
	if (parser->code->pieces.count > before) {
		struct map_entry *entry = map_insert(&parser->by_index, index, NULL);
		PC_TRY_ALLOC(entry);
		entry->value = before;
	}
	return NULL;
}

/* Line tables.
 *
 * The format says that a row holds the address of an instruction, and perf's Java agent writes
 * that. V8, Dart and LLVM add the size of the ELF header that `perf inject` puts before the code.
 * We call that the writer's shift. V8 signs its dumps, so its shift is known from the start. For
 * the others, the first table that lies within its code in only one of the two ways settles it.
 * Tables that fit both ways wait until then, and give no lines if that never happens.
 *
 * A table is dropped if its rows do not fill its record, go backwards or leave the code.
 */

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

static void settle_shift(struct jit_parser *parser, uint32_t shift)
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
		settle_shift(parser, fits_plain ? 0 : sizeof(Elf64_Ehdr));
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

static struct pc_error *parse_load(struct jit_parser *parser, struct cursor *body, uint64_t time_ns)
{
	struct {
		uint32_t pid, tid;
		uint64_t mapped_at, start, size, index;
	} load;
	const char *name;
	PC_TRY(cursor_copy(body, sizeof(load), &load));
	PC_TRY(cursor_string(body, &name));
	if (load.size > UINT32_MAX)
		return cursor_error(body, "a function is larger than 4 GiB");
	struct jit_piece piece = {
		.start = load.start, .size = (uint32_t)load.size, .first_start = load.start
	};
	if (load.size <= cursor_left(body))
		piece.bytes_at = parser->fed_bytes + cursor_offset(body);
	size_t index = parser->code->pieces.count;
	PC_TRY(read_table(parser, &piece, name));
	PC_TRY(place_rows(parser, &piece));
	PC_TRY(add_dumped(parser, piece, name, time_ns, load.index));
	if (piece.lines && !piece.line_count && parser->code->pieces.count > index)
		PC_TRY_ALLOC(vec_push(&parser->waiting,
			(struct jit_waiting_lines){ index, (struct jit_line *)piece.lines,
				(uint32_t)parser->lines.count }));
	return NULL;
}

static struct pc_error *parse_move(struct jit_parser *parser, struct cursor *body, uint64_t time_ns)
{
	struct {
		uint32_t pid, tid;
		uint64_t mapped_at, old_start, start, size, index;
	} move;
	PC_TRY(cursor_copy(body, sizeof(move), &move));
	const struct map_entry *known = map_find(&parser->by_index, move.index);
	if (!known)
		return NULL;
	struct jit_piece piece = parser->code->pieces.items[known->value];
	piece.start = move.start;
	return add_dumped(parser, piece, piece.name, time_ns, move.index);
}

/** A table is read when its code comes, which tells where its rows may lie. */
static struct pc_error *hold_table(struct jit_parser *parser, const struct cursor *body)
{
	parser->table.size = 0;
	buf_add(&parser->table, body->at, cursor_left(body));
	PC_TRY_ALLOC(!parser->table.failed);
	return NULL;
}

static struct pc_error *parse_record(struct jit_parser *parser, const char *bytes, size_t size)
{
	struct cursor body = cursor_over(bytes, size, "a jitdump record");
	uint64_t time_ns = load_u64(bytes + 8);
	PC_TRY(cursor_skip(&body, DUMP_RECORD_HEAD_SIZE));
	switch (load_u32(bytes)) {
	case DUMP_CODE_LOAD:
		return parse_load(parser, &body, time_ns);
	case DUMP_CODE_MOVE:
		return parse_move(parser, &body, time_ns);
	case DUMP_DEBUG_INFO:
		return hold_table(parser, &body);
	default:
		return NULL;
	}
}

static void parse_header(struct jit_parser *parser, const char *bytes)
{
	parser->has_header = true;
	parser->machine = (uint16_t)load_u32(bytes + 12);
	parser->ignore_times |= load_u64(bytes + 32) & DUMP_FLAG_CYCLE_COUNTER;
	parser->by_v8 = load_u32(bytes + 16) == DUMP_V8_SIGNATURE;
	bool is_32_bit = parser->machine == EM_386 || parser->machine == EM_ARM;
	if (parser->by_v8)
		settle_shift(parser, is_32_bit ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr));
}

struct pc_error *jit_parse_dump(
	struct jit_parser *parser, const char *bytes, size_t size, size_t *ret_used)
{
	for (*ret_used = 0;;) {
		size_t left = size - *ret_used;
		size_t least = parser->has_header ? DUMP_RECORD_HEAD_SIZE : DUMP_HEADER_SIZE;
		if (left < least)
			return NULL;
		const char *at = bytes + *ret_used;
		if (!parser->has_header && load_u32(at) != DUMP_MAGIC)
			return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "it is not a jitdump");
		size_t length = load_u32(at + (parser->has_header ? 4 : 8));
		if (length < least || length > JIT_RECORD_LIMIT)
			return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY,
				"a record has the impossible size %zu", length);
		if (length > left)
			return NULL;
		if (parser->has_header)
			PC_TRY(parse_record(parser, at, length));
		else
			parse_header(parser, at);
		*ret_used += length;
		parser->fed_bytes += length;
	}
}

void jit_parser_deinit(struct jit_parser *parser)
{
	map_deinit(&parser->by_index);
	buf_deinit(&parser->table);
	vec_deinit(&parser->lines);
	vec_deinit(&parser->waiting);
}
