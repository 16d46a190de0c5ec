/* The buffer through which the kernel hands over an event's records.
 *
 * A zeroed ring is unmapped, and reads as empty. Threads: one reader at a time.
 */
#pragma once

#include "base/atomics.h"
#include "base/buf.h"

struct ring {
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	uint64_t size; /* of data: a power of two */
	uint64_t tail;
	struct buf seam; /* the record that crosses the end of data, made whole */
};

/** Whole records, one after another, aligned to 8 bytes. The kernel wrote their headers. */
struct batch {
	const uint8_t *bytes;
	size_t size;
};

/** Maps size bytes of data. With overwrite, the kernel drops the oldest records instead of the
 * newest; the event needs write_backward. Errors: PC_ERROR_OS, with EPERM past the lock limit. */
PC_CHECKED struct pc_error *ring_init(struct ring *ring, int fd, uint64_t size, bool overwrite);
void ring_deinit(struct ring *ring);

/** How far the kernel has written. */
static inline uint64_t ring_head(const struct ring *ring)
{
	return ring->page ? ring_load_head(ring->page) : 0;
}

/** Borrows the oldest unread records that lie together, up to head; the size is 0 if there are
 * none. At most three calls reach head. They stay valid, and unread, until ring_release(). */
PC_CHECKED struct pc_error *ring_peek(struct ring *ring, uint64_t head, struct batch *ret);

/** Moves past the first size bytes of what was peeked, which stay valid until ring_release(). */
static inline void ring_skip(struct ring *ring, size_t size)
{
	ring->tail += size;
}

/** Gives the first size bytes of what was peeked, which are whole records, back to the kernel. */
static inline void ring_release(struct ring *ring, size_t size)
{
	ring->tail += size;
	ring_publish_tail(ring->page, ring->tail);
}

/** For a ring that overwrites, while it is paused: appends the records that are still whole and
 * were not taken before, oldest first. */
PC_CHECKED struct pc_error *ring_take_backward(struct ring *ring, struct buf *out);
