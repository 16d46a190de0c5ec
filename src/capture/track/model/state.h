/* What the model's files share. Calls go one way: queue.c, apply.c, check.c and sharing.c,
 * describe.c, and last processes.c and restate.c. */
#pragma once

#include "base/clock.h"
#include "base/map.h"
#include "capture/track/model/model.h"

/** Lanes tell of a sampled process within this time. */
#define SAMPLE_TOLD_WITHIN_NS (2 * NS_PER_S)

enum knowledge {
	PROCESS_UNREAD,	    /* no record may build on it before it has been read */
	PROCESS_INCOMPLETE, /* the view lacks some of it, and a reading could not help */
	PROCESS_KNOWN,
};

enum asking { NOT_ASKED, ASKED, ASKED_URGENTLY };

/** Some names were dated from from_ns on the word of a reading that ended at read_ns. */
struct backdating {
	uint64_t from_ns, read_ns;
};

#define BACKDATINGS_KEPT_APART 4

/** While a check lasts, each record of the process is held against its snapshot. */
struct check {
	uint64_t from_ns, until_ns; /* until_ns is 0 if there is no check */
	uint64_t sure_ns;	    /* what it lets stand is right at least until then */
};

/** One pid, through all the processes that have had it. */
struct process {
	uint32_t pid;
	enum knowledge knowledge;
	bool sampled;	   /* so its binaries are kept */
	bool blank;	   /* its names were all withheld, and it has had none since */
	bool lost_names;   /* some were withheld, in this life */
	bool has_holes;	   /* a name was withheld or left out, and its children inherit the lack */
	uint64_t since_ns; /* of its fork or its last exec */
	uint64_t exec_ns, exit_ns;
	uint64_t changed_ns; /* of the last record that named or mapped anything; 0 if none did */

	uint64_t forked_ns; /* when it last had a child */

	/* Kin are a parent and a child that may share their memory: see sharing.c. */
	uint32_t kin_pid;	  /* its parent, or 0 once they are known not to share */
	uint64_t shares_since_ns; /* when they were found to share, or 0 */
	bool may_have_kin;	  /* among its children */
	bool has_shared;	  /* with its parent or a child */

	uint64_t doubt_ns; /* its names are unchecked from here on; 0 if none is */
	bool unproved;	   /* it has names that were dated back across that doubt */
	struct check check;
	struct backdating backdatings[BACKDATINGS_KEPT_APART];
	size_t backdating_count;

	uint64_t first_record,
		last_record; /* the numbers of its queued records; first is 0 for none */
	uint32_t queued;     /* events that refer to it */
	bool expected;	     /* one of them is its fork or an exec */
	enum asking asking;
	struct snapshot *snapshot; /* until the queue has passed the end of the reading */
	uint64_t wanted_from_ns;   /* one that began earlier gives way to the next */
	bool listed;		   /* in the model's with_snapshot */
	struct buf dormant; /* its description, which has been written but is not in the view yet */
	struct u32_vec restated_tids; /* of the other threads that the last restatement named */

	bool owner_asked;
	uint32_t uid;
	uint64_t owner_read_ns;
};

struct process_vec {
	VEC_FIELDS(struct process *);
};

enum event_kind {
	EVENT_RECORD,
	EVENT_SAMPLED,
	EVENT_WANTED, /* the process is to be described and checked, though no lane has asked */
};

struct event {
	enum event_kind kind;
	uint64_t time_ns;
	struct process *process; /* NULL for a record about the kernel */
	struct process *parent;	 /* only for the fork of a process */
	uint64_t next_record;	 /* the number of its process's next, or 0 */
	size_t offset;		 /* of its record in the queue's bytes */
};

/** A file whose mapping has just been previewed. */
struct recent_file {
	uint64_t hash, time_ns;
	bool repeated;
};

#define RECENT_FILE_SLOTS 256

struct doubt {
	uint64_t from_ns, until_ns;
};

