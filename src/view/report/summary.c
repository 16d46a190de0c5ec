/* The short answer at the top of a report. */
#include "base/clock.h"
#include "base/text.h"
#include "profile/events.h"
#include "profile/latency.h"
#include "profile/wall_time.h"
#include "view/report/head.h"
#include "view/report/words.h"

enum { HOTTEST_ROWS = 7, WALL_ROWS = 12, LINE_COLUMNS = 100, NAME_COLUMNS = 60 };

struct hottest {
	struct histogram *histogram;
	struct call_tree trees[HOTTEST_ROWS];
};

static void hottest_deinit(struct hottest *hottest)
{
	histogram_destroy(hottest->histogram);
	for (size_t i = 0; i < HOTTEST_ROWS; i++)
		vec_deinit(&hottest->trees[i]);
}

/** Appends a function's name in short, and gives the columns that it took. */
static size_t put_brief_name(struct buf *out, const char *name)
{
	/* Java's names are "RESULT CLASS.METHOD(PARAMETERS)". */
	size_t result = strcspn(name, " :<("), head = strcspn(name, ":(");
	bool is_java = name[result] == ' ' && name[head] == '(' && text_ends_with(name, ")") &&
		result < head && memchr(name + result, '.', head - result);
	PC_AUTO_FREE char *method = is_java ? strndup(name + result + 1, head - result - 1) : NULL;
	name = method ?: name;
	if (text_width(name) <= NAME_COLUMNS)
		return text_put_clipped(out, name, NAME_COLUMNS);
	size_t columns = text_put_clipped(out, name, NAME_COLUMNS - strlen("..."));
	buf_puts(out, "...");
	return columns + strlen("...");
}

/** Appends a function's name and object, and gives the columns that they took. */
static size_t put_place(struct buf *out, const struct profile *profile, uint32_t frame)
{
	size_t columns = put_brief_name(out, profile_function_of(profile, frame)->name);
	const char *object = profile_object_of(profile, frame)->name;
	buf_puts(out, *object == '[' ? " " : " (");
	columns += text_put_clipped(out, object, NAME_COLUMNS);
	buf_puts(out, *object == '[' ? "" : ")");
	return columns + 3;
}

/** Follows the callers for as long as one of them has most of the row's samples. */
static void put_usual_callers(struct buf *out, const struct profile *profile,
	const struct call_tree *tree, size_t columns)
{
	const struct call_node *root = tree->items, *node = root;
	while (node->child_count) {
		bool is_row = node == root;
		node = &tree->items[node->first_child];
		const struct profile_function *function = &profile->functions.items[node->function];
		if (is_row)
			continue;
		if (2 * node->total.period <= root->total.period || !function->named)
			return;
		size_t before = out->size;
		buf_puts(out, " <- ");
		columns += put_brief_name(out, function->name) + 4;
		buf_puts(out, function->inlined ? " (inlined)" : "");
		if (columns > LINE_COLUMNS) {
			out->size = before;
			return;
		}
		if (strcmp(function->name, "main") == 0)
			return;
	}
}

static struct pc_error *put_hottest(
	const struct profile *profile, const struct report_options *options, struct buf *out)
{
	uint32_t event;
	PC_TRY(profile_find_event(profile, NULL, &event));
	const struct profile_event *about = &profile->events.items[event];
	if (!about->has_chains || !about->total.samples)
		return NULL;
	const struct histogram_options wanted = { .order = { { SORT_SYMBOL }, 1 },
		.events = &event,
		.event_count = 1,
		.filter = options->row_filter,
		.pool = options->pool };
	PC_DEINIT(hottest) struct hottest hottest = { 0 };
	PC_TRY(histogram_create(profile, &wanted, &hottest.histogram));
	const struct histogram_row *rows = hottest.histogram->rows.items;
	uint64_t whole = about->total.period + (options->relative ? 0 : about->hidden.period);
	size_t count = PC_MIN(hottest.histogram->rows.count, HOTTEST_ROWS);
	while (count > 1 && percent_of(rows[count - 1].cells->self.period, whole) < 1)
		count--;
	if (!count)
		return NULL;
	const struct call_tree_options callers = { CALLS_CALLERS, .min_share = 0.5,
		.pool = options->pool };
	PC_TRY(call_trees_build(hottest.histogram, 0, count, &callers, hottest.trees));

	buf_printf(out, "# Hottest functions, by their own %s, with their usual callers:\n",
		about->weight.name ?: "samples");
	for (size_t i = 0; i < count; i++) {
		buf_putc(out, '#');
		put_percent(out, percent_of(rows[i].cells->self.period, whole), 9, options->color);
		buf_puts(out, "  ");
		put_usual_callers(out, profile, &hottest.trees[i],
			12 + put_place(out, profile, rows[i].frame));
		buf_putc(out, '\n');
	}
	buf_puts(out, "#\n");
	return NULL;
}

