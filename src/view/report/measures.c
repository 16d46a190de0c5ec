/* Puts weights and parallelism into words, and them and fields into JSON. */
#include "view/report/measures.h"

#include "base/amount.h"
#include "base/clock.h"
#include "base/text.h"
#include "perfdata/timeline.h"

enum { LEFT_OUT_SHOWN = 4 };

static void put_weightless(uint64_t samples, const char *why, struct buf *out)
{
	if (!samples)
		return;
	buf_puts(out, "; ");
	amount_put_count(out, samples, "sample");
	buf_printf(out, " counted as 0 for %s", why);
}

static void put_weight(const struct profile_event *event, const char *prefix, struct buf *out)
{
	const struct event_weight *weight = &event->weight;
	buf_printf(out, "%sWeight: %s of ", prefix, weight->name);
	text_put_printable(out, event->name);
	buf_puts(out, ", ");
	event_weight_put_amount(weight, event->total.period + event->hidden.period, out);
	buf_puts(
		out, weight->unit == UNIT_UNKNOWN ? " in all, in the field's own unit" : " in all");
	put_weightless(weight->faults.negative, "being negative (or past 2^63)", out);
	put_weightless(weight->faults.unread, "not holding the field", out);
	if (weight->skips_hits)
		buf_puts(out, "; only some hits were sampled (record with -c 1 for all)");
	buf_putc(out, '\n');
}

static void put_left_out(const struct profile *profile, const char *prefix, struct buf *out)
{
	uint64_t count = 0;
	vec_for_each (event, &profile->events) {
		if (!event->weight.is_left_out || count++ >= LEFT_OUT_SHOWN)
			continue;
		if (count == 1)
			buf_printf(out, "%sLeft out, for lack of that field: ", prefix);
		else
			buf_puts(out, ", ");
		text_put_printable(out, event->name);
	}
	if (count > LEFT_OUT_SHOWN) {
		buf_puts(out, " and ");
		amount_put_count(out, count - LEFT_OUT_SHOWN, "other event");
	}
	buf_puts(out, count ? "\n" : "");
}

/** The elapsed time, by how many threads ran. */
struct phases {
	uint64_t idle_ns, serial_ns, parallel_ns;
	double mean; /* of the threads that ran, while any did */
};

static struct phases phases_of(const struct parallelism_totals *totals)
{
	struct phases phases = { 0 };
	for (size_t threads = 0; threads < totals->ns_by_threads.count; threads++) {
		uint64_t ns = totals->ns_by_threads.items[threads];
		*(threads > 1		? &phases.parallel_ns :
				threads ? &phases.serial_ns :
					  &phases.idle_ns) += ns;
		phases.mean += (double)threads * (double)ns;
	}
	phases.mean /= (double)PC_MAX(phases.serial_ns + phases.parallel_ns, 1);
	return phases;
}

static void put_parallelism(const struct profile *profile, const char *prefix, struct buf *out)
{
	const struct parallelism_totals *totals = &profile->parallelism;
	const struct phases phases = phases_of(totals);
	buf_printf(out, "%sElapsed: ", prefix);
	amount_put_time(out, phases.serial_ns);
	buf_puts(out, " with one thread running, ");
	amount_put_time(out, phases.parallel_ns);
	buf_printf(out, " with more (%.2f on average over both), and ", phases.mean);
	amount_put_time(out, phases.idle_ns);
	buf_puts(out, " with none, which Latency leaves out\n");
	if (totals->doubtful_samples || totals->unknown_ns >= NS_PER_MS) {
		buf_printf(out, "%sRecords may be missing for another ", prefix);
		amount_put_time(out, totals->unknown_ns);
		buf_puts(out, ", so the parallelism of ");
		amount_put_count(out, totals->doubtful_samples, "sample");
		buf_puts(out, " is an estimate\n");
	}
}

static bool misses_cpus(const struct profile *profile)
{
	vec_for_each (input, &profile->inputs) {
		const struct timeline *timeline = (*input)->timeline;
		if (timeline && timeline->start && timeline->start->start.cpus)
			return true;
	}
	return false;
}

