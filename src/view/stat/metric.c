/* Which count is divided by which, in perf's words. */
#include "view/stat/metric.h"

/* A generic event as one number, whatever its core type. Both clocks are the same. */
#define KIND(type, config) ((uint64_t)((type) + 1) << 32 | (uint32_t)(config))
#define HARDWARE(name) KIND(PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name)
#define LOADS(cache) KIND(PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache)
#define LOAD_MISSES(cache) (LOADS(cache) | PERF_COUNT_HW_CACHE_RESULT_MISS << 16)
#define CLOCK KIND(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK)

struct metric_rule {
	uint64_t event, base;
	const char *unit;
	int decimals;
	bool percent;
};

static const struct metric_rule rules[] = {
	{ HARDWARE(CPU_CYCLES), CLOCK, "GHz", 3 },
	{ HARDWARE(INSTRUCTIONS), HARDWARE(CPU_CYCLES), "insn per cycle", 2 },
	{ HARDWARE(STALLED_CYCLES_FRONTEND), HARDWARE(CPU_CYCLES), "frontend cycles idle", 2,
		true },
	{ HARDWARE(STALLED_CYCLES_BACKEND), HARDWARE(CPU_CYCLES), "backend cycles idle", 2, true },
	{ HARDWARE(BRANCH_MISSES), HARDWARE(BRANCH_INSTRUCTIONS), "of all branches", 2, true },
	{ HARDWARE(CACHE_MISSES), HARDWARE(CACHE_REFERENCES), "of all cache refs", 2, true },
	{ LOAD_MISSES(L1D), LOADS(L1D), "of all L1-dcache accesses", 2, true },
	{ LOAD_MISSES(L1I), LOADS(L1I), "of all L1-icache accesses", 2, true },
	{ LOAD_MISSES(LL), LOADS(LL), "of all LL-cache accesses", 2, true },
	{ LOAD_MISSES(DTLB), LOADS(DTLB), "of all dTLB cache accesses", 2, true },
	{ LOAD_MISSES(ITLB), LOADS(ITLB), "of all iTLB cache accesses", 2, true },
};

static uint64_t kind_of(const struct event_spec *spec)
{
	if (spec->kind == EVENT_TOOL || spec->attr.type > PERF_TYPE_HW_CACHE)
		return 0;
	return event_is_clock(&spec->attr) ? CLOCK : KIND(spec->attr.type, spec->attr.config);
}

static uint64_t hash_name(const char *name)
{
	return name ? hash_bytes(name, strlen(name)) : 0;
}

/* A count is only divided by one that was taken in the same cgroup and, unless that is the time, at
 * the same privilege levels and on the same core types. */
static uint64_t key_of(
	const struct stat_frame *frame, const struct stat_column *column, uint64_t kind)
{
	const struct event_spec *spec = column->spec;
	bool one_type = spec->cpus && (frame->shape.no_merge || !frame->next_part[column->event]);
	uint64_t key[] = { kind, hash_name(spec->cgroup), 0, 0 };
	if (kind != CLOCK) {
		const struct perf_event_attr *attr = &spec->attr;
		key[2] = attr->exclude_user | attr->exclude_kernel << 1 | attr->exclude_hv << 2 |
			attr->exclude_host << 3 | attr->exclude_guest << 4 |
			attr->exclude_idle << 5;
		key[3] = hash_name(one_type ? spec->pmu : NULL);
	}
	return hash_bytes(key, sizeof(key));
}

static uint32_t find_column(const struct map *columns, uint64_t key)
{
	const struct map_entry *entry = map_find(columns, key);
	return entry ? (uint32_t)entry->value : STAT_NO_COLUMN;
}

struct pc_error *metric_link_columns(struct stat_frame *frame)
{
	PC_DEINIT(map) struct map columns = { 0 };
	for (size_t i = frame->columns.count; i-- > 0;) {
		const struct stat_column *column = &frame->columns.items[i];
		struct map_entry *entry =
			map_insert(&columns, key_of(frame, column, kind_of(column->spec)), NULL);
		PC_TRY_ALLOC(entry);
		entry->value = i;
	}
	vec_for_each (column, &frame->columns) {
		for (const struct metric_rule *rule = rules; rule < rules + PC_COUNT(rules); rule++)
			if (rule->event == kind_of(column->spec))
				column->rule = rule;
		column->base = find_column(
			&columns, key_of(frame, column, column->rule ? column->rule->base : CLOCK));
	}
	return NULL;
}

static struct metric rate(double per_second)
{
	static const char *const units[] = { "/sec", "K/sec", "M/sec", "G/sec" };
	size_t step = 0;
	for (; per_second > 1000 && step + 1 < PC_COUNT(units); step++)
		per_second /= 1000;
	return (struct metric){ per_second, units[step], 3 };
}

struct metric metric_of(const struct stat_frame *frame, const struct stat_sheet *sheet,
	const struct stat_row *row, size_t column)
{
	const struct stat_column *own = &frame->columns.items[column];
	double count = (double)row->cells[column].count.mean;
	if (row->cells[column].state != CELL_COUNTED || own->spec->kind == EVENT_TOOL)
		return (struct metric){ 0 };
	if (kind_of(own->spec) == CLOCK && sheet->elapsed_ns.mean > 0)
		return (struct metric){ count / (double)sheet->elapsed_ns.mean, "CPUs utilized",
			3 };

	/* A count with a unit of its own, such as joules, has no rate by CPU time. */
	double base = own->base == STAT_NO_COLUMN ? 0 : (double)row->cells[own->base].count.mean;
	if (base <= 0 || own->spec->unit[0])
		return (struct metric){ 0 };
	const struct metric_rule *rule = own->rule;
	if (!rule)
		return rate(count / base * 1e9);
	return (struct metric){ count / base * (rule->percent ? 100 : 1), rule->unit,
		rule->decimals, rule->percent };
}
