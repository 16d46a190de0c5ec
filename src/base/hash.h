/* Hash functions for tables. Only the values of hash_bytes() may be stored in a file. Threads: any.
 */
#pragma once

#include "base/macros.h"

/** Spreads every bit of value over the result. */
static inline uint64_t hash_u64(uint64_t value)
{
	__uint128_t product = (__uint128_t)(value ^ 0x2d358dccaa6c78a5ULL) * 0x9e3779b97f4a7c15ULL;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/** Adds one more word to a hash. The order of the words matters. */
static inline uint64_t hash_combine(uint64_t hash, uint64_t value)
{
	return hash_u64(hash * 0xff51afd7ed558ccdULL + value);
}

/** XXH3, whose values never change. */
uint64_t hash_bytes(const void *bytes, size_t size);
