/* One table of a report, before it is text or JSON: its events, rows and call trees. */
#pragma once

#include "profile/events.h"
#include "profile/outcomes.h"
#include "view/report/report.h"

#define REPORT_OUTPUT_NAME "the report"

/** The events that share a table. */
struct table_plan {
	struct u32_vec events;
	bool one_column; /* they are told apart by a sort key */
};

struct table_plans {
	VEC_FIELDS(struct table_plan);
};

/** Whether a report has a table for the event. */
bool table_is_due(const struct profile *profile, uint32_t event);

PC_CHECKED struct pc_error *table_plans_make(const struct profile *profile,
	const struct report_options *options, struct table_plans *plans);
void table_plans_deinit(struct table_plans *plans);

/** For table_build(). */
#define TABLE_ALL_KEYS SORT_KEY_COUNT

/** With latencies a table has two measures: they and the periods. The one that orders the rows is
 * in its histogram, wholes and trees. This holds the other. */
struct second_measure {
	bool is_latency;
	struct joined_profile weighed; /* by latency, whichever measure that is */
	struct histogram *histogram;
	struct u64_vec wholes;
	struct u32_vec rows; /* by the table's row: the one of this histogram */
};

struct table {
	const struct profile *profile;
	const struct report_options *options;
	const struct table_plan *plan;
	struct sort_order order; /* all keys, fitted to the table's events */
	struct histogram *histogram;
	struct u64_vec wholes;	     /* by column: the period that is 100% */
	VEC(struct call_tree) trees; /* of the first rows; the others are too light for one */
	uint64_t min_chain_period;
	struct second_measure *second; /* NULL without latencies */

	/* With show_outcomes, for a profile with PROFILE_OWN_MEASURES. */
	struct outcomes_vec outcomes; /* by row */
	struct outcomes all_outcomes;
};

/** Fills in a zeroed table, by the first key_count sort keys. Only all keys give call trees. */
PC_CHECKED struct pc_error *table_build(const struct profile *profile,
	const struct report_options *options, const struct table_plan *plan, unsigned key_count,
	struct table *table);
void table_deinit(struct table *table);

static inline const struct outcomes *table_outcomes_of(
	const struct table *table, const struct histogram_row *row)
{
	return &table->outcomes.items[row - table->histogram->rows.items];
}

/** A row's cells in one measure, with the periods that are 100% in each column. */
struct measured_row {
	const struct histogram_cell *cells;
	const uint64_t *wholes;
};

/** Only a table with a second measure has latencies. */
static inline struct measured_row table_measure(
	const struct table *table, const struct histogram_row *row, bool of_latency)
{
	const struct second_measure *second = table->second;
	if (!second || second->is_latency != of_latency)
		return (struct measured_row){ row->cells, table->wholes.items };
	uint32_t other = second->rows.items[row - table->histogram->rows.items];
	return (struct measured_row){ second->histogram->rows.items[other].cells,
		second->wholes.items };
}

static inline bool table_is_by_latency(const struct table *table)
{
	return table->second && !table->second->is_latency;
}

/** What its periods are, if they are the sums of a field; else NULL. */
static inline const struct event_weight *table_weight(const struct table *table)
{
	const struct event_weight *weight =
		&table->profile->events.items[table->plan->events.items[0]].weight;
	return weight->name ? weight : NULL;
}

/** Tells whether the row passes --percent-limit. */
bool table_shows(const struct table *table, const struct histogram_row *row);
