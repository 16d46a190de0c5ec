/* Posts JSON to one URL, through libcurl, which is loaded on first use.
 *
 * Certificates are always checked, and redirections are never followed.
 * Threads: create it before other threads start; then one at a time.
 */
#pragma once

#include "export/push/push.h"

struct http;

/** Tells whether to give up the request in hand. It is asked about once a second. */
typedef bool http_cancel_fn(void *context);

/** Checks the URL and the token. Borrows url and options.
 * Errors: PC_ERROR_UNSUPPORTED without libcurl. */
PC_CHECKED struct pc_error *http_create(const char *url, const struct push_options *options,
	const struct notes *notes, struct http **ret);
void http_destroy(struct http *http);
PC_DEFINE_SCOPED(http)

struct http_answer {
	long status;
	uint64_t retry_after_s; /* 0 if the server did not say */
	char text[200];		/* the start of its body */
};

/** An error means that no answer came. */
PC_CHECKED struct pc_error *http_post(struct http *http, const void *body, size_t size,
	http_cancel_fn *cancel, void *context, struct http_answer *ret);
