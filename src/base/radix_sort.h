/* A stable sort of a vector by unsigned keys, several times faster than qsort() on many items.
 *
 * It is all inline, so that each user's loops are compiled for its own items and key.
 * Threads: one at a time.
 */
#pragma once

#include "base/vec.h"

/** One word of an item's key. Word 0 is the least significant. */
typedef uint64_t radix_key_fn(const void *item, unsigned word);

/** Puts the items in rising order of a key of so many words. It takes a second array, and the
 * vector may end with either. False without memory, and then nothing changed. */
#define vec_radix_sort(vec, key, words) radix_sort(vec, VEC_ITEM_SIZE(vec), key, words)

static PC_ALWAYS_INLINE void radix_sort_by_digit(const char *from, char *to, size_t count,
	size_t item_size, radix_key_fn *key, unsigned word, unsigned shift, size_t mask,
	size_t *starts)
{
	const char *end = from + count * item_size;
	memset(starts, 0, (mask + 1) * sizeof(*starts));
	for (const char *item = from; item < end; item += item_size)
		starts[key(item, word) >> shift & mask]++;
	for (size_t digit = 0, total = 0; digit <= mask; digit++) {
		total += starts[digit];
		starts[digit] = total - starts[digit];
	}
	for (const char *item = from; item < end; item += item_size)
		memcpy(to + starts[key(item, word) >> shift & mask]++ * item_size, item, item_size);
}

/* Bits that all items share are skipped. Few items take narrow digits, as a pass costs a step for
 * each value that a digit can have. */
PC_CHECKED static PC_ALWAYS_INLINE bool radix_sort(
	void *any_vec, size_t item_size, radix_key_fn *key, unsigned words)
{
	enum { NARROW = 1 << 6, WIDE = 1 << 11, FEW = 512 };
	VEC(char) vec;
	memcpy(&vec, any_vec, sizeof(vec));
	if (vec.count < 2)
		return true;
	char *spare = reallocarray(NULL, vec.count, item_size);
	if (!spare)
		return false;

	size_t starts[WIDE], mask = vec.count < FEW ? NARROW - 1 : WIDE - 1;
	for (unsigned word = 0; word < words; word++) {
		uint64_t differing = 0, first = key(vec.items, word);
		for (size_t at = 1; at < vec.count; at++)
			differing |= key(vec.items + at * item_size, word) ^ first;
		while (differing) {
			unsigned shift = (unsigned)__builtin_ctzll(differing);
			differing &= ~((uint64_t)mask << shift);
			char *from = vec.items;
			radix_sort_by_digit(
				from, spare, vec.count, item_size, key, word, shift, mask, starts);
			vec.items = spare;
			spare = from;
		}
	}
	free(spare);
	vec.capacity = vec.count;
	memcpy(any_vec, &vec, sizeof(vec));
	return true;
}
