/* Finds the code behind an IFUNC, whose symbol is only a resolver that the loader runs once.
 * Threads: as the file. */
#pragma once

#include "symbols/probe/functions.h"

/** Appends a match, under the same name, for each function that calls of the IFUNC may go to.
 * Errors: PC_ERROR_USAGE if those cannot be told. */
PC_CHECKED struct pc_error *probe_file_follow_indirect(const struct probe_file *file,
	const struct function_match *resolver, struct function_matches *out);
