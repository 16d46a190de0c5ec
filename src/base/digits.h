/* Numbers as text, written straight to memory, for loops that print millions of them.
 *
 * Each function pads on the left to width, with '0' or ' ', and returns the end of its text. It may
 * write past that end: the caller has room for width + DIGITS_ROOM bytes. Threads: any.
 */
#pragma once

#include <string.h>

#include "base/macros.h"

#define DIGITS_ROOM 32

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a word's lowest byte is printed first");

#define EACH_BYTE(byte) (0x0101010101010101ULL * (byte))

/* Eight digits are worked out side by side in one word, a digit a byte, the first in the lowest. */

/** value is below 10^8. Each step splits every part of the word in two, dividing by a
 * multiplication and a shift that are exact in that range. */
static inline uint64_t digits_spread_decimal(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
	return tens | (twos - tens * 10) << 8;
}

static inline uint64_t digits_spread_hex(uint32_t value)
{
	uint64_t word = value;
	word = (word | word << 16) & 0x0000ffff0000ffff;
	word = (word | word << 8) & 0x00ff00ff00ff00ff;
	word = __builtin_bswap64((word | word << 4) & EACH_BYTE(0x0f));
	uint64_t letters = (word + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);
	return word + letters * ('a' - '0' - 10);
}

static inline char *digits_put_all(char *at, uint64_t spread)
{
	uint64_t text = spread + EACH_BYTE('0');
	memcpy(at, &text, 8);
	return at + 8;
}

/** Leaves out leading zeroes. later digits are still to come, and count towards the width. */
static PC_ALWAYS_INLINE char *digits_put_first(
	char *at, uint64_t spread, size_t later, size_t width, char padding)
{
	unsigned zero_bits = (unsigned)__builtin_ctzll(spread | 1ULL << 56) & ~7U;
	size_t length = 8 - zero_bits / 8;
	if (width > length + later) {
		char *end = at + (width - length - later);
		uint64_t pad = EACH_BYTE((uint8_t)padding);
		do
			memcpy(at, &pad, 8);
		while ((at += 8) < end);
		at = end;
	}
	digits_put_all(at, spread >> zero_bits);
	return at + length;
}

static PC_ALWAYS_INLINE char *digits_decimal(char *at, uint64_t value, size_t width, char padding)
{
	const uint64_t eight = 100000000;
	if (PC_LIKELY(value < eight))
		return digits_put_first(
			at, digits_spread_decimal((uint32_t)value), 0, width, padding);
	uint64_t high = value / eight;
	bool has_three_parts = high >= eight;
	at = digits_put_first(at,
		digits_spread_decimal((uint32_t)(has_three_parts ? high / eight : high)),
		has_three_parts ? 16 : 8, width, padding);
	if (has_three_parts)
		at = digits_put_all(at, digits_spread_decimal((uint32_t)(high % eight)));
	return digits_put_all(at, digits_spread_decimal((uint32_t)(value % eight)));
}

static PC_ALWAYS_INLINE char *digits_hex(char *at, uint64_t value, size_t width, char padding)
{
	uint64_t low = digits_spread_hex((uint32_t)value);
	if (!(value >> 32))
		return digits_put_first(at, low, 0, width, padding);
	return digits_put_all(
		digits_put_first(at, digits_spread_hex((uint32_t)(value >> 32)), 8, width, padding),
		low);
}
