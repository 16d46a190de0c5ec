/* Strict parsers for typed values. */
#include "base/parse.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"

struct unit {
	const char *suffix;
	uint64_t factor;
};

static const char *skip_blanks(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static size_t trimmed_length(const char *text, size_t length)
{
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	return length;
}

/* Unlike strtoull() alone, takes no sign and reads no leading 0 as octal. */
static bool read_whole(const char *text, uint64_t *ret)
{
	if (!isdigit((unsigned char)*text))
		return false;
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	return !errno && !*skip_blanks(end);
}

/* Reads digits with an optional fraction. Returns what follows, or NULL if there are none. */
static const char *read_decimal(const char *text, long double *ret)
{
	long double value = 0, divisor = 1;
	bool fraction = false, any = false;
	for (;; text++) {
		if (*text == '.' && !fraction) {
			fraction = true;
		} else if (isdigit((unsigned char)*text)) {
			value = value * 10 + (*text - '0');
			divisor *= fraction ? 10 : 1;
			any = true;
		} else {
			*ret = value / divisor;
			return any ? skip_blanks(text) : NULL;
		}
	}
}

static bool read_with_unit(const char *text, const struct unit *units, size_t count, uint64_t *ret)
{
	long double value;
	const char *suffix = read_decimal(skip_blanks(text), &value);
	if (!suffix)
		return false;
	size_t length = trimmed_length(suffix, strlen(suffix));
	for (const struct unit *unit = units; unit < units + count; unit++) {
		if (strlen(unit->suffix) != length ||
			strncasecmp(suffix, unit->suffix, length) != 0)
			continue;
		value = value * unit->factor + 0.5L;
		if (!(value < 0x1p63L))
			return false;
		*ret = (uint64_t)value;
		return true;
	}
	return false;
}

struct pc_error *parse_u64(const char *text, uint64_t least, uint64_t most, uint64_t *ret)
{
	uint64_t value;
	if (!read_whole(skip_blanks(text), &value) || value < least || value > most)
		return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
			"'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text, least,
			most);
	*ret = value;
	return NULL;
}

struct pc_error *parse_i64(const char *text, int64_t least, int64_t most, int64_t *ret)
{
	const char *digits = skip_blanks(text);
	bool negative = *digits == '-';
	uint64_t size;
	if (read_whole(digits + negative, &size) && size <= (uint64_t)INT64_MAX + negative) {
		int64_t value = (int64_t)(negative ? -size : size);
		if (value >= least && value <= most) {
			*ret = value;
			return NULL;
		}
	}
	return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
		"'%s' is not a whole number from %" PRId64 " to %" PRId64, text, least, most);
}

struct pc_error *parse_double(const char *text, double least, double most, double *ret)
{
	const char *digits = skip_blanks(text);
	bool negative = *digits == '-';
	long double size;
	const char *rest = read_decimal(digits + negative, &size);
	double value = (double)(negative ? -size : size);
	if (!rest || *rest || !(value >= least && value <= most))
		return pc_error_new(PC_ERROR_USAGE,
			strchr(text, ',') ? PC_REMEDY("write a decimal point, as in 0.5") : NULL,
			"'%s' is not a number from %g to %g", text, least, most);
	*ret = value;
	return NULL;
}

struct pc_error *parse_size(const char *text, uint64_t *ret_bytes)
{
	static const struct unit units[] = {
		{ "", 1 },
		{ "b", 1 },
		{ "k", 1ULL << 10 },
		{ "kb", 1ULL << 10 },
		{ "kib", 1ULL << 10 },
		{ "m", 1ULL << 20 },
		{ "mb", 1ULL << 20 },
		{ "mib", 1ULL << 20 },
		{ "g", 1ULL << 30 },
		{ "gb", 1ULL << 30 },
		{ "gib", 1ULL << 30 },
		{ "t", 1ULL << 40 },
		{ "tb", 1ULL << 40 },
		{ "tib", 1ULL << 40 },
	};
	if (read_with_unit(text, units, PC_COUNT(units), ret_bytes))
		return NULL;
	return pc_error_new(PC_ERROR_USAGE, PC_REMEDY("write a number with K, M or G, as in 512K"),
		"'%s' is not a size", text);
}

struct pc_error *parse_duration(const char *text, uint64_t bare_unit_ns, uint64_t *ret_ns)
{
	const struct unit units[] = {
		{ "", bare_unit_ns },
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
		{ "d", 86400 * NS_PER_S },
	};
	if (read_with_unit(text, units, PC_COUNT(units), ret_ns))
		return NULL;
	return pc_error_new(PC_ERROR_USAGE,
		PC_REMEDY("write a number with ms, s, m, h or d, as in 1.5s"),
		"'%s' is not a length of time", text);
}

static bool push_trimmed(
	const char *start, const char *end, struct arena *arena, struct string_vec *out)
{
	const char *copy = arena_text(arena, start, trimmed_length(start, (size_t)(end - start)));
	return copy && vec_push(out, copy);
}

/* find_end gives the separator after an item, or the end of the text. */
static struct pc_error *split(const char *text, const char *(*find_end)(const char *item),
	struct arena *arena, struct string_vec *out)
{
	for (const char *at = text;;) {
		const char *item = skip_blanks(at), *end = find_end(item);
		if (end == item)
			return pc_error_new(PC_ERROR_USAGE, PC_NO_REMEDY,
				"the list '%s' has an empty item", text);
		PC_TRY_ALLOC(push_trimmed(item, end, arena, out));
		if (!*end)
			return NULL;
		at = end + 1;
	}
}

static const char *end_at_comma(const char *item)
{
	return strchrnul(item, ',');
}

struct pc_error *parse_list(const char *text, struct arena *arena, struct string_vec *out)
{
	return split(text, end_at_comma, arena, out);
}

static const char *end_of_word(const char *item)
{
	const char *end = item + strcspn(item, ", \t\r\n"), *next = skip_blanks(end);
	return !*next || *next == ',' ? next : end;
}

struct pc_error *parse_words(const char *text, struct arena *arena, struct string_vec *out)
{
	return split(text, end_of_word, arena, out);
}

static const char *end_of_name(const char *item)
{
	int depth = 0;
	const char *at = item;
	for (; *at && (depth > 0 || *at != ','); at++) {
		/* The signs in operator<< and in -> open and close nothing. */
		if (text_starts_with(at, "operator"))
			at += strlen("operator") + strspn(at + strlen("operator"), "<>=-") - 1;
		else if (text_starts_with(at, "->"))
			at++;
		else
			depth += !!strchr("<([", *at) - !!strchr(">)]", *at);
	}
	return depth ? end_at_comma(item) : at;
}

struct pc_error *parse_names(const char *text, struct arena *arena, struct string_vec *out)
{
	return split(text, end_of_name, arena, out);
}

struct pc_error *parse_lines(const char *text, struct arena *arena, struct string_vec *out)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	if (text_starts_with(text, byte_order_mark))
		text += strlen(byte_order_mark);
	for (const char *end; *(text = skip_blanks(text)); text = end) {
		end = text + strcspn(text, "\r\n");
		PC_TRY_ALLOC(push_trimmed(text, end, arena, out));
	}
	return NULL;
}