static bool is_c_library(const struct profile *profile, const struct wall_row *row)
{
	const char *name = profile_object_of(profile, row->frame)->name;
	return text_starts_with(name, "libc.") || text_starts_with(name, "libpthread") ||
		*name == '[';
}

/** A chain of calls gives rows that are all alike. The innermost of the program's own says it all.
 */
static void keep_telling_rows(
	const struct profile *profile, const struct sample_filter *filter, struct wall_rows *rows)
{
	size_t kept = 0;
	vec_for_each (row, rows) {
		if (profile_object_of(profile, row->frame)->level == 'k' ||
			(filter && !profile_keeps_frame(profile, filter, row->frame)))
			continue;
		struct wall_row *last = kept ? &rows->items[kept - 1] : NULL;
		if (!last || last->context != row->context ||
			memcmp(last->state_ns, row->state_ns, sizeof(row->state_ns)) != 0)
			rows->items[kept++] = *row;
		else if (!is_c_library(profile, row) || is_c_library(profile, last))
			*last = *row;
	}
	rows->count = PC_MIN(kept, WALL_ROWS);
}

static struct pc_error *put_wall_time(const struct profile *profile, const struct account *account,
	const struct report_options *options, struct buf *out)
{
	PC_DEINIT(vec) struct wall_rows rows = { 0 };
	PC_TRY(wall_rows_find(profile, account, options->pool, &rows));
	keep_telling_rows(profile, options->row_filter, &rows);
	if (!rows.count)
		return NULL;
	buf_puts(out,
		"# Seconds by function in user space, callees included:\n"
		"#       Wall     On-CPU   Sleeping  Preempted  Command: function\n");
	vec_for_each (row, &rows) {
		if (row->wall_ns < rows.items[0].wall_ns / 100)
			break;
		buf_printf(out, "#%11.3f", (double)row->wall_ns / NS_PER_S);
		for (int state = 0; state < STATE_COUNT; state++)
			buf_printf(out, "%11.3f", (double)row->state_ns[state] / NS_PER_S);
		buf_puts(out, "  ");
		text_put_printable(out,
			profile->threads.items[profile->contexts.items[row->context].thread].comm);
		buf_puts(out, ": ");
		if (profile_object_of(profile, row->frame)->binary)
			put_place(out, profile, row->frame);
		else
			put_function(out, profile_function_of(profile, row->frame));
		buf_putc(out, '\n');
	}
	buf_puts(out, "#\n");
	return NULL;
}

struct pc_error *head_put_summary(const struct profile *profile, const struct account *account,
	const struct report_options *options, struct buf *out)
{
	if (account->off_cpu_event != PROFILE_NONE && account->event != PROFILE_NONE &&
		!options->by_latency)
		return put_wall_time(profile, account, options, out);
	PC_DEINIT(joined_profile) struct joined_profile joined = { 0 };
	PC_TRY(profile_join_parts(profile, &joined));
	if (!options->by_latency)
		return put_hottest(&joined.profile, options, out);
	PC_DEINIT(joined_profile) struct joined_profile weighed = { 0 };
	PC_TRY(profile_weigh_by_latency(&joined.profile, &weighed));
	return put_hottest(&weighed.profile, options, out);
}
