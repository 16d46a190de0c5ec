/* Parsers of perf maps and of jitdump. */
#include "symbols/jit/parse.h"

#include "base/cursor.h"
#include "symbols/hex.h"

enum { DUMP_MAGIC = 0x4a695444, DUMP_HEADER_SIZE = 40, DUMP_RECORD_HEAD_SIZE = 16 };
enum { DUMP_FLAG_CYCLE_COUNTER = 1 };
enum { DUMP_CODE_LOAD, DUMP_CODE_MOVE, DUMP_DEBUG_INFO };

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
	if (parser->lines_for == load.start && parser->lines.count) {
		piece.line_count = (uint32_t)parser->lines.count;
		PC_TRY_ALLOC(piece.lines = arena_copy(&parser->code->arena, parser->lines.items,
				     piece.line_count * sizeof(struct jit_line)));
		parser->lines.count = 0;
		parser->has_lines = true;
	}
	return add_dumped(parser, piece, name, time_ns, load.index);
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

static struct pc_error *parse_lines(struct jit_parser *parser, struct cursor *body)
{
	struct jit_code *code = parser->code;
	uint64_t count;
	parser->lines.count = 0;
	PC_TRY(cursor_u64(body, &parser->lines_for));
	PC_TRY(cursor_u64(body, &count));
	const char *file = "";
	while (count--) {
		struct {
			uint64_t address;
			uint32_t line, discriminator;
		} row;
		const char *name;
		PC_TRY(cursor_copy(body, sizeof(row), &row));
		PC_TRY(cursor_string(body, &name));
		if (strcmp(name, "\xff") != 0) { /* which stands for the file of the row before */
			uint32_t number = intern_string(&code->names, name);
			PC_TRY_ALLOC(number != INTERN_NONE);
			file = intern_at(&code->names, number);
		}
		PC_TRY_ALLOC(
			vec_push(&parser->lines, (struct jit_line){ row.address, file, row.line }));
	}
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
		return parse_lines(parser, &body);
	default:
		return NULL;
	}
}

static void parse_header(struct jit_parser *parser, const char *bytes)
{
	parser->has_header = true;
	parser->machine = (uint16_t)load_u32(bytes + 12);
	parser->ignore_times |= load_u64(bytes + 32) & DUMP_FLAG_CYCLE_COUNTER;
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
	vec_deinit(&parser->lines);
}
