/* Sums readings into rows, and scales them into cells. */
#include "view/stat/sheet.h"

#include <math.h>
#include <stdio.h>

static void average_add(struct average *average, long double value)
{
	long double step = value - average->mean;
	average->mean += step / (long double)++average->count;
	average->squares += step * (value - average->mean);
}

double average_error(const struct average *average)
{
	double count = (double)average->count;
	return count < 2 ? 0 : sqrt((double)average->squares / (count - 1) / count);
}

static int64_t pack(int high, int middle, int low)
{
	return (int64_t)(uint16_t)high << 44 | (int64_t)(uint16_t)middle << 28 | (low & 0xfffffff);
}

/* Sets the key and the label of the row that a source goes into. */
static void locate(enum stat_rows rows, const struct count_row *source, struct stat_row *ret)
{
	struct cpu_place at = source->place;
	char *label = ret->label;
	size_t size = sizeof(ret->label);
	at.die = at.socket < 0 ? at.die : PC_MAX(at.die, 0);
	switch (rows) {
	case STAT_TOTAL:
		break;
	case STAT_PER_THREAD:
		ret->key = source->tid >= 0 ? source->tid : INT64_MAX;
		snprintf(label, size, "%s-%d", source->tid >= 0 ? source->name : "uncore",
			source->tid);
		break;
	case STAT_PER_CPU:
		ret->key = ret->cpu = source->cpu;
		snprintf(label, size, "CPU%d", source->cpu);
		break;
	case STAT_PER_CORE:
		ret->key = pack(at.socket, at.die, at.core);
		snprintf(label, size, "S%d-D%d-C%d", at.socket, at.die, at.core);
		break;
	case STAT_PER_DIE:
		ret->key = pack(at.socket, at.die, 0);
		snprintf(label, size, "S%d-D%d", at.socket, at.die);
		break;
	case STAT_PER_SOCKET:
		ret->key = pack(at.socket, 0, 0);
		snprintf(label, size, "S%d", at.socket);
		break;
	case STAT_PER_NODE:
		ret->key = PC_MAX(at.node, 0);
		snprintf(label, size, "N%d", (int)ret->key);
		break;
	}
}

/* index maps a key to a position in the sheet. */
static struct pc_error *find_row(struct stat_sheet *sheet, const struct stat_frame *frame,
	struct map *index, struct stat_row wanted, struct stat_row **ret)
{
	bool added;
	struct map_entry *entry = map_insert(index, (uint64_t)wanted.key, &added);
	PC_TRY_ALLOC(entry);
	if (added) {
		size_t events = frame->plan->count + 1;
		wanted.sums = arena_alloc(&sheet->arena, events, sizeof(*wanted.sums));
		wanted.sources = arena_alloc(&sheet->arena, events, sizeof(*wanted.sources));
		entry->value = sheet->rows.count;
		PC_TRY_ALLOC(wanted.sums && wanted.sources && vec_reserve(&sheet->rows, 1));
		/* Not from the arena, which does not align for a long double. */
		PC_TRY_ALLOC(wanted.cells = calloc(events, sizeof(*wanted.cells)));
		sheet->rows.items[sheet->rows.count++] = wanted;
	}
	*ret = &sheet->rows.items[entry->value];
	return NULL;
}

static struct reading *earlier_readings(
	struct stat_history *history, const struct count_row *source, size_t events)
{
	uint64_t key = (uint64_t)(uint32_t)source->cpu << 32 | (uint32_t)source->tid;
	struct map_entry *entry = map_insert(&history->readings_of_row, key, NULL);
	if (entry && !entry->pointer)
		entry->pointer = arena_alloc(&history->arena, events + 1, sizeof(struct reading));
	return entry ? entry->pointer : NULL;
}

static uint64_t growth(uint64_t now, uint64_t *before)
{
	uint64_t added = now > *before ? now - *before : 0;
	*before += added;
	return added;
}

