/* Encodes the records that the kernel would have written, had we been there in time.
 *
 * Each call appends one whole record to out, whose lack of memory sticks. Threads: any.
 */
#pragma once

#include <linux/perf_event.h>

#include "base/buf.h"

struct sideband;

/** What the records claim to come from, which decides the fields that end each of them. */
struct synth_source {
	uint64_t sample_type; /* of the event's attr, which has sample_id_all set */
	uint64_t id;	      /* one of the event's ids */
	uint32_t cpu;
};

/** Encodes a mmap, comm, fork, exit or ksymbol record; other kinds append nothing. */
void synth_sideband(
	struct buf *out, const struct synth_source *source, const struct sideband *record);

/** A PERF_RECORD_LOST: count records did not fit in the ring. */
void synth_lost(struct buf *out, const struct synth_source *source, uint64_t time, uint64_t count);

/** A PERF_RECORD_LOST_SAMPLES: the event's own total. */
void synth_lost_samples(
	struct buf *out, const struct synth_source *source, uint64_t time, uint64_t count);

/** The fields that a made-up sample can have. */
#define SYNTH_SAMPLE_FIELDS                                                                     \
	(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |         \
		PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | \
		PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |        \
		PERF_SAMPLE_WEIGHT)

struct synth_sample {
	uint16_t misc;
	uint32_t pid, tid;
	uint64_t ip, time, period, weight;
	const uint64_t *chain; /* with its context markers */
	size_t depth;	       /* at most 8,000 */
};

/** A sample of a source with no fields beyond SYNTH_SAMPLE_FIELDS. Registers and stack are empty.
 */
void synth_sample(
	struct buf *out, const struct synth_source *source, const struct synth_sample *sample);
