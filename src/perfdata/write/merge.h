/* Writes any recording as one ordinary perf.data, in time order.
 *
 * The result has a table of build ids and keeps the timeline. Records that tools wrote, and AUX
 * data, are left out. Threads: any; the recording is only read.
 */
#pragma once

#include "perfdata/recording.h"

/** Sets *ret_keep, which starts as true, for one PERF_RECORD_SAMPLE. */
typedef struct pc_error *merge_keep_fn(
	void *context, const struct placed_record *sample, bool *ret_keep);

/** May change the fields of a kept sample in copy, which holds its bytes. */
typedef struct pc_error *merge_edit_fn(
	void *context, const struct placed_record *sample, uint8_t *copy);

struct merge_options {
	int fd;		     /* an empty file; anything else gets the format of a pipe */
	const char *name;    /* what errors call it */
	int compression;     /* a zstd level, or 0 */
	merge_keep_fn *keep; /* NULL keeps every sample */
	merge_edit_fn *edit; /* NULL leaves them as they are */
	void *context;
};

/** After an error, fd holds a file that is marked as unfinished. */
PC_CHECKED struct pc_error *merge_recording(
	const struct recording *recording, const struct merge_options *options);
