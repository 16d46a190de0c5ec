/* record's options for sending each piece to a profile store. Threads: the main one. */
#pragma once

#include "capture/store/store.h"
#include "cmd/command.h"
#include "export/push/push.h"

/** Fills a struct push_options. */
extern const struct option_spec push_option_specs[];

/** With --push, makes the pusher and has the store hand it each piece; else *ret stays NULL. Call
 * it before store_options_settle(). */
PC_CHECKED struct pc_error *push_options_start(const struct invocation *call,
	const struct capture_request *request, struct push_options *options,
	struct store_options *store, struct pusher **ret);
