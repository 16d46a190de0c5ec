/* The parser of jitdump. */
#include <elf.h>

#include "base/cursor.h"
#include "symbols/jit/lines.h"

enum { DUMP_MAGIC = 0x4a695444, DUMP_HEADER_SIZE = 40, DUMP_RECORD_HEAD_SIZE = 16 };
enum { DUMP_FLAG_CYCLE_COUNTER = 1 };
enum { DUMP_CODE_LOAD, DUMP_CODE_MOVE, DUMP_DEBUG_INFO };

/** What V8, and Dart after it, leave in the header's unused word. */
#define DUMP_V8_SIGNATURE 0xdeadbeefU

static struct pc_error *add_dumped(struct jit_parser *parser, struct jit_piece piece,
	const char *name, uint64_t time_ns, uint64_t index)
{
	time_ns -= (uint64_t)parser->writer.clock_offset_ns;
	/* A first time at which the code cannot have been made shows another clock. */
	if (!parser->code->pieces.count && parser->life)
		parser->ignore_times |=
			time_ns < parser->life->born_ns || time_ns > parser->stamp_ns;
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

/* A process that was forked before the recording may have its parent's jitdump mapped. Its own code
 * is then what it has added itself, and what was there at the fork. */
static bool is_inherited(const struct jit_parser *parser)
{
	return parser->owner_pid && parser->writer.inner_pid &&
		parser->owner_pid != parser->writer.inner_pid && !parser->life->born_ns;
}

/** The guest_pid of a piece that pid has announced. */
static uint32_t guest_of(const struct jit_parser *parser, uint32_t pid, uint64_t time_ns)
{
	const struct jit_writer *writer = &parser->writer;
	if (!is_inherited(parser))
		return parser->owner_pid && pid != parser->owner_pid ? pid : 0;
	bool before_fork = time_ns - (uint64_t)writer->clock_offset_ns <= writer->started_ns;
	return pid == writer->inner_pid || (pid == parser->owner_pid && before_fork) ? 0 : pid;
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
	piece.guest_pid = guest_of(parser, load.pid, time_ns);
	if (load.size <= cursor_left(body))
		piece.bytes_at = parser->fed_bytes + cursor_offset(body);
	size_t index = parser->code->pieces.count;
	PC_TRY(jit_lines_give(parser, &piece, name));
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
	if (is_inherited(parser))
		piece.guest_pid = guest_of(parser, move.pid, time_ns);
	return add_dumped(parser, piece, piece.name, time_ns, move.index);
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
		return jit_lines_hold(parser, &body);
	default:
		return NULL;
	}
}

static void parse_header(struct jit_parser *parser, const char *bytes)
{
	parser->has_header = true;
	parser->machine = (uint16_t)load_u32(bytes + 12);
	parser->ignore_times |= load_u64(bytes + 32) & DUMP_FLAG_CYCLE_COUNTER;
	parser->owner_pid = load_u32(bytes + 20);
	parser->by_v8 = load_u32(bytes + 16) == DUMP_V8_SIGNATURE;
	bool is_32_bit = parser->machine == EM_386 || parser->machine == EM_ARM;
	if (parser->by_v8)
		jit_lines_settle_shift(parser, is_32_bit ? sizeof(Elf32_Ehdr) : sizeof(Elf64_Ehdr));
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
