/* What record shares with mem record, which is record with its events chosen for it. */
#pragma once

#include "cmd/capture_options.h"
#include "cmd/event_options.h"
#include "cmd/hardware_options.h"
#include "cmd/push_options.h"
#include "cmd/stage_options.h"
#include "cmd/store_options.h"

struct record_args {
	struct capture_request request;
	struct event_options events;
	struct stage_options stages;
	struct store_options store;
	struct push_options push;
	bool quiet, no_cache, dry_run;
	bool keeps_others;   /* where whole CPUs follow a target, all their samples are stored */
	bool only_own_calls; /* but for the system calls of the others */
};

/** struct record_args: the options that no other command has. */
extern const struct option_spec record_option_specs[];

/** For option_syntax.absent. */
extern const char record_absent_options[];

extern const struct command cmd_record;

/** Records as args say. more_events, which may be NULL, come after those of -e. */
PC_CHECKED struct pc_error *record_run(
	struct invocation *call, struct record_args *args, const char *more_events);
