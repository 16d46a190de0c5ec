/* Joins the histograms of two profiles by what their rows are called. */
#include "profile/comparison.h"

#include <math.h>

#include "perfdata/event_parts.h"
#include "profile/events.h"

/** The number of samples follows Poisson's law, and each brings a period of about the same size. */
static double variance(struct weight weight, struct weight total)
{
	struct weight typical = weight.samples ? weight : total;
	double period = typical.samples ? (double)typical.period / (double)typical.samples : 0;
	return period * period * (double)PC_MAX(weight.samples, 1);
}

struct change change_between(struct weight before, struct weight after, const struct change *totals)
{
	double sum =
		variance(before, totals->weights[BEFORE]) + variance(after, totals->weights[AFTER]);
	return (struct change){ { before, after }, CHANGE_SIGMAS * sqrt(sum) };
}

/** The attr of an event that the kernel numbers alike on every machine, or else NULL. */
static const struct perf_event_attr *generic_attr(const struct profile *profile, uint32_t number)
{
	const struct header_event *event = profile_recorded_event(profile, 0, number);
	uint32_t type = event ? event->attr.type : PERF_TYPE_MAX;
	bool is_generic = type == PERF_TYPE_HARDWARE || type == PERF_TYPE_SOFTWARE ||
		type == PERF_TYPE_HW_CACHE;
	return is_generic ? &event->attr : NULL;
}

/** Tells whether two names are aliases, as "faults" and "page-faults" are. */
static bool are_aliases(const struct pairing *pairing, uint32_t before, uint32_t after)
{
	const struct profile *first = pairing->profiles[BEFORE], *second = pairing->profiles[AFTER];
	const struct profile_event *old = &first->events.items[before];
	const struct profile_event *new = &second->events.items[after];
	const struct perf_event_attr *a = generic_attr(first, before);
	const struct perf_event_attr *b = generic_attr(second, after);
	/* The upper half of a config names a kind of core, which matters only for a part. */
	uint64_t mask = event_name_is_part(old->name) || event_name_is_part(new->name) ?
		UINT64_MAX :
		UINT32_MAX;
	return a && b && a->type == b->type && (a->config & mask) == (b->config & mask) &&
		a->exclude_user == b->exclude_user && old->off_cpu == new->off_cpu;
}

uint32_t pairing_find_event(const struct pairing *pairing, uint32_t before)
{
	const char *name = pairing->profiles[BEFORE]->events.items[before].name;
	const struct profile *after = pairing->profiles[AFTER];
	uint32_t near = PROFILE_NONE;
	for (uint32_t i = 0; i < after->events.count; i++) {
		const char *other = after->events.items[i].name;
		if (strcmp(name, other) == 0)
			return i;
		if (near == PROFILE_NONE &&
			(event_name_matches(name, other) || event_name_matches(other, name)))
			near = i;
	}
	for (uint32_t i = 0; near == PROFILE_NONE && i < after->events.count; i++)
		if (are_aliases(pairing, before, i))
			near = i;
	return near;
}

static void put_cell(const struct pairing *pairing, enum side side,
	const struct histogram *histogram, const struct histogram_row *row, enum sort_key key,
	struct buf *out)
{
	uint32_t number =
		pairing->function_of[side][histogram->profile->frames.items[row->frame].function];
	const struct paired_function *function = &pairing->functions.items[number];
	if (key == SORT_DSO) {
		buf_puts(out, pairing_object_name(pairing, function->object));
	} else if (key == SORT_SYMBOL) {
		buf_puts(out, function->name);
		buf_puts(out, function->inlined ? " (inlined)" : "");
	} else {
		histogram_format(histogram, row, key, out);
	}
	buf_putc(out, 0);
}

static struct sort_order order_for(const struct comparison *comparison,
	const struct comparison_options *options, enum side side)
{
	const struct profile *profile = comparison->pairing->profiles[side];
	return sort_order_fit(&options->order, profile,
		profile->events.items[options->events[side]].field_columns);
}

