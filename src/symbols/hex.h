/* Hexadecimal numbers in unterminated text, for parsers of long lists. Threads: any. */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/macros.h"

/** Reads eight digits in lower case all at once. False if they are anything else. */
static inline bool hex_take_eight(const char *at, uint32_t *ret)
{
	const uint64_t each = 0x0101010101010101; /* times a byte, that byte in each place */
	uint64_t text;
	memcpy(&text, at, sizeof(text));
	text = be64toh(text);
	/* Only a letter has the bit 0x40. Any other byte does not come back from its value. */
	uint64_t values = ((text & 15 * each) + (text >> 6 & each) * 9) & 15 * each;
	uint64_t letters = (values + 6 * each) >> 4 & each;
	if (values + '0' * each + letters * ('a' - '0' - 10) != text)
		return false;
	values = (values | values >> 4) & 0x00ff00ff00ff00ff;
	values = (values | values >> 8) & 0x0000ffff0000ffff;
	*ret = (uint32_t)(values | values >> 16);
	return true;
}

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
	uint32_t eight;
	if (end - next >= 8 && hex_take_eight(next, &eight)) {
		value = value << 32 | eight;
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
