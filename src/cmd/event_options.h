/* The options that choose events, which record, top and stat share. Threads: the main one. */
#pragma once

#include "cmd/options.h"
#include "sys/event/event.h"

/** One use of -e, --filter or -G, whose order matters. */
struct event_word {
	enum { EVENT_WORD_EVENTS, EVENT_WORD_FILTER, EVENT_WORD_CGROUPS } kind;
	const char *text;
};

struct event_options {
	VEC(struct event_word) words;
	bool all_user, all_kernel;
};

/** Fills a struct event_options. */
extern const struct option_spec event_option_specs[];

/** Parses the events into an empty list. Without -e it takes defaults; more, which follows either,
 * is for events that other options imply. Both may be NULL. */
PC_CHECKED struct pc_error *event_options_build(const struct event_options *options,
	const char *sys_root, const char *defaults, const char *more, struct event_list *list);
