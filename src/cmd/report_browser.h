/* report on a terminal. Threads: the main one. */
#pragma once

#include "view/report/report.h"

/** Browses the profile until the user quits. filter is what it was loaded with. */
PC_CHECKED struct pc_error *report_browse(const struct profile *profile,
	const struct sample_filter *filter, const struct field_request *fields,
	const struct report_options *options);
