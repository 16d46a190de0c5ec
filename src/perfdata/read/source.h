/* The files that hold a recording's records, and the temporary ones that stand in for streams.
 *
 * Threads: any number may read a source.
 */
#pragma once

#include "base/buf.h"
#include "perfdata/format.h"

struct source {
	int fd;
	const char *name;    /* for messages */
	uint64_t begin, end; /* of its records */
	uint32_t cpu;	     /* of a data.cpuN, else SAMPLE_NO_ID */
	bool packed;	     /* from end to packed_end the records are compressed */
	bool expanded;	     /* a temporary file, made from another source's compressed records */
	uint64_t packed_end;
};

/** Opens a recording's path, or "-". Gives a folder, a regular file or a stream. */
PC_CHECKED struct pc_error *source_open(
	const char *path, bool force, int *ret_fd, bool *ret_is_stream);

/** Succeeds if a file that starts with these bytes is a recording; else says what it is. */
PC_CHECKED struct pc_error *source_identify(const void *start, size_t size, const char *name);

/** Appends to a temporary file. */
PC_CHECKED struct pc_error *source_write_temporary(int fd, const void *bytes, size_t size);

/** Appends exactly size bytes at offset to out. A file that has shrunk is an error. */
PC_CHECKED struct pc_error *source_read(
	const struct source *source, uint64_t offset, size_t size, struct buf *out);

/** The bytes that follow a record without being counted in its size. */
static inline uint64_t record_payload_size(const struct perf_record *record)
{
	if (record->type == RECORD_AUXTRACE && record->size >= RECORD_HEADER_SIZE + 8)
		return load_u64(record->bytes + RECORD_HEADER_SIZE);
	if (record->type == RECORD_HEADER_TRACING_DATA && record->size >= RECORD_HEADER_SIZE + 4)
		return load_u32(record->bytes + RECORD_HEADER_SIZE);
	return 0;
}

static inline bool record_is_compressed(uint32_t type)
{
	return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}
