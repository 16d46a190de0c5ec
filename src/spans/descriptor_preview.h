/* The half of spans/descriptors.h that runs ahead of the spans: it reads /proc as steps come, and
 * keeps what it saw until the spans have caught up. Threads: one at a time.
 */
#pragma once

#include "spans/descriptor_calls.h"
#include "spans/descriptor_links.h"

/** A reading of one descriptor, or the entry into a call that changes a table or copies it. */
struct sighting {
	uint64_t from_ns, to_ns;
	uint32_t pid, tid;
	bool is_reading;
	union {
		struct {
			struct descriptor_link link; /* the sighting owns its text */
			int fd;
			bool survives_exec;
		} reading;
		struct descriptor_effect effect;
	};
};

/** Start with zeroes, and set the first three. */
struct descriptor_preview {
	const struct descriptor_calls *calls;
	bool reads_always;	 /* and not only where a descriptor may have changed */
	int64_t clock_offset_ns; /* our clock less that of the steps */

	struct descriptor_links links;
	VEC(struct sighting) sightings; /* a heap, with the least to_ns first */
	size_t text_bytes;
	uint64_t latest_ns; /* the end of the latest reading */
	uint64_t missed_ns; /* the latest entry that found no room */

	struct map reading_times; /* by pid and fd; it is emptied every second */
	uint64_t emptied_ns;
};

void descriptor_preview_step(struct descriptor_preview *preview, const struct step *step);

/** Reads a descriptor, unless that was tried after time_ns. */
void descriptor_preview_read(
	struct descriptor_preview *preview, uint32_t pid, uint32_t tid, int fd, uint64_t time_ns);

/** Takes out the earliest sighting, if it ended before time_ns. The caller frees its text. */
bool descriptor_preview_next(
	struct descriptor_preview *preview, uint64_t time_ns, struct sighting *ret);

void descriptor_preview_deinit(struct descriptor_preview *preview);
