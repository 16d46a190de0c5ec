/* What the files of sched timehist share. */
#pragma once

#include "base/map.h"
#include "view/sched/timehist.h"

#define TIMEHIST_NAME_COLUMNS 30

/** A name whose 15 bytes are all escaped, and two ids. */
#define TIMEHIST_LABEL_BYTES 88

/** How much is known of a length. */
enum sureness {
	LENGTH_UNSEEN, /* it began before the watching did, or there was none: perf's 0.000 */
	LENGTH_KNOWN,
	LENGTH_UNKNOWN, /* events are missing */
};

struct length {
	uint64_t ns; /* 0 unless it is known */
	enum sureness sureness;
};

/** One stay on a CPU, and what led up to it. */
struct stay {
	struct length off_cpu, delay, run;
	uint64_t pre_migration_ns; /* the part of the delay before the thread was last moved */
	const struct span_stack *stack;
	int16_t first_priority;
	bool has_first_priority;
	bool is_of_target;
};

/** "name[tid/pid]", safe to show and followed by blanks. */
struct thread_label {
	struct thread_name name;
	uint32_t pid, tid;
	uint8_t size, padded_size;
	char text[TIMEHIST_LABEL_BYTES + TIMEHIST_NAME_COLUMNS + 10];
};

struct timehist_thread {
	struct sched_thread_link link;
	struct stay stay;
	uint64_t moved_ns;
	uint32_t creator_pid; /* 0 if its start was not seen */
	struct thread_label label;
};

struct timehist_cpu {
	uint64_t switched_ns;  /* of its last switch; 0 if it has had none */
	uint64_t busy_from_ns; /* when the idle task last left; 0 likewise */
	bool is_idle;
	bool is_leaving; /* it is going offline, so any switch may be its last */

	struct span_party last_thread;	    /* that left it idle */
	struct sched_thread_link last_link; /* for when that thread has ended */

	/* Of the period. */
	uint64_t idle_ns, counted_until_ns, switches;
};

/** The time that one CPU was idle after one stack. */
struct idle_chain {
	const char *text;
	uint32_t cpu;
	uint64_t idle_ns, count;
};

struct timehist {
	struct sched_report report;
	struct timehist_options shown;
	bool has_lines, has_rows, has_stacks, has_titles;
	VEC(struct timehist_cpu) cpus;
	uint64_t sight_ns; /* since when no event has been missed */
	bool was_blind;
	uint64_t first_kept_ns, last_kept_ns; /* of the period's switches */

	struct map chain_by_stack;
	struct intern chains;	      /* their texts, which are safe to show */
	struct map idle_chain_by_key; /* by the CPU and the number of the text */
	VEC(struct idle_chain) idle_chains;
};

/* timehist_lines.c. A thread is NULL where it is the idle task. */

/** "read <- load <- main", without the scheduler's own frames, as a number in chains. */
PC_CHECKED struct pc_error *timehist_chain(
	struct timehist *hist, const struct span_stack *stack, uint32_t *ret);

void timehist_put_label(struct buf *out, const struct span_party *thread);

/** Milliseconds with three decimals, with so many columns before the point, and a blank. */
void timehist_put_ms(struct buf *out, uint64_t ns, size_t columns);

/** The titles, unless they are there already or no lines are. */
void timehist_put_titles(struct timehist *hist);

/** Each writes one line, or one event of the JSON. */
PC_CHECKED struct pc_error *timehist_put_stay(struct timehist *hist, const struct step *step,
	struct span_thread *thread, const struct span_thread *next, const struct stay *stay);
PC_CHECKED struct pc_error *timehist_put_wakeup(struct timehist *hist, const struct step *step,
	struct span_thread *thread, struct span_thread *woken);
PC_CHECKED struct pc_error *timehist_put_migration(struct timehist *hist, const struct step *step,
	struct span_thread *thread, struct span_thread *moved);

/* timehist_summary.c */

/** Whether the time that CPUs were idle is known, and is part of what was asked for. */
static inline bool timehist_counts_idle(const struct timehist *hist)
{
	return sched_report_has_tracepoints(&hist->report) && !hist->report.options.chooses_threads;
}

/** Counts the CPU as idle up to this time, from its last switch or as far back as that is known. */
void timehist_add_idle(const struct timehist *hist, struct timehist_cpu *cpu, uint64_t until_ns);

/** The same for all that are idle now. */
void timehist_add_open_idle(struct timehist *hist, uint64_t until_ns);

/** Ends a period, with or without the summary. */
PC_CHECKED struct pc_error *timehist_report(
	struct timehist *hist, const struct span_period *period);
