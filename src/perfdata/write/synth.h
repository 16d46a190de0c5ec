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

/** Encodes a mmap, comm, fork, exit, ksymbol or cgroup record; other kinds append nothing. */
void synth_sideband(
	struct buf *out, const struct synth_source *source, const struct sideband *record);
