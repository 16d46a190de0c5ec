/* What a report says before its tables: how far to trust it, and its answer in short. */
#pragma once

#include "profile/account.h"
#include "view/report/report.h"

/** Appends a line for each thing worth saying, each after prefix and safe for a terminal. */
void head_put_account(const struct profile *profile, const struct account *account,
	const char *prefix, struct buf *out);

/** Appends, as comment lines, the functions with the most samples of their own and their usual
 * callers; or, if time off the CPU was recorded, those with the most wall time. */
PC_CHECKED struct pc_error *head_put_summary(const struct profile *profile,
	const struct account *account, const struct report_options *options, struct buf *out);
