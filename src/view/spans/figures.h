/* Lengths, times, threads and a row's figures, as text and as JSON. Threads: any. */
#pragma once

#include "base/jsonw.h"
#include "spans/table.h"

/** "812 ns", "45.6 us", "1.23 ms", "125 s": three digits or more, padded on the left to width. */
void span_put_length(struct buf *out, uint64_t ns, size_t width);

/** "12345.678901": seconds on the events' clock, as script shows them and --time takes them. */
void span_put_time(struct buf *out, uint64_t ns, size_t width);

/** "postgres 4711", or "worker 4711/4712" for a thread that is not its process's first. */
void span_put_thread(struct buf *out, const struct span_party *party);

/** The keys comm, pid and tid. A pid that is not known is null. */
void span_json_thread(struct jsonw *json, const struct span_party *party);

/** The keys count, total_ns, mean_ns, min_ns, p50_ns, p90_ns, p99_ns and max_ns. */
void span_json_figures(
	struct jsonw *json, const struct span_table *table, const struct span_row *row);

/** A line with a bar for each power of two from the row's shortest span to its longest. */
void span_put_histogram(
	struct buf *out, const struct span_table *table, const struct span_row *row, size_t indent);

/** The key histogram: from_ns, to_ns (not part of it) and count for each bucket that is in use. */
void span_json_histogram(
	struct jsonw *json, const struct span_table *table, const struct span_row *row);
