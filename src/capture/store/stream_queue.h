/* The bytes that one thread has for a stream, on their way to the thread that writes it.
 *
 * Each put is seen whole or not at all. A queue takes no lock. It grows to twice its largest put,
 * rounded up to a power of two, and otherwise a full one makes its producer wait.
 * Threads: one producer at a time, and one consumer.
 */
#pragma once

#include <semaphore.h>
#include <sys/uio.h>

#include "base/error.h"

struct stream_queue {
	/* The producer writes these; the first two only while the queue is empty. */
	uint8_t *bytes;
	size_t capacity; /* a power of two, or 0 */
	uint64_t head;	 /* counts the bytes that were ever put */
	size_t least_capacity;

	/* The consumer writes these. */
	uint64_t tail __attribute__((aligned(PC_CACHE_LINE)));
	bool abandoned;

	bool producer_waits;
	sem_t room;
};

/** least_capacity is a power of two. It is allocated by the first put, on the producer's node. */
void stream_queue_init(struct stream_queue *queue, size_t least_capacity);
void stream_queue_deinit(struct stream_queue *queue);

/** Copies the runs in, once there is room, or drops them if the queue has been abandoned. It sends
 * a wakeup to wakeup_fd only when the queue is filling, so the consumer must also look by itself.
 */
PC_CHECKED struct pc_error *stream_queue_put(
	struct stream_queue *queue, const struct iovec *runs, size_t count, int wakeup_fd);

/* The consumer's side. */

/** Where the latest put ends. */
uint64_t stream_queue_head(const struct stream_queue *queue);

/** Points at the bytes from the tail to head, which lies beyond it. The second run may be empty. */
void stream_queue_peek(const struct stream_queue *queue, uint64_t head, struct iovec ret[2]);

/** Gives back the room before head. */
void stream_queue_release(struct stream_queue *queue, uint64_t head);

/** Nothing more will be taken, so no put waits from now on. */
void stream_queue_abandon(struct stream_queue *queue);
