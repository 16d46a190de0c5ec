/* The text of the columns is kept as one row, so that a line is one copy however many CPUs there
 * are.
 *
 * A thread gets a tag of two characters, and a line says whose it is. When the tags run out they
 * are taken back in turn from threads that are on no CPU, and those get new ones as they come back.
 * So a tag never stands for two threads at once.
 */
#include "view/sched/map.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/text.h"
#include "perfdata/recording.h"
#include "profile/input.h"
#include "sys/proc.h"
#include "tasks/tasks.h"

#define CELL_BYTES 4 /* the star, the tag and a blank */

/* The first 260 are those that perf has. */
#define TAG_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define TAG_DIGITS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
enum { LETTERS = sizeof(TAG_LETTERS) - 1, TAGS = LETTERS * (sizeof(TAG_DIGITS) - 1) };

#define THREAD_COLOR "\033[34m"
#define CPU_COLOR "\033[41m"
#define NO_COLOR "\033[m"

struct map_thread {
	struct sched_thread_link link;
	uint64_t serial; /* of its tag; 0 if it has had none */
	uint16_t tag;
	struct thread_name told_name;
};

struct tag {
	uint64_t serial; /* counts through all that were ever given out */
	uint32_t cells;	 /* that show it now */
};

struct column {
	uint16_t cpu;
	uint16_t after_tag; /* the tag that it shows plus 1, or 0 */
	bool is_colored;
	bool is_leaving; /* its CPU is going offline, so any switch may be its last */
};

struct sched_map {
	struct sched_report report;
	const struct sched_map_options *shown;
	VEC(struct column) columns;
	struct buf row;
	uint16_t after_column[CPUSET_LIMIT]; /* each CPU's column plus 1, or 0 */
	struct tag tags[TAGS];
	uint64_t last_serial;
	bool told_idle;
	struct map first_threads; /* of the processes that were asked for, as they were at first */
};

static struct sched_map *map_of(struct span_consumer *consumer)
{
	return PC_CONTAINER_OF(consumer, struct sched_map, report.consumer);
}

static struct pc_error *add_column(struct sched_map *map, unsigned cpu)
{
	PC_TRY_ALLOC(vec_push(&map->columns, (struct column){ (uint16_t)cpu }));
	map->after_column[cpu] = (uint16_t)map->columns.count;
	buf_repeat(&map->row, ' ', CELL_BYTES);
	return buf_check(&map->row);
}

static bool is_chosen(const struct sched_map *map, unsigned cpu)
{
	return !map->report.has_cpus || cpuset_has(map->report.options.cpus, (int)cpu);
}

static struct pc_error *add_columns_below(struct sched_map *map, unsigned end)
{
	for (unsigned cpu = 0; cpu < PC_MIN(end, CPUSET_LIMIT); cpu++)
		if (!map->after_column[cpu] && is_chosen(map, cpu))
			PC_TRY(add_column(map, cpu));
	return NULL;
}

static void end(struct span_consumer *consumer)
{
	struct sched_map *map = map_of(consumer);
	vec_deinit(&map->columns);
	buf_deinit(&map->row);
	map_deinit(&map->first_threads);
	sched_report_end(consumer);
}

static struct pc_error *note_if_asked_for(
	void *context, uint32_t pid, uint32_t tid, const struct task *task)
{
	struct sched_map *map = context;
	if (u32_vec_has(map->report.options.pids, pid))
		PC_TRY_ALLOC(map_insert(&map->first_threads, tid, NULL));
	return NULL;
}

/* A switch to a thread does not tell its process, and the thread's own first step comes too late.
 */
static struct pc_error *list_first_threads(struct sched_map *map)
{
	const struct span_source *source = map->report.source;
	if (!source->is_live && map->report.options.pids->count)
		return tasks_visit(source->input->tasks,
			source->input->recording->totals.first_time, note_if_asked_for, map);
	vec_for_each (pid, map->report.options.pids) {
		PC_DEINIT(vec) struct u32_vec tids = { 0 };
		pc_error_destroy(proc_list_threads(&SYS_ROOTS_HOST, *pid, &tids));
		vec_for_each (tid, &tids)
			PC_TRY_ALLOC(map_insert(&map->first_threads, *tid, NULL));
	}
	return NULL;
}

static struct pc_error *begin(struct span_consumer *consumer, const struct span_source *source)
{
	struct sched_map *map = map_of(consumer);
	struct pc_error *error =
		sched_report_begin(&map->report, source) ?: list_first_threads(map);
	if (!error && !map->shown->compact)
		error = add_columns_below(map, map->report.cpu_count);
	if (error)
		end(consumer);
	return error;
}

