/* Reads time ranges, and applies filters. */
#include "profile/filter.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/error.h"
#include "perfdata/data_source.h"
#include "symbols/names/shown.h"

#define WHOLE_RUN 1000000

static struct pc_error *bad_range(const char *text)
{
	return pc_error_new(PC_ERROR_USAGE,
		PC_REMEDY("give START,STOP in seconds, as script prints them, or shares of the run "
			  "such as 0%-10% or 10%/2"),
		"'%s' is not a time range", text);
}

/** Reads a decimal number in billionths, exactly: a double would round a time of nine decimals. */
static bool take_number(const char **at, uint64_t *ret)
{
	uint64_t whole = 0, fraction = 0;
	if (!isdigit((unsigned char)**at))
		return false;
	for (; isdigit((unsigned char)**at); ++*at) {
		whole = whole * 10 + (uint64_t)(**at - '0');
		if (whole >= UINT64_MAX / NS_PER_S)
			return false;
	}
	if (**at == '.') {
		++*at;
		for (uint64_t unit = NS_PER_S / 10; unit && isdigit((unsigned char)**at);
			unit /= 10)
			fraction += unit * (uint64_t)(*(*at)++ - '0');
	}
	*ret = whole * NS_PER_S + fraction;
	return true;
}

static bool take_char(const char **at, char wanted)
{
	if (**at != wanted)
		return false;
	++*at;
	return true;
}

static bool take_percent(const char **at, uint64_t *ret_millionths)
{
	if (!take_number(at, ret_millionths) || !take_char(at, '%'))
		return false;
	*ret_millionths /= NS_PER_S / (WHOLE_RUN / 100);
	return *ret_millionths <= WHOLE_RUN;
}

static bool take_relative(const char **at, struct time_range *range)
{
	uint64_t first, slice = NS_PER_S;
	if (!take_percent(at, &first))
		return false;
	*range = (struct time_range){ .from = first, .relative = true };
	if (take_char(at, '-'))
		return take_percent(at, &range->to);
	if (take_char(at, '/') && (!take_number(at, &slice) || !slice || slice % NS_PER_S))
		return false;
	range->to = first * (slice / NS_PER_S);
	range->from = range->to - first;
	return range->to <= WHOLE_RUN;
}

static bool take_absolute(const char **at, struct time_range *range)
{
	*range = (struct time_range){ .to = UINT64_MAX };
	if (**at != ',' && !take_number(at, &range->from))
		return false;
	*at += strspn(*at, " ");
	if (!take_char(at, ','))
		return !**at;
	/* After a blank, a number starts another range only if it has a comma of its own. */
	const char *next = *at + strspn(*at, " ");
	if (!*next || (next > *at && next[strcspn(next, ", ")] == ','))
		return true;
	*at = next;
	return take_number(at, &range->to);
}

struct pc_error *time_ranges_parse(const char *text, struct time_range_vec *out)
{
	bool relative = strchr(text, '%');
	const char *at = text + strspn(text, " ");
	do {
		struct time_range range;
		if (!(relative ? take_relative : take_absolute)(&at, &range) ||
			range.from > range.to)
			return bad_range(text);
		PC_TRY_ALLOC(vec_push(out, range));
		size_t between = strspn(at, relative ? ", " : " ");
		if (*at && !between)
			return bad_range(text);
		at += between;
	} while (*at);
	return NULL;
}

static bool range_holds(
	const struct time_range *range, uint64_t time_ns, uint64_t first_ns, uint64_t last_ns)
{
	if (!range->relative)
		return time_ns >= range->from && time_ns <= range->to;
	/* Slices that touch must not share a sample, so only the last one has its end. */
	__uint128_t span = last_ns - first_ns;
	return time_ns >= first_ns + (uint64_t)(span * range->from / WHOLE_RUN) &&
		(range->to == WHOLE_RUN ||
			time_ns < first_ns + (uint64_t)(span * range->to / WHOLE_RUN));
}

bool filter_keeps_time(
	const struct sample_filter *filter, uint64_t time_ns, uint64_t first_ns, uint64_t last_ns)
{
	vec_for_each (range, &filter->times)
		if (range_holds(range, time_ns, first_ns, last_ns))
			return true;
	return !filter->times.count;
}

bool filter_keeps_cpu(const struct sample_filter *filter, int cpu)
{
	return cpuset_has(&filter->cpus, cpu) || cpuset_is_empty(&filter->cpus);
}

static bool keeps_id(const struct u32_vec *ids, uint32_t wanted)
{
	return !ids->count || u32_vec_has(ids, wanted);
}

static bool keeps_name(const struct string_vec *names, const char *wanted)
{
	vec_for_each (name, names)
		if (strcmp(*name, wanted) == 0)
			return true;
	return !names->count;
}

static bool keeps_symbol(const struct string_vec *symbols, const char *function)
{
	vec_for_each (typed, symbols)
		if (shown_name_matches(function, *typed))
			return true;
	return !symbols->count;
}

bool filter_keeps_thread(
	const struct sample_filter *filter, uint32_t pid, uint32_t tid, const char *comm)
{
	return keeps_id(&filter->pids, pid) && keeps_id(&filter->tids, tid) &&
		keeps_name(&filter->comms, comm);
}

bool filter_keeps_parallelism(const struct sample_filter *filter, unsigned threads)
{
	return !filter->parallelism || cpuset_has(filter->parallelism, (int)threads);
}

bool filter_keeps_access(const struct sample_filter *filter, uint64_t data_source)
{
	return (!filter->no_loads || data_source_is_store(data_source)) &&
		(!filter->no_stores || data_source_is_load(data_source));
}

bool filter_keeps_function(const struct sample_filter *filter, const char *object_name,
	const char *object_path, const char *function)
{
	return (keeps_name(&filter->dsos, object_name) || keeps_name(&filter->dsos, object_path)) &&
		keeps_symbol(&filter->symbols, function);
}

bool filter_is_empty(const struct sample_filter *filter)
{
	return cpuset_is_empty(&filter->cpus) && !filter->times.count && !filter->comms.count &&
		!filter->pids.count && !filter->tids.count && !filter->dsos.count &&
		!filter->symbols.count && !filter->parallelism && !filter->no_loads &&
		!filter->no_stores;
}
