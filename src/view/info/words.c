/* What the parts of `percore info` share. */
#include "view/info/info.h"

struct time_span info_span(const struct info *info)
{
	const struct timeline *timeline = info->origin->timeline;
	const struct recording *recording = info->recording;
	struct time_span span = { 0 };
	if (recording->timed)
		span = (struct time_span){ recording->totals.first_time,
			recording->totals.last_time };
	if (timeline->start) {
		uint64_t last_ns = timeline->entries.items[timeline->entries.count - 1].time_ns;
		span.from_ns = timeline->start->time_ns;
		span.to_ns = PC_MAX(span.to_ns, last_ns);
	}
	return span;
}

const char *info_form_name(const struct recording *recording)
{
	if (recording->form == RECORDING_DIRECTORY)
		return "directory";
	return recording->form == RECORDING_PIPE ? "pipe" : "file";
}
