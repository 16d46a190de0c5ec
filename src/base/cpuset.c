/* Operations on CPU sets, and their list form. */
#include "base/cpuset.h"

#include <ctype.h>
#include <sched.h>

enum { WORDS = CPUSET_LIMIT / 64 };

int cpuset_next(const struct cpuset *set, int after)
{
	int from = after + 1;
	uint64_t mask = UINT64_MAX << (from % 64);
	for (int word = from / 64; word < WORDS; word++, mask = UINT64_MAX)
		if (set->words[word] & mask)
			return word * 64 + __builtin_ctzll(set->words[word] & mask);
	return -1;
}

int cpuset_last(const struct cpuset *set)
{
	for (int word = WORDS - 1; word >= 0; word--)
		if (set->words[word])
			return word * 64 + 63 - __builtin_clzll(set->words[word]);
	return -1;
}

int cpuset_count(const struct cpuset *set)
{
	int count = 0;
	for (int word = 0; word < WORDS; word++)
		if (set->words[word])
			count += __builtin_popcountll(set->words[word]);
	return count;
}

void cpuset_unite(struct cpuset *set, const struct cpuset *other)
{
	for (int word = 0; word < WORDS; word++)
		set->words[word] |= other->words[word];
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
	for (int word = 0; word < WORDS; word++)
		set->words[word] &= other->words[word];
}

void cpuset_subtract(struct cpuset *set, const struct cpuset *other)
{
	for (int word = 0; word < WORDS; word++)
		set->words[word] &= ~other->words[word];
}

/* Reads a number and the blanks around it: -1 if there is none, CPUSET_LIMIT if it is too high. */
static int read_cpu(const char **text)
{
	const char *at = *text + strspn(*text, " \t");
	if (!isdigit((unsigned char)*at))
		return -1;
	int cpu = 0;
	for (; isdigit((unsigned char)*at); at++)
		cpu = PC_MIN(cpu * 10 + (*at - '0'), CPUSET_LIMIT);
	*text = at + strspn(at, " \t\r\n");
	return cpu;
}

struct pc_error *cpuset_parse(const char *text, struct cpuset *ret)
{
	*ret = (struct cpuset){ 0 };
	if (!text[strspn(text, " \t\r\n")])
		return NULL;
	for (const char *at = text;; at++) {
		int first = read_cpu(&at), last = first;
		if (*at == '-') {
			at++;
			last = read_cpu(&at);
		}
		if (first < 0 || last < first || (*at && *at != ','))
			return pc_error_new(PC_ERROR_USAGE,
				PC_REMEDY("write numbers and rising ranges, as in 0,2-3"),
				"'%s' is not a list of CPUs", text);
		if (last >= CPUSET_LIMIT)
			return pc_error_new(PC_ERROR_LIMIT, PC_NO_REMEDY,
				"'%s' names a CPU above the limit of %d", text, CPUSET_LIMIT - 1);
		for (int cpu = first; cpu <= last; cpu++)
			cpuset_add(ret, cpu);
		if (!*at)
			return NULL;
	}
}

void cpuset_format(const struct cpuset *set, struct buf *out)
{
	const char *separator = "";
	for (int first = cpuset_next(set, -1), last; first >= 0; first = cpuset_next(set, last)) {
		for (last = first; cpuset_has(set, last + 1);)
			last++;
		buf_printf(out, "%s%d", separator, first);
		if (last > first)
			buf_printf(out, "-%d", last);
		separator = ",";
	}
}

struct pc_error *cpuset_get_affinity(struct cpuset *ret)
{
	if (sched_getaffinity(0, sizeof(*ret), (cpu_set_t *)ret->words) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot read the CPU affinity");
	return NULL;
}

bool cpuset_set_affinity(const struct cpuset *set)
{
	return sched_setaffinity(0, sizeof(*set), (const cpu_set_t *)set->words) == 0;
}
