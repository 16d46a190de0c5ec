/* What a report says of fields, of weights and of latency, beside its tables' columns. Threads:
 * any.
 */
#pragma once

#include "view/report/table.h"

/** Appends lines for the head, each after prefix and safe for a terminal: what the weights are and
 * which samples lack one, and how the elapsed time divides by parallelism. */
void measures_put_notes(const struct profile *profile, const char *prefix, struct buf *out);

/** The member of a row that holds a key's value. A field whose name the row has for something else
 * gets "field_" before it. The result may lie in scratch. */
const char *measures_json_name(const struct profile *profile, const struct sort_order *order,
	enum sort_key key, struct buf *scratch);

/* Each of these adds members to an open object, or none if there is nothing to say. */
void measures_put_json_field(struct jsonw *json, const struct histogram *histogram,
	const struct histogram_row *row, enum sort_key key, struct buf *scratch);
void measures_put_json_latency(struct jsonw *json, struct measured_row latency, bool children);
void measures_put_json_weight(struct jsonw *json, const struct event_weight *weight);
void measures_put_json_parallelism(struct jsonw *json, const struct profile *profile);
