/* Packs records into PERF_RECORD_COMPRESSED records, as one zstd stream.
 *
 * Threads: one at a time for each compressor.
 */
#pragma once

#include "base/buf.h"

#define COMPRESS_LEVEL_LIMIT 22

/** No compressed record expands to this much. Readers size their buffers by it. */
#define COMPRESS_EXPANSION_LIMIT (512 * 1024)

struct compressor;

/** With interleaved, each flush ends a zstd frame, so that the output of several compressors can
 * take turns in one stream. */
PC_CHECKED struct pc_error *compressor_create(int level, bool interleaved, struct compressor **ret);
void compressor_destroy(struct compressor *compressor);
PC_DEFINE_SCOPED(compressor)

/** The room in out that adding and flushing so many bytes can need. */
size_t compressor_output_bound(size_t size);

/** Takes whole records. Some compressed records may be appended to out. */
PC_CHECKED struct pc_error *compressor_add(
	struct compressor *compressor, const void *records, size_t size, struct buf *out);

/** Appends what is still held, so that a reader of out gets every record that was added. */
PC_CHECKED struct pc_error *compressor_flush(struct compressor *compressor, struct buf *out);

/** After a flush: starts a new stream, for a new file. */
void compressor_restart(struct compressor *compressor);
