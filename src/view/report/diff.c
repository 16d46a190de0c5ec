/* A comparison of two profiles, as a table or as JSON. */
#include "view/report/diff.h"

#include <math.h>

#include "base/clock.h"
#include "base/jsonw.h"
#include "base/text.h"
#include "view/report/head.h"
#include "view/report/measures.h"
#include "view/report/words.h"

static double share_of(
	const struct comparison *comparison, const struct change *change, enum side side)
{
	return percent_of(change->weights[side].period, comparison->total.weights[side].period);
}

static bool shows(const struct comparison *comparison, const struct change *change,
	const struct diff_options *options)
{
	return fmax(share_of(comparison, change, BEFORE), share_of(comparison, change, AFTER)) >=
		options->percent_limit;
}

/** Not finite if there was nothing before. */
static double percent_change(const struct change *change)
{
	uint64_t before = change->weights[BEFORE].period;
	return before ? 100 * change_delta(change) / (double)before : NAN;
}

bool diff_fails(const struct comparison *comparison, const struct change *change,
	const struct diff_options *options)
{
	if (comparison->is_narrowed && change == &comparison->total)
		return false;
	return options->fail_above >= 0 && change_is_real(change) &&
		100 * change_delta(change) >
		options->fail_above * (double)comparison->total.weights[BEFORE].period;
}

static void put_amount(
	const struct comparison *comparison, double period, bool sign, struct buf *out)
{
	if (comparison->event->in_ns || comparison->event->weight.unit == UNIT_NS)
		buf_printf(out, sign ? "%+11.1f ms" : "%11.1f ms", period / NS_PER_MS);
	else
		buf_printf(out, sign ? "%+14.0f" : "%14.0f", period);
}

static void put_change(const struct comparison *comparison, const struct change *change,
	const struct diff_options *options, struct buf *out)
{
	bool real = change_is_real(change);
	put_amount(comparison, (double)change->weights[BEFORE].period, false, out);
	put_amount(comparison, (double)change->weights[AFTER].period, false, out);
	if (options->color && real)
		buf_puts(out, change_delta(change) > 0 ? "\033[31m" : "\033[32m");
	put_amount(comparison, change_delta(change), true, out);
	if (!change->weights[BEFORE].period || !change->weights[AFTER].period)
		buf_printf(out, "%10s", change->weights[AFTER].period ? "new" : "gone");
	else
		buf_printf(out, "%+9.1f%%", percent_change(change));
	buf_puts(out, real ? "  " : " ~");
	buf_puts(out, options->color && real ? "\033[m" : "");
	put_percent(out, share_of(comparison, change, BEFORE), 9, false);
	buf_puts(out, " ->");
	put_percent(out, share_of(comparison, change, AFTER), 8, false);
}

static void measure(
	const struct comparison *comparison, const struct diff_options *options, size_t *widths)
{
	for (unsigned i = 0; i < comparison->order.count; i++)
		widths[i] = strlen(comparison_title(comparison, i));
	vec_for_each (row, &comparison->rows) {
		const char *cell = row->cells;
		for (unsigned i = 0; i < comparison->order.count; i++, cell += strlen(cell) + 1)
			if (shows(comparison, &row->change, options))
				widths[i] = PC_MAX(widths[i], text_width(cell));
	}
	widths[comparison->order.count - 1] = 0;
}

static void put_cell(const char *text, size_t width, struct buf *out)
{
	buf_puts(out, "  ");
	size_t used = text_put_clipped(out, text, SIZE_MAX);
	buf_repeat(out, ' ', width - PC_MIN(width, used));
}

static void put_table(
	const struct comparison *comparison, const struct diff_options *options, struct buf *out)
{
	const struct sort_order *order = &comparison->order;
	size_t widths[SORT_KEY_COUNT] = { 0 };
	measure(comparison, options, widths);
	if (!options->quiet) {
		buf_puts(out, "#\n# Event '");
		text_put_printable(out, comparison->event->name);
		buf_printf(out,
			"'; ~ marks a change that is within sampling noise\n#\n#%13s%14s%14s%10s%22s",
			"Before", "After", "Delta", "Change", "Share");
		for (unsigned i = 0; i < order->count; i++)
			put_cell(comparison_title(comparison, i), widths[i], out);
		buf_putc(out, '\n');
	}
	put_change(comparison, &comparison->total, options, out);
	buf_puts(out, "  (total)\n");
	vec_for_each (row, &comparison->rows) {
		if (!shows(comparison, &row->change, options))
			continue;
		put_change(comparison, &row->change, options, out);
		const char *cell = row->cells;
		for (unsigned i = 0; i < order->count; i++, cell += strlen(cell) + 1)
			put_cell(cell, widths[i], out);
		buf_putc(out, '\n');
	}
}