#define DOUBTS_KEPT_APART 16

struct model {
	struct model_options options;
	struct model_output output;
	struct tasks *tasks;
	struct map processes; /* pid -> struct process */
	struct map births;    /* tid -> time */
	struct process_vec with_snapshot;

	VEC(struct event) queue;
	size_t next_event;
	uint64_t dropped_events; /* events are numbered from 1, through all that were ever queued */
	struct buf queue_bytes;
	uint64_t mark_ns, now_ns;
	const struct process *awaited; /* whose reading the first event lacks; only compared */
	uint64_t awaited_since_ns;
	struct recent_file recent_files[RECENT_FILE_SLOTS];
	uint32_t last_forker; /* stands in for the parent of a process whose fork is still queued */

	uint64_t doubt_from_ns; /* of the first of the recent doubts; 0 if there was none */
	struct doubt doubts[DOUBTS_KEPT_APART]; /* the last ones, in order and without overlap */
	size_t doubt_count;
	bool sweep_wanted;
	uint64_t swept_ns;

	struct sideband_vec made; /* records that wait for model_emit_made() */
	struct buf log;	      /* for restating: records, each after the time that it counts from */
	uint64_t restated_ns; /* the time that the last restatement describes */
	size_t changes;	      /* records applied since the view last forgot anything */
	uint64_t forgot_ns;
};

/** The end of the last doubt, or 0. */
static inline uint64_t model_doubt_until_ns(const struct model *model)
{
	return model->doubt_count ? model->doubts[model->doubt_count - 1].until_ns : 0;
}

static inline struct event *event_numbered(const struct model *model, uint64_t number)
{
	return number ? &model->queue.items[number - 1 - model->dropped_events] : NULL;
}

static inline struct pc_error *event_parse(
	const struct model *model, const struct event *event, struct sideband *ret)
{
	struct perf_record record = perf_record_at(model->queue_bytes.bytes + event->offset);
	return sideband_parse(&model->options.layout, &record, ret);
}

static inline bool record_is_birth(const struct sideband *record)
{
	return record->kind == SIDEBAND_FORK && record->pid == record->tid;
}

static inline bool record_is_exec(const struct sideband *record)
{
	return record->kind == SIDEBAND_COMM && record->comm.exec;
}

/** Neither a record nor a reading has told anything of it. */
static inline bool process_is_new(const struct process *process)
{
	return process->knowledge == PROCESS_UNREAD && !process->changed_ns;
}

/** Another reading may add to its names, though no event waits for that. */
static inline bool process_lacks_names(const struct process *process)
{
	return process->knowledge == PROCESS_INCOMPLETE || process->has_holes;
}

/** Where only the targets' records reach us, all that they map is kept as it arrives. */
static inline bool model_keeps_on_arrival(const struct model *model)
{
	return model->options.scope != TRACK_SYSTEM && !model->options.follow;
}

/* apply.c */

/** Applies an event, or sets *ret_lacking to the process whose reading it has to wait for. If it
 * only has to wait for the mark to move on, neither happens. */
PC_CHECKED struct pc_error *event_apply(struct model *model, const struct event *event,
	bool *ret_applied, struct process **ret_lacking);

/* check.c */

enum readiness { READY, LACKS_SNAPSHOT, LACKS_MARK };

/** Brings the view of a process up to a time, as far as its snapshot allows. */
PC_CHECKED struct pc_error *process_settle(
	struct model *model, struct process *process, uint64_t time_ns, enum readiness *ret);

/** Whether the time lies in a doubt. */
bool model_doubts_time(const struct model *model, uint64_t time_ns);

/** Whether its names at that time have yet to be checked. */
bool process_is_doubted(const struct model *model, const struct process *process, uint64_t time_ns);

/** A fork or an exec has told all that there is to know of it at this time. */
void process_start_afresh(struct model *model, struct process *process, uint64_t time_ns);