static struct pc_error *add_source(struct stat_row *row, const struct counter_plan *plan,
	const struct count_row *source, struct stat_history *history)
{
	struct reading *earlier = history ? earlier_readings(history, source, plan->count) : NULL;
	PC_TRY_ALLOC(earlier || !history);
	row->offline &= source->offline;
	for (size_t event = 0; event < plan->count; event++) {
		struct reading part = source->readings[event];
		if (earlier) {
			if (!plan->items[event].spec->snapshot)
				part.value = growth(part.value, &earlier[event].value);
			part.enabled_ns = growth(part.enabled_ns, &earlier[event].enabled_ns);
			part.running_ns = growth(part.running_ns, &earlier[event].running_ns);
		}
		reading_add(&row->sums[event], &part);
		row->sources[event] += part.opened && (part.enabled_ns || !source->offline);
	}
	return NULL;
}

static long double scaled(uint64_t value, uint64_t enabled_ns, uint64_t running_ns)
{
	if (!running_ns || running_ns >= enabled_ns)
		return value;
	return roundl((long double)value * enabled_ns / running_ns);
}

/* A task is on one core type at a time, so each type's counter is idle for a while without being
 * shared. Only the time in which none of them ran was missed, and that is known only if the event
 * is counted on them all. Gives the times to scale every part by. */
static struct reading times_over_core_types(
	const struct stat_frame *frame, const struct stat_row *row, uint32_t primary)
{
	struct reading times = { 0 };
	bool whole = frame->next_part[primary];
	uint32_t part = primary;
	do {
		times.enabled_ns = PC_MAX(times.enabled_ns, row->sums[part].enabled_ns);
		times.running_ns += row->sums[part].running_ns;
		whole &= frame->plan->items[part].supported;
	} while ((part = frame->next_part[part]));
	return whole ? times : (struct reading){ 0 };
}

static struct stat_cell measure(const struct stat_frame *frame, const struct stat_row *row,
	const struct stat_column *column)
{
	const struct event_spec *spec = column->spec;
	bool roams = frame->shape.on_tasks && spec->cpus && spec->kind != EVENT_UNCORE;
	struct reading shared_times = { 0 };
	if (roams)
		shared_times = times_over_core_types(frame, row, spec->primary);

	struct stat_cell cell = { 0 };
	long double count = 0;
	bool opened = false;
	uint32_t part = column->event;
	do {
		const struct reading *sum = &row->sums[part], *times = roams ? &shared_times : sum;
		count += frame->shape.no_scale ?
			sum->value :
			scaled(sum->value, times->enabled_ns, times->running_ns);
		cell.enabled_ns = roams ? PC_MAX(cell.enabled_ns, sum->enabled_ns) :
					  cell.enabled_ns + sum->enabled_ns;
		cell.running_ns += sum->running_ns;
		cell.cpus = spec->kind == EVENT_UNCORE ? PC_MAX(cell.cpus, row->sources[part]) :
							 cell.cpus + row->sources[part];
		opened |= sum->opened;
	} while (!frame->shape.no_merge && (part = frame->next_part[part]));

	bool everywhere =
		!spec->cpus || (frame->next_part[column->event] && !frame->shape.no_merge);
	if (cell.running_ns || count > 0)
		cell.state = CELL_COUNTED;
	else if (row->offline && (opened || (everywhere && spec->kind != EVENT_UNCORE)))
		cell.state = CELL_OFFLINE;
	else if (opened || frame->shape.rows == STAT_TOTAL)
		cell.state = CELL_NOT_COUNTED;
	if (cell.state == CELL_COUNTED)
		average_add(&cell.count, count);
	return cell;
}

static struct stat_cell time_cell(const struct stat_sheet *sheet, const struct event_spec *spec)
{
	const struct average *time = spec->attr.config == EVENT_TOOL_DURATION ? &sheet->elapsed_ns :
		spec->attr.config == EVENT_TOOL_USER_TIME		      ? &sheet->user_ns :
										&sheet->system_ns;
	return (struct stat_cell){ time->count ? CELL_COUNTED : CELL_NOT_COUNTED, 1, *time,
		(uint64_t)time->mean, (uint64_t)time->mean };
}

