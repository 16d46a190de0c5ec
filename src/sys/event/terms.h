/* What the terms between slashes, and the modifiers after a colon, do to an event.
 *
 * text is the whole list as typed, in which errors mark a place. Threads: as the source.
 */
#pragma once

#include "sys/event/source.h"
#include "sys/event/syntax.h"

/** Applies terms to spec. With a PMU they may also name its formats, and one of its events. */
PC_CHECKED struct pc_error *terms_apply(struct event_source *source, const char *text,
	const struct pmu *pmu, struct slice terms, struct event_spec *spec);

/** Makes spec the PMU's event of that name, and applies terms on top. */
PC_CHECKED struct pc_error *terms_apply_to_event(struct event_source *source, const char *text,
	const struct pmu *pmu, struct slice event, struct slice terms, struct event_spec *spec);

/** Whether the PMU lists an event of that name, in either case. */
bool terms_names_event(const struct pmu *pmu, struct slice name);

/** Whether letters is not empty and holds only modifiers. */
bool modifiers_are_valid(struct slice letters);

/** Adds modifiers to those that spec has. A group's leader alone takes some of its modifiers. */
PC_CHECKED struct pc_error *modifiers_apply(
	const char *text, struct slice letters, bool leads, struct event_spec *spec);
