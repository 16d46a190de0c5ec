/* Files from the debuginfod servers that DEBUGINFOD_URLS names.
 * Threads: the caller holds the binary's lock; a store runs one download at a time. */
#pragma once

#include "symbols/binary.h"

enum fetch_kind { FETCH_EXECUTABLE, FETCH_DEBUG, FETCH_SOURCE };

struct fetcher;

/** The path of a downloaded file, which the caller verifies and frees, or NULL. source is the path
 * of the source file, for FETCH_SOURCE. Progress and failures go to the store's notes; after a
 * failure of the servers themselves, they are not asked again. */
char *fetch_file(
	struct binary *binary, enum fetch_kind kind, const struct build_id *id, const char *source);

void fetcher_destroy(struct fetcher *fetcher);
