/* Decides which events share a table, and builds the rows and trees of one. */
#include "view/report/table.h"

#include <math.h>

#include "base/map.h"
#include "profile/latency.h"

static bool has_recorded_groups(const struct profile *profile)
{
	for (uint32_t i = 0; i < profile->events.count; i++)
		if (profile->events.items[i].leader != i)
			return true;
	return false;
}

bool table_is_due(const struct profile *profile, uint32_t event)
{
	const struct profile_event *about = &profile->events.items[event];
	if (about->total.samples || !(profile->detail & PROFILE_OWN_MEASURES))
		return about->total.samples || !about->is_dummy;
	/* Where there is nothing at all, the empty tables say of which events. */
	return !profile->entries.count && !about->is_dummy &&
		(profile->detail & PROFILE_BRANCHES ? about->has_branches : about->has_accesses);
}

struct pc_error *table_plans_make(const struct profile *profile,
	const struct report_options *options, struct table_plans *plans)
{
	bool one_column = sort_order_has(&options->order, SORT_EVENT);
	bool one_table =
		one_column || (options->grouping == GROUP_ALWAYS && !has_recorded_groups(profile));
	uint32_t leader = PROFILE_NONE;
	for (uint32_t i = 0; i < profile->events.count; i++) {
		const struct profile_event *event = &profile->events.items[i];
		if (!table_is_due(profile, i))
			continue;
		bool joins =
			one_table || (options->grouping != GROUP_NEVER && event->leader == leader);
		if (!plans->count || !joins)
			PC_TRY_ALLOC(
				vec_push(plans, (struct table_plan){ .one_column = one_column }));
		PC_TRY_ALLOC(vec_push(&plans->items[plans->count - 1].events, i));
		leader = event->leader;
	}
	return NULL;
}

void table_plans_deinit(struct table_plans *plans)
{
	vec_for_each (plan, plans)
		vec_deinit(&plan->events);
	vec_deinit(plans);
}

static bool has_chains(const struct table *table)
{
	vec_for_each (event, &table->plan->events)
		if (table->profile->events.items[*event].has_chains)
			return table->profile->detail & PROFILE_STACKS;
	return false;
}

static struct pc_error *find_wholes(
	const struct table *table, const struct histogram *histogram, struct u64_vec *wholes)
{
	for (uint32_t column = 0; column < histogram->column_count; column++) {
		uint64_t whole = 0;
		if (table->options->relative && table->options->row_filter)
			vec_for_each (row, &histogram->rows)
				whole += row->cells[column].self.period;
		PC_TRY_ALLOC(vec_push(wholes, whole ?: histogram->totals[column].period));
	}
	for (size_t i = 0; !table->options->relative && i < table->plan->events.count; i++)
		wholes->items[table->plan->one_column ? 0 : i] +=
			histogram->profile->events.items[table->plan->events.items[i]]
				.hidden.period;
	return NULL;
}

static struct pc_error *grow_trees(struct table *table)
{
	const struct histogram *histogram = table->histogram;
	const struct chain_options *chains = &table->options->chains;
	bool caller_first = chains->order == CHAINS_BY_DEFAULT ?
		histogram->children :
		chains->order == CHAINS_CALLER_FIRST;
	double share = chains->min_percent / 100;
	if (chains->style != CHAINS_FRACTAL)
		table->min_chain_period = (uint64_t)ceil((double)table->wholes.items[0] * share);
	const struct call_tree_options options = {
		.direction = caller_first ? CALLS_FROM_ROOT : CALLS_CALLERS,
		.min_period = table->min_chain_period,
		.min_share = chains->style == CHAINS_FRACTAL ? share : 0,
		.pool = table->options->pool,
	};
	size_t count = histogram->rows.count;
	while (count &&
		(histogram->rows.items[count - 1].cells[0].children.period < options.min_period ||
			!table_shows(table, &histogram->rows.items[count - 1])))
		count--;
	while (table->trees.count < count)
		PC_TRY_ALLOC(vec_add(&table->trees));
	return call_trees_build(histogram, 0, count, &options, table->trees.items);
}