/** Whether a side's order has the columns of the comparison's. */
static bool have_same_titles(
	const struct comparison *comparison, const struct sort_order *order, enum side side)
{
	bool same = order->count == comparison->order.count;
	for (unsigned i = 0; same && i < order->count; i++)
		same = strcmp(sort_key_title(comparison->pairing->profiles[side], order->keys[i]),
			       comparison_title(comparison, i)) == 0;
	return same;
}

static struct pc_error *add_side(
	struct comparison *comparison, const struct comparison_options *options, enum side side)
{
	const struct pairing *pairing = comparison->pairing;
	const struct sort_order order = order_for(comparison, options, side);
	if (!have_same_titles(comparison, &order, side))
		return pc_error_new(PC_ERROR_UNSUPPORTED, PC_REMEDY("name the fields to sort by"),
			"%s does not have the same fields on both sides", comparison->event->name);
	const struct histogram_options wanted = { .order = order,
		.events = &options->events[side],
		.event_count = 1,
		.children = options->children,
		.filter = options->filter,
		.function_groups = pairing->function_of[side],
		.pool = options->pool };
	PC_SCOPED(histogram) struct histogram *histogram = NULL;
	PC_TRY(histogram_create(pairing->profiles[side], &wanted, &histogram));
	comparison->total.weights[side] = histogram->totals[0];

	PC_DEINIT(buf) struct buf key = { 0 };
	vec_for_each (row, &histogram->rows) {
		key.size = 0;
		for (unsigned i = 0; i < order.count; i++)
			put_cell(pairing, side, histogram, row, order.keys[i], &key);
		/* One name in two objects is two functions, also where objects are not shown. */
		if (sort_order_has(&options->order, SORT_SYMBOL))
			put_cell(pairing, side, histogram, row, SORT_DSO, &key);
		PC_TRY(buf_check(&key));
		uint32_t number = intern_add(&comparison->keys, key.bytes, key.size);
		PC_TRY_ALLOC(number != INTERN_NONE);
		if (number == comparison->rows.count)
			PC_TRY_ALLOC(vec_push(&comparison->rows,
				(struct comparison_row){
					.cells = intern_at(&comparison->keys, number) }));
		weight_add(
			&comparison->rows.items[number].change.weights[side], row->cells->children);
	}
	return NULL;
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct comparison_row *x = a, *y = b;
	int order = PC_COMPARE(change_is_real(&y->change), change_is_real(&x->change))	   ?:
		PC_COMPARE(fabs(change_delta(&y->change)), fabs(change_delta(&x->change))) ?:
		PC_COMPARE(y->change.weights[AFTER].period, x->change.weights[AFTER].period);
	const char *left = x->cells, *right = y->cells;
	for (unsigned cells = *(const unsigned *)context; !order && cells; cells--) {
		order = strcmp(left, right);
		left += strlen(left) + 1;
		right += strlen(right) + 1;
	}
	return order;
}

struct pc_error *comparison_make(const struct pairing *pairing,
	const struct comparison_options *options, struct comparison *comparison)
{
	comparison->pairing = pairing;
	comparison->order = order_for(comparison, options, AFTER);
	comparison->is_narrowed =
		options->filter && (options->filter->dsos.count || options->filter->symbols.count);
	memcpy(comparison->events, options->events, sizeof(options->events));
	comparison->event = &pairing->profiles[AFTER]->events.items[options->events[AFTER]];
	for (enum side side = BEFORE; side < SIDE_COUNT; side++)
		PC_TRY(add_side(comparison, options, side));
	struct change *total = &comparison->total;
	*total = change_between(total->weights[BEFORE], total->weights[AFTER], total);
	vec_for_each (row, &comparison->rows)
		row->change = change_between(
			row->change.weights[BEFORE], row->change.weights[AFTER], total);
	unsigned cells = comparison->order.count + sort_order_has(&options->order, SORT_SYMBOL);
	if (comparison->rows.count > 1)
		qsort_r(comparison->rows.items, comparison->rows.count,
			sizeof(struct comparison_row), compare_rows, &cells);
	return NULL;
}

void comparison_deinit(struct comparison *comparison)
{
	vec_deinit(&comparison->rows);
	intern_deinit(&comparison->keys);
}