static bool is_shown(const struct sched_map *map, const struct span_thread *thread)
{
	const struct sched_map_options *shown = map->shown;
	if (!thread)
		return !shown->names.count && !map->report.options.chooses_threads;
	bool is_target = thread->is_target ||
		(thread->pid == STEP_NO_ID && map_find(&map->first_threads, thread->id));
	vec_for_each (name, &shown->names)
		if (shown->names_are_parts ?
				strstr(thread->name.text, *name) != NULL :
				strncmp(thread->name.text, *name, sizeof(thread->name) - 1) == 0)
			return is_target;
	return is_target && !shown->names.count;
}

static struct pc_error *take_span(
	struct span_consumer *consumer, const struct span *span, struct span_thread *thread)
{
	struct sched_map *map = map_of(consumer);
	struct sched_account *account;
	return sched_options_need_rows(&map->report.options) && is_shown(map, thread) &&
			is_chosen(map, span->cpu) ?
		sched_report_count(&map->report, span, thread, &account) :
		NULL;
}

static void set_cell(struct sched_map *map, struct column *column, char first, char second)
{
	char *cell = map->row.bytes + (column - map->columns.items) * CELL_BYTES;
	if (column->after_tag)
		map->tags[column->after_tag - 1].cells--;
	column->after_tag = 0;
	column->is_colored = false;
	cell[1] = first;
	cell[2] = second;
}

static bool is_colored(const struct sched_map *map, const struct span_thread *thread)
{
	const struct u32_vec *ids = &map->shown->colored_ids;
	return u32_vec_has(ids, thread->tid) || u32_vec_has(ids, thread->pid);
}

/** True if the line has to say whose the tag is. */
static bool show_thread(struct sched_map *map, struct column *column, struct span_thread *thread)
{
	struct map_thread *own = thread->own;
	bool is_new = !own->serial || map->tags[own->tag].serial != own->serial;
	for (unsigned tries = 0; is_new && tries < TAGS; tries++) {
		own->tag = (uint16_t)(map->last_serial++ % TAGS);
		if (!map->tags[own->tag].cells)
			break;
	}
	if (is_new)
		own->serial = map->tags[own->tag].serial = map->last_serial;
	set_cell(map, column, TAG_LETTERS[own->tag % LETTERS], TAG_DIGITS[own->tag / LETTERS]);
	map->tags[own->tag].cells++;
	column->after_tag = own->tag + 1;
	column->is_colored = map->shown->has_color && is_colored(map, thread);
	is_new |= memcmp(&own->told_name, &thread->name, sizeof(thread->name)) != 0;
	own->told_name = thread->name;
	return is_new;
}

static void put_colored_row(struct sched_map *map, const struct column *changed)
{
	struct buf *out = &map->report.out;
	vec_for_each (column, &map->columns) {
		const char *cell = map->row.bytes + (column - map->columns.items) * CELL_BYTES;
		bool is_marked = cpuset_has(&map->shown->colored_cpus, column->cpu);
		buf_puts(out, column != changed ? " " : is_marked ? CPU_COLOR "*" NO_COLOR : "*");
		buf_printf(
			out, column->is_colored ? THREAD_COLOR "%.3s" NO_COLOR : "%.3s", cell + 1);
	}
}

/** Up to the word secs and its blank. */
static struct pc_error *put_row(
	struct sched_map *map, const struct column *changed, uint64_t time_ns)
{
	struct buf *out = &map->report.out;
	buf_add(out, "  ", 2);
	size_t star_at = out->size + (size_t)(changed - map->columns.items) * CELL_BYTES;
	if (map->shown->has_color)
		put_colored_row(map, changed);
	else
		buf_add(out, map->row.bytes, map->row.size);
	char *at = buf_room(out, 2 * (size_t)DIGITS_ROOM);
	PC_TRY_ALLOC(at && !out->failed);
	if (!map->shown->has_color)
		out->bytes[star_at] = '*';
	buf_end_at(out, mempcpy(sched_write_time(mempcpy(at, "  ", 2), time_ns, 12), " secs ", 6));
	return NULL;
}

static void put_legend(
	struct sched_map *map, const struct column *column, const struct span_thread *thread)
{
	struct buf *out = &map->report.out;
	const char *cell = map->row.bytes + (column - map->columns.items) * CELL_BYTES;
	buf_printf(out, "%s%.2s => ", column->is_colored ? THREAD_COLOR : "", cell + 1);
	text_put_printable(out, thread ? thread->name.text : "swapper");
	buf_printf(out, ":%" PRIu32 "%s", thread ? thread->tid : 0,
		column->is_colored ? NO_COLOR : "");
}

