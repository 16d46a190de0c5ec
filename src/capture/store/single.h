/* Turns a recording's directory into one ordinary perf.data. Threads: any. */
#pragma once

#include "capture/store/output.h"

/** folder_fd is the directory, which is named by the suffix from. The file goes to the suffix to,
 * which may be the same, or into the output's given file; the directory is then removed.
 * After an error, or a kill, the directory is still whole. */
PC_CHECKED struct pc_error *single_file_make(const struct output *output, int folder_fd,
	const char *from, const char *to, int compression);
