/* Tells from a recording's totals and timeline whether records of mappings may be missing. */
#include "profile/name_losses.h"

#include "perfdata/recording.h"
#include "perfdata/timeline.h"

static bool has_inline_sideband(const struct input *input)
{
	vec_for_each (event, &input->header->events)
		if (header_event_is_dummy(event))
			return false;
	return true;
}

struct name_losses name_losses_of(const struct input *input)
{
	const struct recording_totals *totals = &input->recording->totals;
	const struct timeline *timeline = input->timeline;
	bool lost = totals->lost_events || totals->lost_samples;
	/* perf has one ring for all that a CPU tells, mappings included. */
	if (!timeline || !timeline->start)
		return (struct name_losses){ .unchecked = lost };
	return (struct name_losses){ .withheld = timeline->sideband_lost || timeline->gaps ||
			((lost || timeline->counts.lost) && has_inline_sideband(input)) };
}

void name_losses_note(struct name_losses losses, const struct notes *notes)
{
	if (losses.withheld)
		notes_add(notes, NOTE_INFO,
			"records of mappings may have been lost, so some code is [unknown]");
	if (losses.unchecked)
		notes_add(notes, NOTE_WARNING,
			"perf lost records, and if mappings were among them, some names are wrong");
}
