/* A folder of requests that wait to be sent, which outlives the program. It has a size limit.
 *
 * Threads: one at a time.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct spooled {
	uint64_t number; /* rises with age, from one run to the next too */
	uint64_t bytes;
	uint32_t server; /* a checksum of the URL that it is for */
};

struct spool {
	const char *path;
	int fd;
	bool is_new; /* this run made the folder */
	uint32_t server;
	uint64_t bytes, limit_bytes;
	VEC(struct spooled) items; /* the oldest first */
};

/** Makes the folder if need be, locks it, and finds what an earlier run left. Borrows path. */
PC_CHECKED struct pc_error *spool_open(
	struct spool *spool, const char *path, const char *url, uint64_t limit_bytes);

/** Adds the number of old requests that had to make room to *dropped. */
PC_CHECKED struct pc_error *spool_add(
	struct spool *spool, const struct buf *body, uint64_t *dropped);

/** How many requests are for this server. Those for others are never sent, and age out. */
size_t spool_waiting(const struct spool *spool);

/** Replaces what body holds with the oldest of them, of which there must be one. *ret is set after
 * an error too. */
PC_CHECKED struct pc_error *spool_read_oldest(
	const struct spool *spool, struct spooled *ret, struct buf *body);

/** Does nothing if it has gone already. */
void spool_remove(struct spool *spool, struct spooled item);

/** Removes a new folder if it is empty. A spool that was never opened has an fd of -1. */
void spool_deinit(struct spool *spool);
