/* The bytes of a recording that come through a pipe, a FIFO or a socket.
 *
 * Ctrl-C reaches a recorder and its reader together. Until the bytes end, the first one is left to
 * the recorder, so that what it has written is still read.
 * Threads: only the one that created it, whose signal mask it changes.
 */
#pragma once

#include <signal.h>

#include "base/buf.h"
#include "base/notes.h"

struct incoming {
	struct buf bytes; /* read, and not yet dropped by the caller */
	bool ended;

	/* The rest is private. */
	int fd, interrupt_fd;
	const char *name;
	const struct notes *notes;
	sigset_t mask_before;
};

/** Takes fd, even if it fails, and borrows name and notes. It reads enough to refuse what is no
 * recording. */
PC_CHECKED struct pc_error *incoming_create(
	int fd, const char *name, const struct notes *notes, struct incoming **ret);
void incoming_destroy(struct incoming *incoming);
PC_DEFINE_SCOPED(incoming)

/** Waits until bytes has grown, or ended is set. */
PC_CHECKED struct pc_error *incoming_wait(struct incoming *incoming);

/** Takes what has come, without waiting, unless bytes has limit already. */
PC_CHECKED struct pc_error *incoming_read_ahead(struct incoming *incoming, size_t limit);

/** Reads up to the first FINISHED_ROUND, and gives the bytes up to its end. Gives 0 if the
 * recording is not in pipe mode, or has no round in its first limit bytes. */
PC_CHECKED struct pc_error *incoming_find_round(
	struct incoming *incoming, size_t limit, size_t *ret_size);

/** Copies bytes, and all that is still to come, to a new temporary file. */
PC_CHECKED struct pc_error *incoming_spool(struct incoming *incoming, int *ret_fd);
