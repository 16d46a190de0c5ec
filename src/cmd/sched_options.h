/* What the sched commands share: their events, perf's meanings of some letters, and the run.
 *
 * Threads: the main one.
 */
#pragma once

#include "cmd/span_options.h"
#include "view/sched/report.h"

#define SCHED_SWITCH_EVENT "sched:sched_switch"
#define SCHED_WAKE_EVENTS "sched:sched_waking,sched:sched_wakeup_new"
#define SCHED_MIGRATE_EVENT "sched:sched_migrate_task"

/** It comes first in a command's arguments. */
struct sched_args {
	struct span_args span;
	int grouping; /* an enum sched_grouping, or -1 if none was chosen */
};

#define SCHED_ARGS_DEFAULTS    \
	{                      \
		.grouping = -1 \
	}

#define SCHED_USAGE                       \
	"[OPTIONS] [-i FILE]\n"           \
	"[OPTIONS] [--] COMMAND [ARGS]\n" \
	"[OPTIONS] {-p PID | -t TID | -a | -C CPUS | -G CGROUP} [-- COMMAND]"

/** struct sched_args: --by. */
extern const struct option_spec sched_grouping_options[];

/** For option_syntax.absent: what perf takes for every sched command. */
#define SCHED_ABSENT_OPTIONS "dump-raw-trace v,verbose"

/* Some of perf's options take no value, where ours with the same letter takes one. Such a row has
 * SCHED_VALUE_MAY_LACK, and the whole arguments as its field. */

#define SCHED_VALUE_MAY_LACK .implied = "", .takes_next = true

static inline bool sched_option_lacks_value(const struct option_use *use)
{
	return use->text == use->spec->implied;
}

/** Parses the value as the row with the same name in one of span_options.h's tables does. */
PC_CHECKED struct pc_error *sched_option_pass_on(
	const struct option_use *use, const struct option_spec *table, struct sched_args *args);

/** Whether this user may trace the scheduler. If not, it says what a target of tasks gets instead;
 * one of whole CPUs is an error. */
PC_CHECKED struct pc_error *sched_check_rights(
	struct invocation *call, bool needs_whole_cpus, bool *ret_may_trace);

/** Settles what is read, which is perf.data where no target is named. grouping is the default. The
 * result borrows from args. */
PC_CHECKED struct pc_error *sched_args_settle(struct invocation *call, struct sched_args *args,
	const char *command, enum sched_grouping grouping, struct sched_options *ret);

/** Runs a consumer, which may be NULL for lack of memory, and frees it. Live, it takes these
 * events.
 */
PC_CHECKED struct pc_error *sched_args_run(struct invocation *call, struct sched_args *args,
	const char *events, struct span_consumer *consumer);
