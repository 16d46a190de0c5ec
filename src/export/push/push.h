/* Sends recordings, as named profiles, to Grafana Pyroscope or Parca.
 *
 * A recording becomes requests in a spool on disk, and a thread of the pusher's own sends those,
 * oldest first. So no caller ever waits for the server, but at the end.
 * Threads: calls must not overlap, and may come from any.
 */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/vec.h"

#define PUSH_LABEL_LIMIT 20

/** How long pusher_finish() waits for the server. */
#define PUSH_FINISH_SECONDS 5

/** Strings that are not needed may be NULL. */
struct push_options {
	const char *url;	  /* Parca's ends in /writeraw; any other is Pyroscope's */
	struct string_vec labels; /* each NAME=VALUE */
	const char *service;	  /* the label service_name, unless labels has it */
	const char *token;	  /* sent as a bearer's, or as USER:PASSWORD if it has a colon */
	const char *token_file;	  /* instead; it is read for each request, so it may change */
	const char *ca_file, *tenant;
	const char *spool;
	uint64_t spool_bytes;
};

struct pusher;

/** Checks the options and opens the spool. It starts no thread and makes no connection yet.
 * Borrows options and notes. */
PC_CHECKED struct pc_error *pusher_create(
	const struct push_options *options, const struct notes *notes, struct pusher **ret);

/** Reads the recording and spools it. A failure is a warning: the next one may do better. */
void pusher_add(struct pusher *pusher, const char *path);

/** Sends what is left, unless the server fails or is slow, and says how it all went. */
void pusher_finish(struct pusher *pusher);

void pusher_destroy(struct pusher *pusher);
PC_DEFINE_SCOPED(pusher)
