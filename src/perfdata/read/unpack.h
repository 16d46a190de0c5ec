/* Turns the compressed records of one file or stream back into the records that they hold.
 *
 * Threads: one at a time for each unpacker.
 */
#pragma once

#include "base/buf.h"
#include "perfdata/format.h"

/** Takes whole records, which it may change. */
typedef struct pc_error *unpacked_fn(void *context, void *records, size_t size);

/** Start with the first three fields. */
struct unpacker {
	const char *name; /* of the input, for errors */
	unpacked_fn *take;
	void *context;

	const char *damage; /* why it cannot go on, as words that follow name; or NULL */
	struct ZSTD_DCtx_s *zstd;
	struct buf partial; /* expanded bytes that are not yet a whole record */
	uint64_t packed_bytes, expanded_bytes;
};

/** Plain records may lie between two halves of one that is compressed, so only whole ones go to
 * take. Errors: PC_ERROR_LIMIT if the data expands more than any real recording does. */
PC_CHECKED struct pc_error *unpacker_add(
	struct unpacker *unpacker, const struct perf_record *compressed);

/** No more will come: sets damage if a record is unfinished. */
void unpacker_finish(struct unpacker *unpacker);
void unpacker_deinit(struct unpacker *unpacker);
