/* One download from the servers that DEBUGINFOD_URLS names, and the files that earlier ones left.
 * Threads: one at a time for each client; any for the rest. */
#pragma once

#include "base/buf.h"
#include "symbols/binary.h"

enum fetch_kind { FETCH_EXECUTABLE, FETCH_DEBUG, FETCH_SOURCE };

struct download_request {
	enum fetch_kind kind;
	struct build_id id;
	const char *source;	      /* the path of the source file, for FETCH_SOURCE */
	const char *name;	      /* for the notes */
	const struct notes *progress; /* may be NULL */
	const bool *cancelled;	      /* a gauge, read about once a second */
};

struct download_client;

/** Blocks until the file has come. *client is made if it is NULL. *ret_path, which the caller
 * frees, stays NULL if no server has the file. Errors: the servers cannot be used. */
PC_CHECKED struct pc_error *download_run(
	struct download_client **client, const struct download_request *request, char **ret_path);

void download_client_destroy(struct download_client *client);

/** Appends where libdebuginfod would keep that file. The library has no call that looks only into
 * its cache, and promises no layout: so this is a guess, which at worst finds nothing. */
void download_kept_path(const struct download_request *request, struct buf *out);
