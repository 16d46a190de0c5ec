/* A ring of bytes between two threads.
 *
 * A producer that finds no room sets producer_waits, looks once more, and then sleeps on the
 * semaphore. The consumer makes room first and clears the flag afterwards. Both change the flag
 * with a swap, so either the producer sees the room or the consumer sees the flag.
 */
#include "capture/store/stream_queue.h"

#include <string.h>

#include "base/atomics.h"
#include "capture/engine/wakeup.h"

/** The consumer is woken when a queue becomes fuller than one part in so many. */
#define WAKE_PARTS 4

void stream_queue_init(struct stream_queue *queue, size_t least_capacity)
{
	*queue = (struct stream_queue){ .least_capacity = least_capacity };
	sem_init(&queue->room, 0, 0);
}

void stream_queue_deinit(struct stream_queue *queue)
{
	sem_destroy(&queue->room);
	free(queue->bytes);
}

static size_t bytes_held(const struct stream_queue *queue)
{
	return (size_t)(queue->head - shared_observe(&queue->tail));
}

/** Waits until the queue holds at most so many bytes. False if it was abandoned. */
static bool await_room(struct stream_queue *queue, size_t most, int wakeup_fd)
{
	for (bool announced = false; !shared_observe(&queue->abandoned); announced = !announced) {
		if (bytes_held(queue) <= most)
			return true;
		if (!announced) {
			(void)shared_swap(&queue->producer_waits, true);
			continue;
		}
		wakeup_send(wakeup_fd);
		sem_wait(&queue->room);
	}
	return false;
}

static struct pc_error *grow_empty_queue(struct stream_queue *queue, size_t least)
{
	size_t capacity = PC_MAX(pc_ceil_pow2(least), queue->least_capacity);
	uint8_t *bytes = malloc(capacity);
	PC_TRY_ALLOC(bytes);
	free(queue->bytes);
	queue->bytes = bytes;
	queue->capacity = capacity;
	return NULL;
}

/** The room for size bytes from a position on, which may wrap around. */
static void locate(
	const struct stream_queue *queue, uint64_t position, size_t size, struct iovec ret[2])
{
	size_t at = (size_t)position & (queue->capacity - 1);
	size_t first = PC_MIN(size, queue->capacity - at);
	ret[0] = (struct iovec){ queue->bytes + at, first };
	ret[1] = (struct iovec){ queue->bytes, size - first };
}

struct pc_error *stream_queue_put(
	struct stream_queue *queue, const struct iovec *runs, size_t count, int wakeup_fd)
{
	size_t size = 0;
	for (size_t at = 0; at < count; at++)
		size += runs[at].iov_len;
	bool too_small = size > queue->capacity / 2;
	if (!size || !await_room(queue, too_small ? 0 : queue->capacity - size, wakeup_fd))
		return NULL;
	if (too_small)
		PC_TRY(grow_empty_queue(queue, 2 * size));

	uint64_t head = queue->head;
	for (const struct iovec *run = runs; run < runs + count; head += run++->iov_len) {
		struct iovec room[2];
		locate(queue, head, run->iov_len, room);
		memcpy(room[0].iov_base, run->iov_base, room[0].iov_len);
		memcpy(room[1].iov_base, (char *)run->iov_base + room[0].iov_len, room[1].iov_len);
	}
	shared_publish(&queue->head, head);
	if (bytes_held(queue) > queue->capacity / WAKE_PARTS)
		wakeup_send(wakeup_fd);
	return NULL;
}

uint64_t stream_queue_head(const struct stream_queue *queue)
{
	return shared_observe(&queue->head);
}

void stream_queue_peek(const struct stream_queue *queue, uint64_t head, struct iovec ret[2])
{
	locate(queue, queue->tail, (size_t)(head - queue->tail), ret);
}

static void wake_producer(struct stream_queue *queue)
{
	if (shared_swap(&queue->producer_waits, false))
		sem_post(&queue->room);
}

void stream_queue_release(struct stream_queue *queue, uint64_t head)
{
	shared_publish(&queue->tail, head);
	wake_producer(queue);
}

void stream_queue_abandon(struct stream_queue *queue)
{
	shared_publish(&queue->abandoned, true);
	wake_producer(queue);
}
