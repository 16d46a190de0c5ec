/* The text of --stats, in perf's layout. */
#include <inttypes.h>

#include "base/text.h"
#include "perfdata/census.h"
#include "view/report/report.h"

struct pc_error *report_put_stats(
	const struct input *input, struct thread_pool *pool, struct buf *out)
{
	const uint64_t *records = input->recording->totals.records;
	uint64_t total = 0;
	for (uint32_t type = 0; type < RECORD_TYPE_COUNT; type++)
		total += records[type];
	buf_printf(out, "\nAggregated stats:\n%16s events: %10" PRIu64 "\n", "TOTAL", total);
	for (uint32_t type = 0; type < RECORD_TYPE_COUNT; type++)
		if (records[type])
			buf_printf(out, "%16s events: %10" PRIu64 "  (%4.1f%%)\n",
				record_type_name(type) ?: "UNKNOWN", records[type],
				percent_of(records[type], total));

	const struct timeline empty = { 0 };
	PC_DEINIT(census) struct census census = { 0 };
	PC_TRY(census_take(input->recording, input->timeline ?: &empty, NULL, pool, &census));
	for (size_t i = 0; i < census.events.count; i++) {
		if (!census.events.items[i].samples)
			continue;
		text_put_printable(out, input->header->events.items[i].name);
		buf_printf(out, " stats:\n%16s events: %10" PRIu64 "\n", "SAMPLE",
			census.events.items[i].samples);
	}
	return NULL;
}
