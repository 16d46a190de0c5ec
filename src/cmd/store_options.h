/* The options that say where a recording goes and in what form. Threads: the main one. */
#pragma once

#include "capture/store/store.h"
#include "cmd/command.h"

/** Fills a struct store_options. */
extern const struct option_spec store_option_specs[];

/** Fills in the defaults, and refuses options that do not go together. */
PC_CHECKED struct pc_error *store_options_settle(const struct invocation *call,
	const struct capture_request *request, struct store_options *options);
