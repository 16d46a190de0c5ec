/* The cursor's reads that are too long to inline. */
#include "base/cursor.h"

struct pc_error *cursor_error(const struct cursor *cursor, const char *what)
{
	return pc_error_new(PC_ERROR_CORRUPT, PC_NO_REMEDY, "%s, at byte %zu: %s", cursor->name,
		cursor_offset(cursor), what);
}

struct pc_error *cursor_seek(struct cursor *cursor, uint64_t offset)
{
	if (offset > (size_t)(cursor->end - cursor->start))
		return cursor_error(cursor, "an offset points past the end");
	cursor->at = cursor->start + offset;
	return NULL;
}

struct pc_error *cursor_string(struct cursor *cursor, const char **ret)
{
	const uint8_t *terminator = memchr(cursor->at, 0, cursor_left(cursor));
	if (!terminator)
		return cursor_error(cursor, "a string has no end");
	*ret = (const char *)cursor->at;
	cursor->at = terminator + 1;
	return NULL;
}

static struct pc_error *read_leb(struct cursor *cursor, bool is_signed, uint64_t *ret)
{
	uint64_t value = 0;
	unsigned shift = 0;
	for (const uint8_t *at = cursor->at; at < cursor->end; at++) {
		if (shift < 64) {
			value |= (uint64_t)(*at & 0x7f) << shift;
			shift += 7;
		}
		if (*at & 0x80)
			continue;
		if (is_signed && shift < 64 && (*at & 0x40))
			value |= UINT64_MAX << shift;
		cursor->at = at + 1;
		*ret = value;
		return NULL;
	}
	return cursor_error(cursor, "a number has no end");
}

struct pc_error *cursor_uleb(struct cursor *cursor, uint64_t *ret)
{
	return read_leb(cursor, false, ret);
}

struct pc_error *cursor_sleb(struct cursor *cursor, int64_t *ret)
{
	return read_leb(cursor, true, (uint64_t *)ret);
}
