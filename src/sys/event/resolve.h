/* Finds what one typed event stands for on a machine. Threads: as the source. */
#pragma once

#include "sys/event/source.h"
#include "sys/event/syntax.h"

struct spec_vec {
	VEC_FIELDS(struct event_spec);
};

/** Appends a spec for each PMU that has the event and for each match of a wildcard: at least one.
 * Their primary is an index in out, and their leader is unset. text is the whole list as typed. */
PC_CHECKED struct pc_error *event_resolve(struct event_source *source, const char *text,
	const struct typed_event *typed, struct spec_vec *out);

/** As event_list_parse(), for many calls that share a source. The specs' strings are in its arena.
 */
PC_CHECKED struct pc_error *event_list_parse_from(
	struct event_list *list, struct event_source *source, const char *text);