void measures_put_notes(const struct profile *profile, const char *prefix, struct buf *out)
{
	if (profile->parallelism.ns_by_threads.count)
		put_parallelism(profile, prefix, out);
	if (profile->detail & PROFILE_PARALLELISM && misses_cpus(profile))
		buf_printf(
			out, "%sParallelism counts only the CPUs that were given to -C\n", prefix);
	if (!(profile->detail & PROFILE_FIELDS))
		return;
	vec_for_each (event, &profile->events)
		if (event->weight.name)
			put_weight(event, prefix, out);
	put_left_out(profile, prefix, out);
}

static bool is_taken(const struct sort_order *order, const char *name)
{
	static const char *const members[] = { "samples", "period", "percent", "latency", "calls",
		"inlined", "time_ns", "before", "after", "delta", "noise" };
	for (size_t i = 0; i < PC_COUNT(members); i++)
		if (strcmp(name, members[i]) == 0)
			return true;
	for (unsigned i = 0; i < order->count; i++)
		if (!sort_key_is_field(order->keys[i]) &&
			strcmp(name, sort_key_name(order->keys[i])) == 0)
			return true;
	return strcmp(name, "dso") == 0 && sort_order_has(order, SORT_SYMBOL);
}

const char *measures_json_name(const struct profile *profile, const struct sort_order *order,
	enum sort_key key, struct buf *scratch)
{
	if (!sort_key_is_field(key))
		return sort_key_name(key);
	const char *name = profile->field_columns.items[key - SORT_FIELD].name;
	scratch->size = 0;
	buf_printf(scratch, "%s%s", is_taken(order, name) ? "field_" : "", name);
	return buf_string(scratch);
}

static bool reads_as_its_number(const struct field_value *value)
{
	char *end;
	bool is_decimal = strspn(value->text, "-0123456789") == strlen(value->text);
	uint64_t number = strtoull(value->text, &end, 10);
	return is_decimal && !*end && number == value->number;
}

void measures_put_json_field(struct jsonw *json, const struct histogram *histogram,
	const struct histogram_row *row, enum sort_key key, struct buf *scratch)
{
	const struct profile *profile = histogram->profile;
	const struct field_value *value =
		sort_key_field(profile, key, &profile->contexts.items[row->context]);
	const char *name = measures_json_name(profile, &histogram->order, key, scratch);
	if (!value || value->kind == FIELD_TEXT) {
		jsonw_string(json, name, value ? value->text : NULL);
		return;
	}
	if (value->kind == FIELD_SIGNED)
		jsonw_i64(json, name, (int64_t)value->number);
	else
		jsonw_u64(json, name, value->number);
	if (reads_as_its_number(value))
		return;
	buf_puts(scratch, "_text");
	jsonw_string(json, buf_string(scratch), value->text);
}

void measures_put_json_latency(struct jsonw *json, struct measured_row latency, bool children)
{
	const struct histogram_cell *cell = latency.cells;
	jsonw_u64(json, "latency", cell->self.period);
	jsonw_double(json, "latency_percent", percent_of(cell->self.period, latency.wholes[0]), 4);
	if (!children)
		return;
	jsonw_u64(json, "children_latency", cell->children.period);
	jsonw_double(json, "children_latency_percent",
		percent_of(cell->children.period, latency.wholes[0]), 4);
}

void measures_put_json_weight(struct jsonw *json, const struct event_weight *weight)
{
	if (!weight->name)
		return;
	jsonw_object(json, "weight");
	jsonw_string(json, "field", weight->name);
	jsonw_string(json, "unit", weight_unit_name(weight->unit));
	jsonw_u64(json, "negative_samples", weight->faults.negative);
	jsonw_u64(json, "unread_samples", weight->faults.unread);
	jsonw_bool(json, "every_hit", !weight->skips_hits);
	jsonw_end_object(json);
}

void measures_put_json_parallelism(struct jsonw *json, const struct profile *profile)
{
	const struct parallelism_totals *totals = &profile->parallelism;
	if (!totals->ns_by_threads.count)
		return;
	jsonw_object(json, "parallelism");
	jsonw_double(json, "mean", phases_of(totals).mean, 4);
	jsonw_array(json, "ns_by_threads");
	vec_for_each (ns, &totals->ns_by_threads)
		jsonw_u64(json, NULL, *ns);
	jsonw_end_array(json);
	jsonw_u64(json, "unknown_ns", totals->unknown_ns);
	jsonw_u64(json, "estimated_samples", totals->doubtful_samples);
	jsonw_end_object(json);
}
