/* Encodes a recording's header, for a file and for a pipe.
 *
 * The features that list events, groups and build ids are made from the header's own tables; the
 * others are copied. Each call appends to out, whose lack of memory sticks. Threads: any.
 */
#pragma once

#include "base/buf.h"
#include "perfdata/header.h"

/** What comes before data_size bytes of data. Its length does not depend on data_size; out must be
 * empty. A data_size of 0 marks a file that is still being written, which has no features. */
void header_encode_front(const struct perf_header *header, uint64_t data_size, struct buf *out);

/** What follows the data, which ends at the file's byte data_end. */
void header_encode_back(const struct perf_header *header, uint64_t data_end, struct buf *out);

/** The start of a stream. A feature that is too large for one record is left out.
 * Errors: PC_ERROR_LIMIT if an event has more ids than a record holds. */
PC_CHECKED struct pc_error *header_encode_pipe(const struct perf_header *header, struct buf *out);

/** Records that carry a timeline's text, and that perf passes over: at least one. */
void timeline_records_encode(const char *text, size_t size, struct buf *out);

/** A string as features hold it. */
void feature_put_string(struct buf *out, const char *text);

/** Makes FEATURE_COMPRESSED say that the data is as perfdata/write/compress.h writes it. */
void feature_put_compression(struct buf *out, int level);
