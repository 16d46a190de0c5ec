/* Sets of CPU numbers, for machines far past the 1,024 CPUs of a cpu_set_t.
 *
 * A set is a plain value of 2 kB: a zeroed one is empty, and assignment copies it.
 * Threads: one writer, or any number of readers.
 */
#pragma once

#include "base/buf.h"

/** CPU numbers are below this: twice the most that Linux can be built for. */
#define CPUSET_LIMIT 16384

struct cpuset {
	uint64_t words[CPUSET_LIMIT / 64];
};

/** False for any number out of range. */
static inline bool cpuset_has(const struct cpuset *set, int cpu)
{
	return (unsigned)cpu < CPUSET_LIMIT && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

/* cpu is from 0 to CPUSET_LIMIT - 1. */
static inline void cpuset_add(struct cpuset *set, int cpu)
{
	set->words[cpu / 64] |= 1ULL << (cpu % 64);
}

static inline void cpuset_remove(struct cpuset *set, int cpu)
{
	set->words[cpu / 64] &= ~(1ULL << (cpu % 64));
}

/** The lowest member above after, or -1. */
int cpuset_next(const struct cpuset *set, int after);

/** The highest member, or -1. */
int cpuset_last(const struct cpuset *set);
int cpuset_count(const struct cpuset *set);

#define cpuset_for_each(cpu, set) \
	for (int cpu = cpuset_next(set, -1); cpu >= 0; cpu = cpuset_next(set, cpu))

static inline bool cpuset_is_empty(const struct cpuset *set)
{
	return cpuset_next(set, -1) < 0;
}

static inline bool cpuset_equal(const struct cpuset *a, const struct cpuset *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/* Each changes its first set. */
void cpuset_unite(struct cpuset *set, const struct cpuset *other);
void cpuset_intersect(struct cpuset *set, const struct cpuset *other);
void cpuset_subtract(struct cpuset *set, const struct cpuset *other);

/** Reads a list such as "0-3,8". A blank one is the empty set, as in sysfs. */
PC_CHECKED struct pc_error *cpuset_parse(const char *text, struct cpuset *ret);

/** Appends the set as such a list. */
void cpuset_format(const struct cpuset *set, struct buf *out);

/** The CPUs that the calling thread may run on. */
PC_CHECKED struct pc_error *cpuset_get_affinity(struct cpuset *ret);

/** Moves the calling thread. False, with errno set, if it may run on none of the set. */
bool cpuset_set_affinity(const struct cpuset *set);
