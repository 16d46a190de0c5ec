/* Writes to a pipe, a socket or a device, whose reader may stall.
 *
 * A write waits for the reader as long as it takes. Once a signal has asked the capture to end, it
 * fails if the reader takes nothing for two seconds.
 * Threads: any, and the bytes of one write stay together.
 */
#pragma once

#include <sys/uio.h>

#include "capture/capture.h"

struct stream;

/** Borrows all three; capture must be running whenever a write is made. A pipe is non-blocking
 * until the stream is destroyed. */
PC_CHECKED struct pc_error *stream_create(
	int fd, const char *name, const struct capture *capture, struct stream **ret);
void stream_destroy(struct stream *stream);

/** Appends at most IOV_MAX runs. After one error, the stream takes no more, in silence. */
PC_CHECKED struct pc_error *stream_write(
	struct stream *stream, const struct iovec *runs, size_t count);

/** The bytes written so far. Only while nothing is being written. */
uint64_t stream_size(const struct stream *stream);
