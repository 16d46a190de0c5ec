/* Files from debuginfod: who waits for a download and for how long, and what follows a failure.
 *
 * A fetcher runs one download at a time, in the background. It may serve one store after another.
 * Threads: any, all at once, except for destroying.
 */
#pragma once

#include "symbols/files/download.h"

struct fetcher;

/** Each store waits for its downloads for wait_ns in all; 0 is no limit. A download that takes
 * longer goes on, for the stores that follow. Borrows notes, which get progress and failures. */
PC_CHECKED struct pc_error *fetcher_create(
	const struct notes *notes, uint64_t wait_ns, struct fetcher **ret);

/** Cancels a download, which takes up to a second or two. */
void fetcher_destroy(struct fetcher *fetcher);

/** The path of a downloaded file, which the caller verifies and frees, or NULL. source is the path
 * of the source file, for FETCH_SOURCE. Where the servers cannot be asked, or the store is offline,
 * it still gives a file that was downloaded earlier. The caller holds the binary's lock. */
char *fetch_file(
	struct binary *binary, enum fetch_kind kind, const struct build_id *id, const char *source);
