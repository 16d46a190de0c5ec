/* Small steps on runs of records, which the writers share. Threads: any. */
#pragma once

#include "base/buf.h"
#include "perfdata/format.h"

/** The 8 bytes that start a record of size bytes in all. */
static inline void record_put_header(struct buf *out, uint32_t type, uint16_t misc, size_t size)
{
	const struct perf_event_header header = { type, misc, (uint16_t)size };
	buf_add(out, &header, sizeof(header));
}

/** How many of these bytes are whole records. It stops at a header that is impossible. */
static inline size_t records_whole_size(const void *records, size_t size)
{
	size_t whole = 0;
	while (size - whole >= RECORD_HEADER_SIZE) {
		size_t next = perf_record_at((const uint8_t *)records + whole).size;
		if (next < RECORD_HEADER_SIZE || next > size - whole)
			break;
		whole += next;
	}
	return whole;
}
