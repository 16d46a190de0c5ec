/* Draws a strip of time for each CPU that came or went, and lists what happened. */
#include "base/amount.h"
#include "base/clock.h"
#include "base/text.h"
#include "perfdata/outages.h"
#include "view/info/info.h"

enum { STRIP_WIDTH = 60, LINE_LIMIT = 20 };

struct strip {
	char marks[STRIP_WIDTH]; /* all zero if nothing happened to the CPU */
};

static size_t column_of(struct time_span span, uint64_t time_ns)
{
	if (time_ns <= span.from_ns)
		return 0;
	if (time_ns >= span.to_ns)
		return STRIP_WIDTH - 1;
	double share = (double)(time_ns - span.from_ns) / (double)(span.to_ns - span.from_ns);
	return PC_MIN((size_t)(share * STRIP_WIDTH), (size_t)STRIP_WIDTH - 1);
}

static void mark(struct strip *strip, struct time_span span, const struct outage *outage)
{
	if (!strip->marks[0])
		memset(strip->marks, '=', STRIP_WIDTH);
	for (size_t at = column_of(span, outage->from_ns); at <= column_of(span, outage->to_ns);
		at++)
		if (strip->marks[at] != '!')
			strip->marks[at] = outage->is_gap ? '!' : '.';
}

static void put_strip(const struct strip *strip, const struct cpuset *cpus, struct buf *out)
{
	buf_printf(out, "  |%.*s| CPU ", STRIP_WIDTH, strip->marks);
	cpuset_format(cpus, out);
	buf_putc(out, '\n');
}

/* Neighbours with the same strip share a line, so that a whole socket takes one. */
static struct pc_error *put_strips(
	const struct outages *outages, struct time_span span, struct buf *out)
{
	PC_AUTO_FREE struct strip *strips = calloc(CPUSET_LIMIT, sizeof(*strips));
	PC_TRY_ALLOC(strips);
	struct cpuset changed = { 0 }, alike = { 0 };
	vec_for_each (outage, outages) {
		if (outage->cpu == TIMELINE_ANY)
			continue;
		cpuset_add(&changed, outage->cpu);
		mark(&strips[outage->cpu], span, outage);
	}
	cpuset_for_each (cpu, &changed) {
		cpuset_add(&alike, cpu);
		int next = cpuset_next(&changed, cpu);
		if (next < 0 || memcmp(&strips[cpu], &strips[next], sizeof(*strips)) != 0) {
			put_strip(&strips[cpu], &alike, out);
			alike = (struct cpuset){ 0 };
		}
	}
	return NULL;
}

static void put_change(const struct timeline_entry *entry, const struct cpuset *cpus,
	struct time_span span, struct buf *out)
{
	buf_printf(out, "  %10.3f s  ", ((double)entry->time_ns - (double)span.from_ns) / NS_PER_S);
	buf_puts(out, cpuset_is_empty(cpus) ? "every CPU" : "CPU ");
	cpuset_format(cpus, out);
	buf_putc(out, ' ');
	if (entry->kind != TIMELINE_GAP) {
		buf_puts(out, entry->kind == TIMELINE_ONLINE ? "came online\n" : "went offline\n");
		return;
	}
	buf_puts(out, "was not watched for ");
	amount_put_time(out, entry->gap.length_ns);
	if (entry->gap.cause) {
		buf_puts(out, " (");
		text_put_printable(out, entry->gap.cause);
		buf_putc(out, ')');
	}
	buf_putc(out, '\n');
}

/* CPUs that came or went within a millisecond share a line. Gives the entry after the last. */
static size_t take_alike(const struct timeline *timeline, size_t first, struct cpuset *ret)
{
	const struct timeline_entry *entries = timeline->entries.items;
	*ret = (struct cpuset){ 0 };
	size_t at = first;
	do {
		if (entries[at].cpu != TIMELINE_ANY)
			cpuset_add(ret, entries[at].cpu);
	} while (++at < timeline->entries.count && entries[at].kind == entries[first].kind &&
		entries[at].kind != TIMELINE_GAP &&
		entries[at].time_ns - entries[first].time_ns < NS_PER_MS);
	return at;
}

struct pc_error *info_put_changes(const struct info *info, struct buf *out)
{
	const struct timeline *timeline = info->origin->timeline;
	PC_DEINIT(vec) struct outages outages = { 0 };
	PC_TRY(outages_find(timeline, &outages));
	if (!outages.count)
		return NULL;
	struct time_span span = info_span(info);
	buf_puts(out, "\nChanges    over ");
	amount_put_time(out, span.to_ns - span.from_ns);
	buf_puts(out, ":  = watched   . offline   ! online and not watched\n");
	PC_TRY(put_strips(&outages, span, out));

	size_t lines = 0;
	for (size_t at = 0; at < timeline->entries.count;) {
		const struct timeline_entry *entry = &timeline->entries.items[at];
		struct cpuset cpus;
		at = take_alike(timeline, at, &cpus);
		if ((entry->kind == TIMELINE_ONLINE || entry->kind == TIMELINE_OFFLINE ||
			    entry->kind == TIMELINE_GAP) &&
			(++lines <= LINE_LIMIT || info->verbose))
			put_change(entry, &cpus, span, out);
	}
	if (lines > LINE_LIMIT && !info->verbose)
		buf_printf(out, "  Add -v for the other %zu.\n", lines - LINE_LIMIT);
	if (timeline->gaps) {
		buf_puts(out, "  In all, ");
		amount_put_time(out, timeline->gap_ns);
		buf_puts(out, " went unwatched, in ");
		amount_put_count(out, timeline->gaps, "gap");
		buf_puts(out, ".\n");
	}
	return NULL;
}