/** For a record that has just been applied during a check: withholds what it says, unless the
 * snapshot confirms that. */
PC_CHECKED struct pc_error *process_check_record(
	struct model *model, struct process *process, const struct sideband *record);

/* sharing.c */

struct kin_wait {
	bool waits;
	struct process *lacking; /* whose snapshot it waits for; NULL if only for the mark */
};

/** For the mapping that is first in the queue: finds out, if it displaces code, whether the kin of
 * its process share the memory. Call it again until it no longer waits. */
PC_CHECKED struct pc_error *sharing_test(struct model *model, struct process *process,
	const struct sideband *record, struct kin_wait *ret);

/** Appends the others that are known to share the memory of a process. */
PC_CHECKED struct pc_error *sharing_find(
	struct model *model, struct process *process, struct process_vec *out);

/** Gives one of them a mapping. Its view must have been settled. */
PC_CHECKED struct pc_error *sharing_copy(
	struct model *model, const struct sideband *record, struct process *other);

/* describe.c */

/** Gives a process what its snapshot shows and the view lacks, dated as early as can be proved and
 * after after_ns. All events up to the end of the reading must have been queued. */
PC_CHECKED struct pc_error *process_describe(
	struct model *model, struct process *process, uint64_t after_ns);

/** Puts a dormant description into the view. */
PC_CHECKED struct pc_error *process_wake(struct model *model, struct process *process);

/** Whether a mapping of the view shows the same code as one of a snapshot, where they overlap. */
PC_CHECKED struct pc_error *mapping_agrees(
	struct model *model, const struct mapping *known, const struct sideband *shown, bool *ret);

/** A mapping that takes the names from a range of addresses. */
struct sideband made_up_nameless(uint32_t pid, uint64_t start, uint64_t end, uint64_t time_ns);

/** Writes and applies the records in made, and empties it. */
PC_CHECKED struct pc_error *model_emit_made(struct model *model);

/** For a mapping that has just been applied. The view makes no version for one that maps what was
 * there. But a check that is dated back must find each record that gave a name, since in the
 * recording it would undo the withholding. */
PC_CHECKED struct pc_error *model_mark_if_repeated(
	struct model *model, const struct sideband *record);

/* processes.c */

/** The state of a pid, made if it is new; NULL without memory. */
struct process *process_get(struct model *model, uint32_t pid);
bool process_matters(const struct model *model, uint32_t pid);

/** True of all, unless the model follows some. */
bool process_is_followed(const struct model *model, uint32_t pid);
void process_set_doubt(struct model *model, struct process *process, uint64_t doubt_ns);

/* A process that is both sampled and has lost names counts among the doubted ones, once. */
void process_note_sampled(struct model *model, struct process *process);
void process_note_lost_names(struct model *model, struct process *process);

void process_note_backdating(struct process *process, struct backdating backdating);
PC_CHECKED struct pc_error *process_ask(struct model *model, struct process *process, bool urgent);
PC_CHECKED struct pc_error *process_ask_owner(struct model *model, struct process *process);

/** Has what a process had mapped at a time kept. */
PC_CHECKED struct pc_error *process_keep_files(struct model *model, uint32_t pid, uint64_t time_ns);

/** Asks for the file of a mapping, if that is code. The last three are as in struct sighting. */
PC_CHECKED struct pc_error *model_request_file(struct model *model, enum request_kind kind,
	const struct mapping *mapping, uint32_t pid, uint32_t parent_pid, uint64_t mapped_ns);

/* restate.c */

/** Remembers a record that a restatement from before time_ns will need. */
void restate_log(struct model *model, uint64_t time_ns, const void *record, size_t size);
void restate_trim(struct model *model, uint64_t horizon_ns);

/** For a check that reaches back to before the last restatement. */
PC_CHECKED struct pc_error *restate_withhold_ended(struct model *model, struct process *process);
