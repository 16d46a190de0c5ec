/* Splits an event list into its parts, and points at a part in an error. */
#include "sys/event/syntax.h"

#include <ctype.h>

#include "base/text.h"
#include "sys/event/probe.h"

#define BLANKS " \t\r\n"

/* How much of a long list an error shows on each side of the mark. */
#define CONTEXT_BYTES 40

struct slice slice_cut(struct slice *rest, char separator)
{
	const char *found = rest->length ? memchr(rest->at, separator, rest->length) : NULL;
	struct slice first = { rest->at, found ? (size_t)(found - rest->at) : rest->length };
	size_t used = first.length + (found != NULL);
	if (used)
		*rest = (struct slice){ rest->at + used, rest->length - used };
	return first;
}

bool slice_number(struct slice slice, unsigned base, uint64_t *ret)
{
	bool prefixed = slice.length > 2 && slice.at[0] == '0' && (slice.at[1] | 0x20) == 'x';
	if (prefixed && base != 10) {
		slice = (struct slice){ slice.at + 2, slice.length - 2 };
		base = 16;
	}
	base = base ?: 10;
	uint64_t value = 0;
	for (size_t i = 0; i < slice.length; i++) {
		unsigned char letter = (unsigned char)slice.at[i];
		if (!isxdigit(letter))
			return false;
		unsigned digit = isdigit(letter) ? letter - '0' : (letter | 0x20) - 'a' + 10;
		if (digit >= base || __builtin_mul_overflow(value, base, &value) ||
			__builtin_add_overflow(value, digit, &value))
			return false;
	}
	*ret = value;
	return slice.length > 0;
}

bool slice_copy(struct slice slice, char *out, size_t size)
{
	if (slice.length >= size)
		return false;
	if (slice.length)
		memcpy(out, slice.at, slice.length);
	out[slice.length] = '\0';
	return true;
}

struct slice slice_trimmed(struct slice slice)
{
	while (slice.length && isspace((unsigned char)slice.at[0]))
		slice = (struct slice){ slice.at + 1, slice.length - 1 };
	while (slice.length && isspace((unsigned char)slice.at[slice.length - 1]))
		slice.length--;
	return slice;
}

/* The first separator outside single quotes, or the end. */
static size_t unquoted_span(const char *text, size_t limit, char separator)
{
	bool quoted = false;
	size_t i = 0;
	for (; i < limit && text[i] && (quoted || text[i] != separator); i++)
		quoted ^= text[i] == '\'';
	return i;
}

bool syntax_next_term(struct slice *rest, struct typed_term *ret)
{
	*rest = slice_trimmed(*rest);
	if (!rest->length)
		return false;
	struct slice term = { rest->at, unquoted_span(rest->at, rest->length, ',') };
	size_t used = PC_MIN(term.length + 1, rest->length);
	*rest = (struct slice){ rest->at + used, rest->length - used };

	bool has_value = memchr(term.at, '=', term.length) != NULL;
	*ret = (struct typed_term){ .name = slice_trimmed(slice_cut(&term, '=')) };
	term = slice_trimmed(term);
	if (term.length >= 2 && term.at[0] == '\'' && term.at[term.length - 1] == '\'')
		term = (struct slice){ term.at + 1, term.length - 2 };
	if (has_value)
		ret->value = term;
	return true;
}

static struct slice take_word(const char **cursor)
{
	struct slice word = { *cursor,
		probe_has_prefix(*cursor) ? probe_head_length(*cursor) :
					    strcspn(*cursor, ",{}/" BLANKS) };
	*cursor += word.length;
	return word;
}

static char next_mark(const char **cursor)
{
	*cursor += strspn(*cursor, BLANKS);
	return **cursor;
}

static struct pc_error *unexpected(const char *text, const char *at, const char *wanted)
{
	struct slice place = { at, *at ? 1 : 0 };
	return syntax_error(text, place, PC_NO_REMEDY, "expected %s", wanted);
}

