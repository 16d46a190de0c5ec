/* What a latency view gives the pairing, and what it gets back: the same live and on a recording.
 *
 *   records > steps > pairing on each lane > loose steps, in time order > joiner > spans > consumer
 *
 * Embed a struct span_consumer in your own object. Every hook but report may be NULL, and an error
 * ends the run. Threads: judge runs on any, several at once. All other hooks run one at a time, and
 * never on a lane, so they may allocate, read files and print.
 */
#pragma once

#include "base/notes.h"
#include "base/vec.h"
#include "spans/table.h"

struct cgroup_paths;
struct input;
struct span_consumer;
struct span_joiner;

/** What the events can show. */
enum span_sight {
	SIGHT_SYSCALLS = 1 << 0,
	SIGHT_CALLS = 1 << 1,
	SIGHT_SCHEDULER = 1 << 2, /* sched_switch */
	SIGHT_WAKERS = 1 << 3,
	SIGHT_SWITCH_RECORDS = 1 << 4,
	SIGHT_STACKS = 1 << 5, /* some of those events have call chains */
	SIGHT_CGROUPS = 1 << 6,
	SIGHT_MIGRATIONS = 1 << 7, /* sched_migrate_task */
};

/** Where the spans come from. It lives until the end hook has returned. */
struct span_source {
	const struct input *input; /* the first, if there are several */
	bool is_live;
	unsigned sight;		     /* of enum span_sight */
	const char *arch;	     /* as uname gives it */
	struct string_vec functions; /* "PATH:FUNCTION" for our probes, and perf's name for its */
	const struct notes *notes;
	struct cgroup_paths *cgroups; /* with SIGHT_CGROUPS; not for judge */

	/** What judge counts goes here, and the other hooks may add to it. It is emptied after each
	 * report. */
	struct span_table *table;
	struct span_joiner *joiner; /* for span_joiner_find() */
};

/** A thread, from its first step to its last. It is valid during a hook. */
struct span_thread {
	uint32_t id, pid, tid; /* as in struct span_party */
	struct thread_name name;
	uint64_t cgroup;
	bool is_target; /* the filters on processes, threads, names and cgroups keep it */
	void *own;	/* the consumer's thread_bytes, zeroed at first; NULL if that is 0 */
};

/** The thread as a party without a stack; zeroed for NULL. */
static inline struct span_party span_party_of(const struct span_thread *thread)
{
	return thread ?
		(struct span_party){ NULL, thread->id, thread->pid, thread->tid, thread->name } :
		(struct span_party){ 0 };
}

/** The thread with this id of struct step, or NULL. Only in hooks other than judge. */
struct span_thread *span_joiner_find(const struct span_joiner *joiner, uint32_t id);

typedef struct pc_error *span_visit_fn(
	void *context, const struct span *span, struct span_thread *thread);

/** Gives each system call that a target is in, as SPAN_UNFINISHED up to time_ns, in no order. Only
 * in the caught_up hook, with its time. */
PC_CHECKED struct pc_error *span_joiner_visit_syscalls(
	const struct span_joiner *joiner, uint64_t time_ns, span_visit_fn *visit, void *context);

/** What a report cannot vouch for. */
struct span_doubts {
	uint64_t lost_events;
	uint64_t blind_ns; /* in which events may have been missed, on any CPU */
	/** The targets' spans, of the kinds asked for, that were not whole. */
	uint64_t spans[SPAN_KINDS][SPAN_OUTCOMES];
	uint64_t refused_stacks; /* that found no room */
};

/** An interval, or the whole run if there are none. A span belongs to the one in which it ends. */
struct span_period {
	uint64_t start_ns; /* of the run */
	uint64_t from_ns, to_ns;
	uint64_t number; /* of an interval, from 1; 0 for a whole run */
	bool is_last;
	struct span_doubts doubts;
};

/** The period that is under way, whose end is not known yet. Only in hooks other than judge. */
const struct span_period *span_joiner_period(const struct span_joiner *joiner);

enum span_verdict_bits {
	SPAN_COUNT = 1 << 0,   /* in the source's table, under the key, if it is whole */
	SPAN_FAILED = 1 << 1,  /* and as an error */
	SPAN_TAKE = 1 << 2,    /* give it to take_span */
	SPAN_IGNORED = 1 << 3, /* it was not asked for, so leave it out of the doubts too */
};

struct span_consumer_ops {
	/** Refuses a source that lacks what the view needs. */
	struct pc_error *(*begin)(struct span_consumer *consumer, const struct span_source *source);

	/** Gives bits of enum span_verdict_bits for a span of any outcome, and for SPAN_COUNT fills
	 * the zeroed key. It may be asked twice, and may neither write, lock nor allocate. A lane
	 * counts or drops what began and ended there with no switch between, and so only what is
	 * taken costs the joiner anything. NULL takes all. */
	unsigned (*judge)(const struct span_consumer *consumer, const struct span *span,
		struct span_key *key);

	/** In the order of their ends. Only the wait that ends as a thread first runs can come
	 * later: at the thread's own first step, which tells whose it is. */
	struct pc_error *(*take_span)(struct span_consumer *consumer, const struct span *span,
		struct span_thread *thread);

	/** Each step of the scheduler, of any thread, in time order, after the spans that it ends;
	 * and STEP_BLIND, STEP_OFFLINE, STEP_LEAVE and STEP_ARRIVE. thread is NULL for the idle
	 * task, and so is other, also where the step has none. */
	struct pc_error *(*take_step)(struct span_consumer *consumer, const struct step *step,
		struct span_thread *thread, struct span_thread *other);

	/** Live only: each step that leaves a lane, at once and in no order, for a look at the
	 * process while it is still much as it was. */
	struct pc_error *(*preview)(struct span_consumer *consumer, const struct step *step);

	/** Every step before time_ns has been taken: the moment to write out. Live, this comes
	 * about every tick, and time_ns is some 50 ms behind the clock. */
	struct pc_error *(*caught_up)(struct span_consumer *consumer, uint64_t time_ns);

	/** The thread is about to be forgotten: at its death, or before the last report. */
	struct pc_error *(*thread_ended)(
		struct span_consumer *consumer, struct span_thread *thread);

	struct pc_error *(*report)(
		struct span_consumer *consumer, const struct span_period *period);

	/** The last call if begin succeeded, also after an error. Stacks and inputs die after it.
	 */
	void (*end)(struct span_consumer *consumer);
};

struct span_consumer {
	const struct span_consumer_ops *ops;
	unsigned kinds;	   /* SPAN_BIT() of each kind that it wants */
	bool wants_others; /* also spans without SPAN_OF_TARGET, of the scheduler's kinds */
	size_t thread_bytes;
	uint64_t tick_ns; /* live, lanes pass steps on at least so often; 0: every 100 ms */
	bool is_done;	  /* a hook may set it; a live run then ends soon, and its command too */
};
