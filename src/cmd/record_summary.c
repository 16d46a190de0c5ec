/* What record says when it has finished. */
#include "cmd/record_summary.h"

#include <inttypes.h>

#include "base/amount.h"
#include "profile/unwind_outcomes.h"

enum { NAMED_EVENT_LIMIT = 3 };

/* An event has a part for each core type or uncore box, and is named once. */
static bool is_named(const struct plan *plan, const struct plan_event *event)
{
	if (event->spec && event->spec->auxiliary)
		return false;
	if (!event->spec || !event->spec->cpus)
		return event->role != ROLE_SIDEBAND;
	for (const struct plan_event *other = plan->events.items; other < event; other++)
		if (other->spec->primary == event->spec->primary)
			return false;
	return true;
}

static void put_events(struct buf *out, const struct plan *plan)
{
	size_t count = 0;
	vec_for_each (event, &plan->events)
		count += is_named(plan, event);
	if (count > NAMED_EVENT_LIMIT) {
		amount_put_count(out, count, "event");
		return;
	}
	const char *separator = "";
	vec_for_each (event, &plan->events) {
		if (!is_named(plan, event))
			continue;
		buf_printf(out, "%s%s", separator, event->name);
		separator = ", ";
	}
}

static bool has_only_switches(const struct plan *plan)
{
	vec_for_each (event, &plan->events)
		if (event->attr.type != PERF_TYPE_SOFTWARE ||
			event->attr.config != PERF_COUNT_SW_DUMMY)
			return false;
	return plan->request.sampling.switch_events;
}

/* The kernel lowers its limit for good when the interrupts of a PMU take too long. */
static void put_throttling_remedy(struct buf *out, const struct plan *plan)
{
	struct limits now;
	limits_read(plan->roots, &now);
	if (now.max_rate_hz >= plan->limits.max_rate_hz) {
		buf_puts(out, "; sample less often, or raise kernel.perf_event_max_sample_rate");
		return;
	}
	buf_printf(out,
		"; samples took so long that it lowered kernel.perf_event_max_sample_rate from %" PRIu64
		" to %" PRIu64 ": sample less often, or raise that again, and "
		"kernel.perf_cpu_time_max_percent with it",
		plan->limits.max_rate_hz, now.max_rate_hz);
}

static void tell(const struct notes *notes, enum note_level level, struct buf *line)
{
	notes_add(notes, level, "%s", buf_string(line));
	line->size = 0;
}

static void tell_doubts(
	const struct plan *plan, const struct timeline_counts *counts, const struct notes *notes)
{
	PC_DEINIT(buf) struct buf line = { 0 };
	if (counts->lost) {
		buf_puts(&line, "lost ");
		amount_put_count(&line, counts->lost, "sample");
		buf_printf(&line,
			" (%.1f%%) while a buffer was full; raise %s, or sample less often",
			100.0 * (double)counts->lost /
				(double)(counts->samples + counts->filtered + counts->lost),
			plan_can_lock_larger_rings(plan) ? "-m" : "ulimit -l and then -m");
		tell(notes, NOTE_WARNING, &line);
	}
	if (counts->throttled) {
		buf_puts(&line, "the kernel throttled sampling ");
		amount_put_count(&line, counts->throttled, "time");
		put_throttling_remedy(&line, plan);
		tell(notes, NOTE_WARNING, &line);
	}
}

/* The stage that unwinds tells of the stacks that it had to leave raw. */
static void tell_raw_by_choice(
	const struct plan *plan, const struct store_summary *summary, const struct notes *notes)
{
	bool copies_stacks = false;
	vec_for_each (event, &plan->events)
		copies_stacks |= sample_attr_is_raw(&event->attr);
	if (!copies_stacks || plan->needs.unwinds_stacks ||
		!raw_stacks_are_costly(summary->counts.samples, summary->bytes))
		return;
	PC_DEINIT(buf) struct buf line = { 0 };
	buf_puts(&line, "the stacks were stored raw, at ");
	amount_put_size(&line, summary->bytes / summary->counts.samples);
	buf_puts(&line,
		" a sample, many times larger than a usual call chain; leave out --no-unwind");
	tell(notes, NOTE_INFO, &line);
}

void record_summary_tell(
	const struct plan *plan, const struct store_summary *summary, const struct notes *notes)
{
	if (summary->full)
		notes_add(notes, NOTE_INFO, "stopped at the limit that --max-size set");
	PC_DEINIT(buf) struct buf line = { 0 };
	buf_puts(&line, "wrote ");
	if (has_only_switches(plan)) {
		buf_puts(&line, "switch records");
	} else {
		amount_put_count(&line, summary->counts.samples, "sample");
		buf_puts(&line, " of ");
		put_events(&line, plan);
	}
	buf_puts(&line, " (");
	amount_put_size(&line, summary->bytes);
	buf_puts(&line, ") to ");
	if (summary->pieces > 1) {
		amount_put_count(&line, summary->pieces, "piece");
		buf_puts(&line, ", the last of them ");
	}
	buf_puts(&line, summary->name.path);
	if (summary->counts.filtered) {
		buf_puts(&line, "; left out ");
		buf_grouped(&line, summary->counts.filtered);
	}
	tell(notes, NOTE_INFO, &line);
	tell_raw_by_choice(plan, summary, notes);
	tell_doubts(plan, &summary->counts, notes);
}