static struct pc_error *read_event(const char *text, const char **cursor, struct typed_group *out)
{
	next_mark(cursor);
	struct typed_event event = { .whole.at = *cursor, .head = take_word(cursor) };
	if (!event.head.length)
		return unexpected(text, *cursor, "the name of an event");

	/* In mem:ADDRESS/LENGTH the slash opens no terms. */
	if (text_starts_with(event.head.at, "mem:") && **cursor == '/' &&
		isdigit((unsigned char)(*cursor)[1])) {
		++*cursor;
		event.head.length += 1 + take_word(cursor).length;
	}
	if (**cursor == '/') {
		const char *slash = (*cursor)++;
		event.terms = (struct slice){ *cursor, unquoted_span(*cursor, SIZE_MAX, '/') };
		*cursor += event.terms.length;
		if (!**cursor)
			return syntax_error(text, ((struct slice){ slash, 1 }),
				PC_REMEDY("write it as PMU/TERM=VALUE,.../"),
				"no second '/' ends these terms");
		*cursor += 1 + ((*cursor)[1] == ':');
		event.modifiers = take_word(cursor);
	}
	event.whole.length = (size_t)(*cursor - event.whole.at);
	PC_TRY_ALLOC(vec_push(out, event));
	return NULL;
}

static struct pc_error *read_members(const char *text, const char **cursor, struct typed_group *out)
{
	do {
		++*cursor;
		PC_TRY(read_event(text, cursor, out));
	} while (next_mark(cursor) == ',');
	if (**cursor != '}')
		return unexpected(text, *cursor, "',' or the '}' that ends the group");
	if (*++*cursor == ':') {
		++*cursor;
		out->modifiers = take_word(cursor);
	}
	return NULL;
}

struct pc_error *syntax_next_group(const char *text, const char **cursor, struct typed_group *out)
{
	out->count = 0;
	out->modifiers = (struct slice){ 0 };

	/* A group may have a name, which nothing shows. */
	const char *after_name = *cursor;
	next_mark(&after_name);
	take_word(&after_name);
	out->braces = *after_name == '{';
	if (out->braces) {
		*cursor = after_name;
		PC_TRY(read_members(text, cursor, out));
	} else {
		PC_TRY(read_event(text, cursor, out));
	}

	char mark = next_mark(cursor);
	if (mark && mark != ',')
		return unexpected(text, *cursor, "',' or the end of the list");
	*cursor = mark ? *cursor + 1 : NULL;
	return NULL;
}

/* Appends a part of the list, and gives the columns that it fills. */
static size_t put_part(struct buf *out, const char *at, size_t length)
{
	char part[CONTEXT_BYTES + 1];
	slice_copy((struct slice){ at, PC_MIN(length, CONTEXT_BYTES) }, part, sizeof(part));
	text_put_printable(out, part);
	return text_width(part);
}

struct pc_error *syntax_mark(struct pc_error *error, const char *text, struct slice place)
{
	size_t offset = (uintptr_t)place.at - (uintptr_t)text;
	if (!error || error->code == PC_ERROR_NO_MEMORY || offset > strlen(text))
		return error;

	PC_DEINIT(buf) struct buf lines = { 0 };
	size_t before = PC_MIN(offset, CONTEXT_BYTES), marked = PC_MIN(place.length, CONTEXT_BYTES);
	buf_puts(&lines, before < offset ? "\n    ..." : "\n    ");
	size_t column = lines.size - 1;
	column += put_part(&lines, place.at - before, before);
	size_t width = put_part(&lines, place.at, marked);
	size_t after = strlen(place.at + marked);
	put_part(&lines, place.at + marked, after);
	buf_puts(&lines, after > CONTEXT_BYTES ? "...\n" : "\n");
	buf_repeat(&lines, ' ', column);
	buf_repeat(&lines, '^', PC_MAX(width, 1));

	struct pc_error *shown =
		pc_error_new(error->code == PC_ERROR_OS ? PC_ERROR_UNSUPPORTED : error->code,
			error->remedy, "%s%s", error->message, buf_string(&lines));
	pc_error_destroy(error);
	return shown;
}
