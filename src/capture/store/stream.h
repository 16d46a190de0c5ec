/* Writes a recording to a pipe, a socket or a device, whose reader may stall.
 *
 * Each lane, the tracker and the conductor has a queue of its own, and one thread writes them out,
 * with FINISHED_ROUND records that let the reader go on as they come. A producer takes no lock. It
 * waits only if its own queue is full, and the kernel then counts what the lane's ring loses.
 *
 * The reader is waited for as long as it takes. Once a signal has asked the capture to end, the
 * stream fails if the reader takes nothing for two seconds. One call returns the stream's error,
 * and after that it takes no more, in silence.
 * Threads: as each function says. The bytes of one write stay together.
 */
#pragma once

#include <sys/uio.h>

#include "capture/capture.h"

/** How often a lane should give a mark. It is one part of the delay that a reader sees. */
#define STREAM_MARK_NS (100 * 1000 * 1000ULL)

/** The mark of a lane that is not open. */
#define STREAM_NO_LANE UINT64_MAX

struct stream;

/* For the conductor. */

/** Borrows all three. A pipe is non-blocking until the stream is destroyed. */
PC_CHECKED struct pc_error *stream_create(
	int fd, const char *name, const struct capture_setup *setup, struct stream **ret);

/** It comes before any other write. */
PC_CHECKED struct pc_error *stream_write_header(
	struct stream *stream, const void *header, size_t size);

/** Takes records without a time. They follow all that anyone has written before. The first call
 * starts the thread, and must come before lanes or the tracker write. */
PC_CHECKED struct pc_error *stream_write_timeline(
	struct stream *stream, const void *records, size_t size);

/** Waits until all is written, and ends the thread. Call it while the capture's setup still lives,
 * and after the last write. */
PC_CHECKED struct pc_error *stream_finish(struct stream *stream);

/** The bytes written, once the stream is finished. */
uint64_t stream_size(const struct stream *stream);
void stream_destroy(struct stream *stream);

/* For the lane of cpu. */

/** Takes whole records. The lane has given a mark before. */
PC_CHECKED struct pc_error *stream_write_lane(
	struct stream *stream, int cpu, const struct iovec *runs, size_t count);

/** The lane will write no record that is older than time_ns. */
PC_CHECKED struct pc_error *stream_mark_lane(struct stream *stream, int cpu, uint64_t time_ns);

/* For the tracker's write hook, whose calls never overlap. */

PC_CHECKED struct pc_error *stream_write_side(
	struct stream *stream, const void *records, size_t size);
