/* The parser of perf maps, with the marks that a recorder adds to them.
 *
 * A map that is written anew starts a new edition, which withdraws all of the one before. If it
 * repeats a line of that, it is a snapshot of the code that lives, as Java's are. What differs then
 * changed at some time since the edition before, and not just before the writing.
 */
#include "symbols/hex.h"
#include "symbols/jit/change.h"
#include "symbols/jit/parse.h"
#include "symbols/jit/saved.h"

/** Notes that all lines so far had been written by this time, and no later one had. */
static void mark(struct jit_parser *parser, uint64_t time_ns)
{
	if (parser->written_ns || time_ns <= parser->marked_ns)
		return;
	for (; parser->unmarked < parser->code->pieces.count; parser->unmarked++)
		parser->code->pieces.items[parser->unmarked].latest_ns = time_ns;
	parser->marked_ns = time_ns;
}

void jit_parser_begin_edition(struct jit_parser *parser, uint64_t written_ns)
{
	struct jit_code *code = parser->code;
	if (code->withdrawn < code->pieces.count) {
		const struct jit_piece *last = &code->pieces.items[code->pieces.count - 1];
		parser->last_edition_ns = PC_MIN(last->latest_ns, parser->marked_ns);
	}
	parser->is_snapshot = false;
	parser->unmarked = code->pieces.count;
	parser->fed_bytes = 0;
	parser->has_header = false;
	map_deinit(&parser->by_index);
	jit_code_withdraw(code, written_ns);
}

bool jit_life_has_batch(const struct jit_life *life, uint64_t written_ns)
{
	return written_ns > life->born_ns &&
		(!life->ended_ns || written_ns <= life->ended_ns + JIT_STAMP_SLACK_NS) &&
		(!life->succeeded_ns || written_ns <= life->succeeded_ns);
}

/* A file that had changed when its process was found to have ended may have been taken over. */
static void begin_batch(struct jit_parser *parser, const uint64_t numbers[3])
{
	const struct jit_life *life = parser->life;
	uint64_t written_ns = numbers[0], orphan_stamp_ns = numbers[2];
	if (parser->written_ns)
		return;
	parser->batch_ns = written_ns;
	parser->skipping = life &&
		(!jit_life_has_batch(life, written_ns) ||
			(life->exit_ns && orphan_stamp_ns > life->exit_ns));
	if (numbers[1] && !parser->skipping)
		jit_parser_begin_edition(parser, written_ns);
}

static bool take_mark(const char *at, const char *end, const char *word, uint64_t ret[3])
{
	if ((size_t)(end - at) <= strlen(word) || memcmp(at, word, strlen(word)) != 0)
		return false;
	at += strlen(word);
	for (int field = 0; field < 3; field++) {
		for (ret[field] = 0; at < end && *at >= '0' && *at <= '9'; at++)
			ret[field] = ret[field] * 10 + (uint64_t)(*at - '0');
		at += at < end;
	}
	return true;
}

static void parse_mark(struct jit_parser *parser, const char *at, const char *end)
{
	uint64_t numbers[3];
	if (take_mark(at, end, JIT_MARK_TIME, numbers)) {
		mark(parser, numbers[0]);
	} else if (take_mark(at, end, JIT_MARK_BATCH, numbers)) {
		begin_batch(parser, numbers);
	} else if (take_mark(at, end, JIT_MARK_END, numbers)) {
		parser->has_end = true;
		parser->end_size = numbers[0];
		parser->end_hash = numbers[1];
	}
}

/** Looks whether the newest piece repeats one of the edition before. */
static void check_for_snapshot(struct jit_parser *parser)
{
	struct jit_code *code = parser->code;
	struct jit_piece *pieces = code->pieces.items, *newest = &pieces[code->pieces.count - 1];
	const struct jit_query query = { newest->start, parser->last_edition_ns - 1 };
	uint32_t old;
	if (jit_code_find(code, query, &old) < JIT_LIKELY || old >= code->withdrawn ||
		pieces[old].start != newest->start || pieces[old].name != newest->name)
		return;
	parser->is_snapshot = true;
	uint64_t since_ns =
		PC_MAX(parser->last_edition_ns, pieces[code->withdrawn - 1].earliest_ns);
	for (struct jit_piece *piece = &pieces[code->withdrawn]; piece <= newest; piece++)
		piece->earliest_ns = since_ns;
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
	struct jit_code *code = parser->code;
	uint64_t start, size;
	if (at < end && *at == '#')
		parse_mark(parser, at, end);
	if (parser->skipping || !take_field(&at, end, &start) || !take_field(&at, end, &size) ||
		size > UINT32_MAX)
		return NULL;
	struct jit_piece piece = { .start = start,
		.size = (uint32_t)size,
		.earliest_ns = parser->is_snapshot ? parser->last_edition_ns : parser->marked_ns,
		.latest_ns = parser->written_ns ?:
			parser->batch_ns	?:
						  UINT64_MAX };
	size_t before = code->pieces.count;
	PC_TRY(jit_code_add(code, piece, at, (size_t)(end - at)));
	/* Shared pieces cannot be changed, and their readers are done with the past. */
	if (parser->last_edition_ns && !parser->is_snapshot && !code->shared &&
		code->pieces.count > before)
		check_for_snapshot(parser);
	return NULL;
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
