/* Small steps on runs of records, which the writers share. Threads: any. */
#pragma once

#include "base/buf.h"
#include "perfdata/record_iter.h"

/** The 8 bytes that start a record of size bytes in all. */
static inline void record_put_header(struct buf *out, uint32_t type, uint16_t misc, size_t size)
{
	const struct perf_event_header header = { type, misc, (uint16_t)size };
	buf_add(out, &header, sizeof(header));
}
