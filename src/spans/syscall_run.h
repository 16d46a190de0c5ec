/* The short way for the commonest case: one thread makes call after call on one CPU.
 *
 * Such records differ from the pair before them only in their times, numbers, arguments and
 * results. So they go straight into one span, which gives what step_reader_read() and
 * cpu_pairing_take() would. Threads: as those.
 */
#pragma once

#include "perfdata/record_iter.h"
#include "spans/cpu_pairing.h"
#include "spans/step_reader.h"

/** Two adjacent records that have just been read and paired, and the step of the second. */
struct syscall_pair {
	const struct perf_record *entry, *ending;
	const struct step *step;
};

/** Passes the records that follow the pair in its likeness, while they end before until_ns and the
 * joiner need not have them. Gives the time of the last that it passed, or else of the pair. */
uint64_t syscall_run_count(const struct step_reader *reader, struct cpu_pairing *pairing,
	const struct syscall_pair *pair, uint64_t until_ns, struct record_iter *rest);
