/* The figures and words that the parts of `percore info` share. */
#include "base/clock.h"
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

void info_put_size(struct buf *out, uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = 0;
	while (unit + 1 < PC_COUNT(units) && bytes >> (10 * (unit + 1)))
		unit++;
	uint64_t scale = 1ULL << (10 * unit);
	buf_printf(out, "%.*f %s", bytes % scale != 0, (double)bytes / (double)scale, units[unit]);
}

void info_put_duration(struct buf *out, uint64_t ns)
{
	if (ns < NS_PER_S)
		buf_printf(out, "%.1f ms", (double)ns / NS_PER_MS);
	else
		buf_printf(out, "%.2f s", (double)ns / NS_PER_S);
}

void info_put_count(struct buf *out, uint64_t count, const char *noun)
{
	buf_grouped(out, count);
	buf_printf(out, " %s%s", noun, count == 1 ? "" : "s");
}
