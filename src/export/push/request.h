/* Turns a profile into requests that Pyroscope or Parca takes at its default limits.
 *
 * Threads: a series never changes once it is made.
 */
#pragma once

#include "base/buf.h"
#include "export/push/push.h"
#include "profile/profile.h"

struct push_label {
	const char *name, *value;
};

/** Where profiles go, and what they are filed under. */
struct push_series {
	const char *url; /* with the path of the server's interface */
	bool is_parca;
	VEC(struct push_label) labels;
	struct arena arena;
};

/** Fills in a zeroed series. Errors: PC_ERROR_USAGE for a label that a server would refuse. */
PC_CHECKED struct pc_error *push_series_init(
	struct push_series *series, const struct push_options *options);
void push_series_deinit(struct push_series *series);

typedef struct pc_error *push_request_fn(void *context, const struct buf *body);

/** Calls take with the body of each request: one or more for each event that has samples. */
PC_CHECKED struct pc_error *push_requests_make(const struct push_series *series,
	const struct profile *profile, push_request_fn *take, void *context);