static bool has_latency(const struct table *table)
{
	vec_for_each (event, &table->plan->events)
		if (event_has_latency(table->profile, *event))
			return true;
	return false;
}

/** Both histograms have the same contexts and frames, and so the same rows. */
static struct pc_error *pair_rows(const struct histogram *first, struct second_measure *second)
{
	PC_DEINIT(map) struct map positions = { 0 };
	vec_for_each (row, &second->histogram->rows) {
		struct map_entry *entry =
			map_insert(&positions, histogram_row_classes(first, row), NULL);
		PC_TRY_ALLOC(entry);
		entry->value = (uint64_t)(row - second->histogram->rows.items);
	}
	vec_for_each (row, &first->rows)
		PC_TRY_ALLOC(vec_push(&second->rows,
			(uint32_t)map_find(&positions, histogram_row_classes(first, row))->value));
	return NULL;
}

static struct pc_error *make_histograms(struct table *table, const struct histogram_options *wanted)
{
	if (!has_latency(table))
		return histogram_create(table->profile, wanted, &table->histogram);
	struct second_measure *second = table->second = calloc(1, sizeof(*second));
	PC_TRY_ALLOC(second);
	PC_TRY(profile_weigh_by_latency(table->profile, &second->weighed));
	const struct profile *by_latency = &second->weighed.profile;
	second->is_latency = !table->options->by_latency;
	PC_TRY(histogram_create(
		second->is_latency ? table->profile : by_latency, wanted, &table->histogram));
	PC_TRY(histogram_create(
		second->is_latency ? by_latency : table->profile, wanted, &second->histogram));
	PC_TRY(find_wholes(table, second->histogram, &second->wholes));
	return pair_rows(table->histogram, second);
}

struct pc_error *table_build(const struct profile *profile, const struct report_options *options,
	const struct table_plan *plan, unsigned key_count, struct table *table)
{
	*table = (struct table){ profile, options, plan };
	uint64_t field_columns = 0;
	vec_for_each (event, &plan->events)
		field_columns |= profile->events.items[*event].field_columns;
	table->order = sort_order_fit(&options->order, profile, field_columns);
	key_count = PC_MIN(key_count, table->order.count);
	struct histogram_options wanted = {
		.order = table->order,
		.events = plan->one_column ? NULL : plan->events.items,
		.event_count = plan->one_column ? 0 : (uint32_t)plan->events.count,
		.children = options->children && has_chains(table),
		.zoom = options->zoom,
		.filter = options->row_filter,
		.pool = options->pool,
	};
	wanted.order.count = key_count;
	wanted.order.leading = PC_MIN(wanted.order.leading, key_count);
	PC_TRY(make_histograms(table, &wanted));
	PC_TRY(find_wholes(table, table->histogram, &table->wholes));
	if (options->row_limit)
		table->histogram->rows.count =
			PC_MIN(table->histogram->rows.count, options->row_limit);
	if (options->show_outcomes && profile->detail & PROFILE_OWN_MEASURES)
		PC_TRY(outcomes_of_rows(
			table->histogram, options->pool, &table->outcomes, &table->all_outcomes));
	if (key_count < table->order.count || options->chains.style == CHAINS_NONE ||
		!has_chains(table))
		return NULL;
	return grow_trees(table);
}

void table_deinit(struct table *table)
{
	vec_for_each (tree, &table->trees)
		vec_deinit(tree);
	vec_deinit(&table->trees);
	vec_deinit(&table->wholes);
	vec_deinit(&table->outcomes);
	histogram_destroy(PC_MOVE(table->histogram));
	if (!table->second)
		return;
	histogram_destroy(table->second->histogram);
	vec_deinit(&table->second->wholes);
	vec_deinit(&table->second->rows);
	joined_profile_deinit(&table->second->weighed);
	free(PC_MOVE(table->second));
}

bool table_shows(const struct table *table, const struct histogram_row *row)
{
	return percent_of(row->cells[0].children.period, table->wholes.items[0]) >=
		table->options->percent_limit;
}
