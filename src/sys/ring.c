/* Takes records out of one kernel buffer. */
#include "sys/ring.h"

#include <sys/mman.h>

#include "base/cursor.h"
#include "base/vec.h"

static size_t page_bytes(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

struct pc_error *ring_init(struct ring *ring, int fd, uint64_t size, bool overwrite)
{
	/* The room for the longest record is taken now, so that draining allocates nothing. */
	PC_DEINIT(buf) struct buf seam = { 0 };
	PC_TRY_ALLOC(buf_room(&seam, PC_MIN(size, UINT16_MAX)));
	/* A mapping that cannot publish a tail is what makes the kernel overwrite. */
	int protection = overwrite ? PROT_READ : PROT_READ | PROT_WRITE;
	uint8_t *base = mmap(NULL, page_bytes() + size, protection, MAP_SHARED, fd, 0);
	if (base == MAP_FAILED)
		return pc_error_os(
			errno, PC_NO_REMEDY, "cannot map a ring of %zu KiB", (size_t)size / 1024);
	*ring = (struct ring){
		.page = (void *)base, .data = base + page_bytes(), .size = size, .seam = seam
	};
	seam = (struct buf){ 0 };
	return NULL;
}

void ring_deinit(struct ring *ring)
{
	if (ring->page)
		munmap(ring->page, page_bytes() + ring->size);
	buf_deinit(&ring->seam);
	*ring = (struct ring){ 0 };
}

/* Records are aligned to their headers, so a header never wraps. */
static size_t record_size_at(const struct ring *ring, uint64_t position)
{
	const uint8_t *header = ring->data + (position & (ring->size - 1));
	return load_u16(header + offsetof(struct perf_event_header, size));
}

static bool size_is_possible(size_t size)
{
	return size && size % sizeof(struct perf_event_header) == 0;
}

static void copy_out(const struct ring *ring, uint64_t position, size_t size, struct buf *out)
{
	size_t offset = position & (ring->size - 1), first = PC_MIN(size, ring->size - offset);
	buf_add(out, ring->data + offset, first);
	buf_add(out, ring->data, size - first);
}

static struct pc_error *broken_ring(void)
{
	return pc_error_new(
		PC_ERROR_CORRUPT, PC_NO_REMEDY, "the kernel's ring holds an impossible record");
}

struct pc_error *ring_peek(struct ring *ring, uint64_t head, struct batch *ret)
{
	uint64_t unread = head - ring->tail;
	*ret = (struct batch){ 0 };
	if (!unread)
		return NULL;
	if (unread > ring->size)
		return broken_ring();

	size_t offset = ring->tail & (ring->size - 1), to_end = ring->size - offset;
	const uint8_t *start = ring->data + offset;
	if (unread <= to_end) {
		*ret = (struct batch){ start, unread };
		return NULL;
	}

	size_t whole = 0, size = 0;
	for (; whole < to_end; whole += size) {
		size = load_u16(start + whole + offsetof(struct perf_event_header, size));
		if (PC_UNLIKELY(!size_is_possible(size)))
			return broken_ring();
		if (size > to_end - whole)
			break;
	}
	if (whole) {
		*ret = (struct batch){ start, whole };
		return NULL;
	}
	if (size > unread)
		return broken_ring();
	ring->seam.size = 0;
	copy_out(ring, ring->tail, size, &ring->seam);
	*ret = (struct batch){ (const uint8_t *)ring->seam.bytes, size };
	return buf_check(&ring->seam);
}

struct pc_error *ring_take_backward(struct ring *ring, struct buf *out)
{
	/* The head moves down, so from it onwards the records run from newest to oldest. */
	uint64_t head = ring_head(ring), extent = PC_MIN(ring->tail - head, ring->size);
	PC_DEINIT(vec) struct u64_vec starts = { 0 };
	for (uint64_t at = 0; at < extent;) {
		size_t size = record_size_at(ring, head + at);
		if (!size_is_possible(size) || size > extent - at)
			break;
		PC_TRY_ALLOC(vec_push(&starts, head + at));
		at += size;
	}
	for (size_t i = starts.count; i-- > 0;)
		copy_out(ring, starts.items[i], record_size_at(ring, starts.items[i]), out);
	ring->tail = head;
	return buf_check(out);
}
