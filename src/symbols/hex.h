/* Hexadecimal numbers in unterminated text, for parsers of long lists. Threads: any. */
#pragma once

#include "base/macros.h"

/** Reads 1 to 16 digits at *at, and moves past them. */
static inline bool hex_take(const char **at, const char *end, uint64_t *ret)
{
	/* Each digit's value plus one. A table, since a branch on the kind of digit is a coin toss.
	 */
	static const uint8_t digits[256] = { ['0'] = 1,
		2,
		3,
		4,
		5,
		6,
		7,
		8,
		9,
		10,
		['A'] = 11,
		12,
		13,
		14,
		15,
		16,
		['a'] = 11,
		12,
		13,
		14,
		15,
		16 };
	const char *next = *at;
	uint64_t value = 0;
	if (end - next >= 8 &&
		__builtin_memcmp(next, "ffffffff", 8) == 0) { /* as the kernel's start */
		value = UINT32_MAX;
		next += 8;
	}
	for (; next < end && digits[(uint8_t)*next]; next++)
		value = value << 4 | (digits[(uint8_t)*next] - 1U);
	if (next == *at || next - *at > 16)
		return false;
	*at = next;
	*ret = value;
	return true;
}