static struct pc_error *json_change(
	struct sched_map *map, const struct step *step, const struct span_thread *next)
{
	struct sched_report *report = &map->report;
	bool is_known = next || step->kind == STEP_SWITCH;
	sched_report_open_event(report, is_known ? "switch" : "leave", step);
	if (is_known)
		sched_json_thread(&report->json, next);
	jsonw_end_object(&report->json);
	return sched_report_spill(report);
}

static struct pc_error *put_line(struct sched_map *map, struct column *column,
	const struct step *step, bool shows_next, struct span_thread *next, bool is_new_cpu)
{
	bool has_legend = shows_next && (next ? show_thread(map, column, next) : !map->told_idle);
	map->told_idle |= has_legend && !next;
	PC_TRY(put_row(map, column, step->time_ns));
	if (has_legend)
		put_legend(map, column, next);
	if (is_new_cpu && map->shown->compact)
		buf_printf(&map->report.out, " (CPU %u)", step->cpu);
	buf_putc(&map->report.out, '\n');
	return sched_report_spill(&map->report);
}

/* A switch record tells of only one of the two threads, so next may be unknown and not idle. */
static struct pc_error *take_change(struct sched_map *map, const struct step *step,
	const struct span_thread *last, struct span_thread *next)
{
	bool shows_next = (next || step->kind == STEP_SWITCH) && is_shown(map, next);
	bool has_line = (shows_next || (last && is_shown(map, last))) &&
		sched_report_keeps(&map->report, step);
	if (map->report.options.json)
		return has_line ? json_change(map, step, next) : NULL;
	bool is_new_cpu = !map->after_column[step->cpu];
	if (is_new_cpu && (!is_chosen(map, step->cpu) || (map->shown->compact && !has_line)))
		return NULL;
	if (is_new_cpu)
		PC_TRY(map->shown->compact ? add_column(map, step->cpu) :
					     add_columns_below(map, step->cpu + 1U));
	struct column *column = &map->columns.items[map->after_column[step->cpu] - 1];
	if (!has_line || !shows_next || !next)
		set_cell(map, column, !next && step->kind == STEP_SWITCH ? '.' : '-', ' ');
	if (has_line)
		PC_TRY(put_line(map, column, step, shows_next, next, is_new_cpu));
	if (column->is_leaving)
		set_cell(map, column, ' ', ' ');
	return NULL;
}

/* A CPU that comes back begins with a gap, unless only threads are watched. */
static struct pc_error *take_outage(struct sched_map *map, const struct step *step)
{
	vec_for_each (column, &map->columns) {
		if (step->kind == STEP_OFFLINE && column->cpu != step->cpu)
			continue;
		set_cell(map, column, ' ', ' ');
		column->is_leaving =
			step->kind == STEP_OFFLINE && sched_report_has_tracepoints(&map->report);
	}
	return sched_report_put_outage(&map->report, step);
}

static struct pc_error *take_step(struct span_consumer *consumer, const struct step *step,
	struct span_thread *thread, struct span_thread *other)
{
	struct sched_map *map = map_of(consumer);
	switch (step->kind) {
	case STEP_SWITCH:
		return take_change(map, step, thread, other);
	case STEP_LEAVE:
		return take_change(map, step, thread, NULL);
	case STEP_ARRIVE:
		return take_change(map, step, NULL, thread);
	case STEP_BLIND:
	case STEP_OFFLINE:
		return take_outage(map, step);
	default:
		return NULL;
	}
}

static struct pc_error *write_report(
	struct span_consumer *consumer, const struct span_period *period)
{
	struct sched_report *report = &map_of(consumer)->report;
	PC_DEINIT(sched_rows) struct sched_rows rows = { 0 };
	PC_TRY(sched_accounts_list(report->accounts, &rows));
	sched_rows_sort(&rows);
	if (report->options.json)
		return sched_report_finish_json(report, period, &rows, NULL);
	sched_report_put_interval(report, period);
	return sched_report_finish_text(report, period, &rows);
}

struct span_consumer *sched_map_create(
	const struct sched_options *options, const struct sched_map_options *shown)
{
	static const struct span_consumer_ops ops = { .begin = begin,
		.take_span = take_span,
		.take_step = take_step,
		.caught_up = sched_report_catch_up,
		.thread_ended = sched_report_end_thread,
		.report = write_report,
		.end = end };
	struct sched_map *map = calloc(1, sizeof(*map));
	if (!map)
		return NULL;
	map->shown = shown;
	map->report = (struct sched_report){ .consumer = { .ops = &ops,
						     .kinds = SPAN_BIT(SPAN_RUN),
						     .thread_bytes = sizeof(struct map_thread) },
		.options = *options,
		.counted = SPAN_RUN,
		.noun = "run",
		.plural = "runs" };
	return &map->report.consumer;
}
