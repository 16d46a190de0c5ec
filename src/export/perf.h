/* A recording as one ordinary perf.data, with only the samples that pass a filter. Threads: any. */
#pragma once

#include "base/notes.h"
#include "export/outfile.h"
#include "profile/filter.h"
#include "profile/input.h"

/** event is a name, or NULL for all. Other records are all kept, so that names stay right. */
PC_CHECKED struct pc_error *export_perf(const struct input *input,
	const struct sample_filter *filter, const char *event, const struct notes *notes,
	struct outfile *output);
