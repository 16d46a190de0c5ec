/* The text of script: every sample in time order, in perf's layout.
 *
 * The text is the same for any number of jobs. Threads: the pool's.
 */
#pragma once

#include "base/parallel.h"
#include "profile/filter.h"
#include "profile/input.h"
#include "view/script/fields.h"

enum script_inlines {
	SCRIPT_INLINES_DEFAULT, /* as in perf: only in stacks that were unwound with DWARF */
	SCRIPT_INLINES_OFF,
	SCRIPT_INLINES_ON,
};

/** The records that are printed beside the samples. */
struct script_shown {
	bool tasks, mmaps, switches, lost, namespaces, cgroups, bpf;
};

struct script_options {
	struct field_choice fields;
	struct script_shown shown;
	const struct sample_filter *filter;
	enum script_inlines inlines;
	unsigned max_stack; /* 0: no limit */
	struct thread_pool *pool;
	bool hide_chains, nanoseconds, full_source_path;
	bool relative_time, delta_time; /* from the first line printed; from the one before */
	const struct notes *notes;
};

/** Writes to fd, and follows a recording that is arriving. After an error, the text up to the
 * record that caused it has been written. */
PC_CHECKED struct pc_error *script_print(
	struct input *input, const struct script_options *options, int fd);

/** The text of -D: every record in file order, as bytes and decoded. */
PC_CHECKED struct pc_error *script_dump(const struct input *input, int fd);