static bool is_renamed(const struct paired_object *object)
{
	return object->names[BEFORE] && object->names[AFTER] &&
		strcmp(object->names[BEFORE], object->names[AFTER]) != 0;
}

static struct pc_error *put_head(
	const struct pairing *pairing, struct thread_pool *pool, struct buf *out)
{
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		const struct profile *profile = pairing->profiles[side];
		PC_DEINIT(account) struct account account = { 0 };
		PC_TRY(account_take(profile, pool, &account));
		buf_puts(out, side == BEFORE ? "# Before:" : "# After:");
		vec_for_each (input, &profile->inputs)
			put_cell((*input)->path, 0, out);
		buf_putc(out, '\n');
		head_put_account(profile, &account, "#   ", out);
	}
	vec_for_each (object, &pairing->objects) {
		if (!is_renamed(object))
			continue;
		buf_puts(out, "# Paired: ");
		text_put_printable(out, object->names[BEFORE]);
		buf_puts(out, " is now ");
		text_put_printable(out, object->names[AFTER]);
		buf_putc(out, '\n');
	}
	return NULL;
}

struct pc_error *diff_put_text(
	const struct comparisons *comparisons, const struct diff_options *options, struct buf *out)
{
	if (!options->quiet)
		PC_TRY(put_head(comparisons->items[0].pairing, options->pool, out));
	vec_for_each (comparison, comparisons)
		put_table(comparison, options, out);
	return buf_check(out);
}

static void put_change_json(const struct comparison *comparison, const struct change *change,
	const struct diff_options *options, struct jsonw *json)
{
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		jsonw_object(json, side == BEFORE ? "before" : "after");
		jsonw_u64(json, "samples", change->weights[side].samples);
		jsonw_u64(json, "period", change->weights[side].period);
		jsonw_double(json, "percent", share_of(comparison, change, side), 4);
		jsonw_end_object(json);
	}
	jsonw_double(json, "delta", change_delta(change), 0);
	jsonw_double(json, "change_percent", percent_change(change), 2);
	jsonw_double(json, "noise", change->noise, 0);
	jsonw_bool(json, "significant", change_is_real(change));
	if (options->fail_above >= 0)
		jsonw_bool(json, "fails", diff_fails(comparison, change, options));
}

static void put_event_json(
	const struct comparison *comparison, const struct diff_options *options, struct jsonw *json)
{
	jsonw_object(json, NULL);
	jsonw_string(json, "name", comparison->event->name);
	const struct event_weight *weight = &comparison->event->weight;
	jsonw_string(json, "unit",
		weight->name			 ? weight_unit_name(weight->unit) :
			comparison->event->in_ns ? "ns" :
						   "events");
	measures_put_json_weight(json, weight);
	jsonw_object(json, "total");
	put_change_json(comparison, &comparison->total, options, json);
	jsonw_end_object(json);
	PC_DEINIT(buf) struct buf name = { 0 };
	jsonw_array(json, "rows");
	vec_for_each (row, &comparison->rows) {
		if (!shows(comparison, &row->change, options))
			continue;
		jsonw_object(json, NULL);
		const char *cell = row->cells;
		for (unsigned i = 0; i < comparison->order.count; i++, cell += strlen(cell) + 1)
			jsonw_string(json,
				measures_json_name(comparison->pairing->profiles[AFTER],
					&comparison->order, comparison->order.keys[i], &name),
				cell);
		put_change_json(comparison, &row->change, options, json);
		jsonw_end_object(json);
	}
	jsonw_end_array(json);
	jsonw_end_object(json);
}

struct pc_error *diff_put_json(
	const struct comparisons *comparisons, const struct diff_options *options, struct buf *out)
{
	struct jsonw json = { .out = out };
	jsonw_object(&json, NULL);
	jsonw_array(&json, "renamed");
	vec_for_each (object, &comparisons->items[0].pairing->objects) {
		if (!is_renamed(object))
			continue;
		jsonw_object(&json, NULL);
		jsonw_string(&json, "before", object->names[BEFORE]);
		jsonw_string(&json, "after", object->names[AFTER]);
		jsonw_end_object(&json);
	}
	jsonw_end_array(&json);
	jsonw_array(&json, "events");
	vec_for_each (comparison, comparisons)
		put_event_json(comparison, options, &json);
	jsonw_end_array(&json);
	jsonw_end_object(&json);
	jsonw_end_line(&json);
	return buf_check(out);
}
