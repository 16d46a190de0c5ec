/* Lists a recording's events. */
#include "view/evlist.h"

#include "base/text.h"
#include "perfdata/trace_fields.h"
#include "perfdata/tracing_data.h"
#include "view/attr_text.h"

static void put_group(const struct header_event *leader, struct buf *out)
{
	if (leader->group_size == 1) {
		text_put_printable(out, leader->name);
	} else {
		text_put_printable(out, leader->group_name ?: "");
		for (uint32_t member = 0; member < leader->group_size; member++) {
			buf_putc(out, member ? ',' : '{');
			text_put_printable(out, leader[member].name);
		}
		buf_putc(out, '}');
	}
	buf_putc(out, '\n');
}

static void put_field_names(const struct tracepoint_format *format, struct buf *out)
{
	PC_DEINIT(trace_layout) struct trace_layout layout = { 0 };
	const char *comma = "";

	if (pc_failed(trace_layout_init(&layout, format->text.bytes, format->text.size))) {
		buf_puts(out, "(its format is damaged)");
		return;
	}
	buf_puts(out, "trace_fields: ");
	vec_for_each (field, &layout.fields) {
		if (text_starts_with(field->name, "common_"))
			continue;
		buf_printf(out, "%s%s", comma, field->name);
		comma = ",";
	}
}

static void put_trace_fields(
	const struct perf_event_attr *attr, const struct tracing_data *tracing, struct buf *out)
{
	const struct tracepoint_format *format = tracing_data_find(tracing, attr->config);
	if (attr->type != PERF_TYPE_TRACEPOINT) {
		buf_puts(out, "(not a tracepoint)");
	} else if (!format) {
		buf_puts(out, "(its format was not recorded)");
	} else {
		put_field_names(format, out);
	}
}

static void put_event(const struct header_event *event, const struct evlist_options *options,
	const struct tracing_data *tracing, struct buf *out)
{
	const struct perf_event_attr *attr = &event->attr;

	text_put_printable(out, event->name);
	if (options->attrs || options->rate)
		buf_puts(out, ": ");
	if (options->attrs)
		attr_text_put(attr, ": ", false, out);
	else if (options->rate)
		buf_printf(
			out, "sample_%s=%llu", attr->freq ? "freq" : "period", attr->sample_period);
	if (options->trace_fields) {
		buf_puts(out, options->attrs || options->rate ? ", " : ": ");
		put_trace_fields(attr, tracing, out);
	}
	buf_putc(out, '\n');
}

struct pc_error *evlist_put(
	const struct perf_header *header, const struct evlist_options *options, struct buf *out)
{
	PC_DEINIT(tracing_data) struct tracing_data tracing = { 0 };

	if (options->trace_fields && header->features[FEATURE_TRACING_DATA].size)
		PC_TRY(tracing_data_parse(&header->features[FEATURE_TRACING_DATA], &tracing));
	vec_for_each (event, &header->events) {
		if (!options->groups)
			put_event(event, options, &tracing, out);
		else if (event->group_size)
			put_group(event, out);
	}
	return buf_check(out);
}
