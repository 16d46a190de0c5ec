/* Adds up the scheduler's spans by thread, name, process, CPU or cgroup: the time on a CPU, the
 * time asleep and the time waiting for a CPU, each apart, and who caused the waits.
 *
 * One kind of span is also counted in a table, for its percentiles. Memory has a cap, past which
 * spans go to one account of their own. Names are untrusted bytes. Threads: one at a time.
 */
#pragma once

#include "base/arena.h"
#include "spans/consumer.h"

struct cgroup_paths;

/** A thread counts under the last name that it had. */
enum sched_grouping {
	SCHED_BY_THREAD,
	SCHED_BY_COMM,
	SCHED_BY_PROCESS,
	SCHED_BY_CPU,
	SCHED_BY_CGROUP,
};

/** Runs and sleeps that began before the watching, or outlasted it, add the part that was seen. */
struct sched_times {
	uint64_t run_ns, runs;
	uint64_t sleep_ns, sleeps, uninterruptible_ns;
	uint64_t wait_ns, waits, preempted_ns, preemptions;
	uint64_t migrations; /* runs on another CPU than the one before */
};

void sched_times_add(struct sched_times *sum, const struct sched_times *more);

struct sched_account {
	struct sched_times times;
	struct span_party thread; /* its only one, or one of several; it has no stack */
	uint64_t key;		  /* the CPU, or the cgroup's id */
	uint32_t threads;	  /* 0 for a CPU or a cgroup */
	uint32_t parent_pid;	  /* the caller's to set; 0 at first */
	uint32_t last_cause[2];	  /* private */
};

/** A thread or a name that woke an account's threads, or took their CPUs. */
struct sched_cause {
	struct span_party thread; /* all zero for interrupts; only a name, unless by thread */
	uint64_t count;
	uint32_t account;
	bool preempted;
};

static inline const char *sched_cause_name(const struct sched_cause *cause)
{
	return cause->thread.id || cause->thread.name.text[0] ? cause->thread.name.text :
								"[interrupt]";
}

struct sched_causes {
	const struct sched_cause *items; /* the most frequent first */
	size_t count;
};

#define SCHED_RANKS 5

struct sched_row {
	const char *name;
	const struct sched_account *account;
	bool is_overflow;
	const struct span_row *spans; /* of the kind that is counted; NULL if there were none */
	uint64_t count, total_ns, max_ns, p50_ns, p99_ns; /* of those */
	struct sched_causes wakers, preempters;
	uint64_t rank[SCHED_RANKS]; /* the caller's, for sched_rows_sort() */
};

/** Sets spans, which may be NULL, and the figures that follow from it. */
void sched_row_set_spans(
	struct sched_row *row, const struct span_table *table, const struct span_row *spans);

/** Valid until the accounts change. */
struct sched_rows {
	VEC_FIELDS(struct sched_row);
	const struct span_table *table;
	bool lacks_causes; /* some found no room */
	VEC(struct sched_cause) causes;
	struct arena arena;
};

/** What the accounts keep of a thread. It comes first in the consumer's own bytes. */
struct sched_thread_link {
	uint32_t account, generation, period;
	uint32_t after_last_cpu; /* the CPU of its last run plus 1, or 0 */
};

struct sched_accounts_options {
	enum sched_grouping grouping;
	enum span_kind counted;
	uint64_t max_bytes;	      /* 0: the default */
	struct cgroup_paths *cgroups; /* for SCHED_BY_CGROUP */
};

struct sched_accounts;

PC_CHECKED struct pc_error *sched_accounts_create(
	const struct sched_accounts_options *options, struct sched_accounts **ret);
void sched_accounts_destroy(struct sched_accounts *accounts);

/** Takes a span of any outcome, and gives its account, which is valid until the next call. That is
 * NULL if the span has no length to add. */
PC_CHECKED struct pc_error *sched_accounts_take(struct sched_accounts *accounts,
	const struct span *span, struct span_thread *thread, struct sched_account **ret);

/** Gives a thread's account the name that the thread ended with. */
void sched_accounts_end_thread(struct sched_accounts *accounts, const struct span_thread *thread);

/** Fills in zeroed rows, in no fixed order. */
PC_CHECKED struct pc_error *sched_accounts_list(
	struct sched_accounts *accounts, struct sched_rows *rows);

/** Starts a new period. */
void sched_accounts_clear(struct sched_accounts *accounts);

/** Puts the greatest rank first, and the overflow row last. Ties go by name and id. */
void sched_rows_sort(struct sched_rows *rows);
void sched_rows_deinit(struct sched_rows *rows);
