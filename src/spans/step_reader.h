/* Turns records into steps, be they from a ring or from a file.
 *
 * It allocates nothing once it is made. Threads: one at a time for each reader.
 */
#pragma once

#include "perfdata/decoder.h"
#include "spans/stack.h"
#include "spans/step_events.h"

struct task;

#define STEP_READER_TASK_SLOTS 256

/** What steps say of a thread, from one time until another. */
struct step_task {
	uint64_t ids, from_ns, until_ns;
	struct thread_name name;
	uint8_t flags; /* STEP_OF_TARGET and STEP_32_BIT */
};

/** Fills the times, the name and STEP_32_BIT from a task. */
void step_task_describe(struct step_task *described, const struct task *task);

typedef void step_task_fn(
	void *context, uint32_t pid, uint32_t tid, uint64_t time_ns, struct step_task *ret);

/** Set the fields up to the blank line, and leave the rest zero. All are borrowed. */
struct step_reader {
	const struct step_events *events;
	const struct input *input;
	struct resolver *resolver;
	struct span_stacks *stacks; /* NULL: steps have none */
	uint32_t max_depth;
	step_task_fn *find_task;
	void *context;
	bool narrows;	     /* find_task leaves out STEP_OF_TARGET for some */
	bool gives_switches; /* STEP_LEAVE and STEP_ARRIVE, if no tracepoint tells of them */

	struct sample_decoder decoder;
	struct step_task tasks[STEP_READER_TASK_SLOTS];
};

void step_reader_deinit(struct step_reader *reader);

/** Sets *ret_given if the record gives a step, which is then in *ret. source_cpu is as for
 * sample_decode(). System calls and probes of threads that are no target give none.
 * Errors: PC_ERROR_CORRUPT. */
PC_CHECKED struct pc_error *step_reader_read(struct step_reader *reader,
	const struct perf_record *record, uint32_t source_cpu, struct step *ret, bool *ret_given);
