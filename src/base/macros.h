/* Compiler attributes and the smallest helpers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PC_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define PC_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define PC_CHECKED __attribute__((warn_unused_result))
#define PC_NEVER_NULL __attribute__((returns_nonnull))
#define PC_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define PC_ALWAYS_INLINE inline __attribute__((always_inline))

/** Data that different threads write is kept this far apart. */
#define PC_CACHE_LINE 64

#define PC_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PC_CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* These three evaluate their arguments twice. */
#define PC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PC_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/** Rounds up to a multiple of alignment, which is a power of two. */
static inline uint64_t pc_align_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) & ~(alignment - 1);
}

/** The least power of two that is not below value, which is at most 2^63. */
static inline uint64_t pc_ceil_pow2(uint64_t value)
{
	return value <= 1 ? 1 : 1ULL << (64 - __builtin_clzll(value - 1));
}