static void fill_cells(
	struct stat_sheet *sheet, const struct stat_frame *frame, struct stat_row *row)
{
	for (size_t i = 0; i < frame->columns.count; i++) {
		const struct stat_column *column = &frame->columns.items[i];
		if (column->spec->kind == EVENT_TOOL && row == sheet->rows.items)
			row->cells[i] = time_cell(sheet, column->spec);
		else if (column->supported)
			row->cells[i] = measure(frame, row, column);
		else if (column->spec->kind != EVENT_TOOL)
			row->cells[i].state = CELL_NOT_SUPPORTED;
	}
}

static int compare_rows(const void *a, const void *b)
{
	return PC_COMPARE(((const struct stat_row *)a)->key, ((const struct stat_row *)b)->key);
}

/* A CPU that has never been online is in no core or socket. */
static bool has_a_row(enum stat_rows rows, const struct count_row *source, size_t events)
{
	for (size_t event = 0; source->offline && event < events; event++)
		if (source->readings[event].opened)
			return true;
	return !source->offline || rows == STAT_PER_CPU || rows == STAT_TOTAL;
}

struct pc_error *stat_sheet_fill(struct stat_sheet *sheet, const struct stat_frame *frame,
	const struct counts *counts, const struct stat_usage *usage, struct stat_history *history)
{
	sheet->hierarchy = counts->hierarchy;
	average_add(&sheet->elapsed_ns,
		history ? growth(counts->elapsed_ns, &history->elapsed_ns) : counts->elapsed_ns);
	if (usage) {
		average_add(&sheet->user_ns, usage->user_ns);
		average_add(&sheet->system_ns, usage->system_ns);
	}
	PC_DEINIT(map) struct map index = { 0 };
	vec_for_each (source, &counts->rows) {
		if (!has_a_row(frame->shape.rows, *source, frame->plan->count))
			continue;
		struct stat_row wanted = { .offline = true }, *row;
		locate(frame->shape.rows, *source, &wanted);
		PC_TRY(find_row(sheet, frame, &index, wanted, &row));
		PC_TRY(add_source(row, frame->plan, *source, history));
	}
	vec_sort(&sheet->rows, compare_rows);
	vec_for_each (row, &sheet->rows)
		fill_cells(sheet, frame, row);
	return NULL;
}

static void add_cell(struct stat_cell *runs, const struct stat_cell *run)
{
	runs->state = PC_MAX(runs->state, run->state);
	runs->cpus = PC_MAX(runs->cpus, run->cpus);
	runs->enabled_ns += run->enabled_ns;
	runs->running_ns += run->running_ns;
	if (run->state == CELL_COUNTED)
		average_add(&runs->count, run->count.mean);
}

struct pc_error *stat_sheet_add_run(
	struct stat_sheet *runs, const struct stat_frame *frame, const struct stat_sheet *run)
{
	average_add(&runs->elapsed_ns, run->elapsed_ns.mean);
	if (run->user_ns.count) {
		average_add(&runs->user_ns, run->user_ns.mean);
		average_add(&runs->system_ns, run->system_ns.mean);
	}
	PC_DEINIT(map) struct map index = { 0 };
	for (size_t i = 0; i < runs->rows.count; i++) {
		struct map_entry *entry =
			map_insert(&index, (uint64_t)runs->rows.items[i].key, NULL);
		PC_TRY_ALLOC(entry);
		entry->value = i;
	}
	vec_for_each (from, &run->rows) {
		struct stat_row *row;
		PC_TRY(find_row(runs, frame, &index, *from, &row));
		row->offline = from->offline;
		for (size_t i = 0; i < frame->columns.count; i++)
			add_cell(&row->cells[i], &from->cells[i]);
	}
	vec_sort(&runs->rows, compare_rows);
	return NULL;
}

void stat_sheet_deinit(struct stat_sheet *sheet)
{
	vec_for_each (row, &sheet->rows)
		free(row->cells);
	vec_deinit(&sheet->rows);
	arena_deinit(&sheet->arena);
	*sheet = (struct stat_sheet){ 0 };
}

void stat_history_deinit(struct stat_history *history)
{
	map_deinit(&history->readings_of_row);
	arena_deinit(&history->arena);
	*history = (struct stat_history){ 0 };
}
