/* Runs script as a pipeline: batches of records are cut in time order, formatted on all cores, and
 * written in the order in which they were cut.
 *
 * Every worker does all three in turn. Only one cuts at a time, and only one writes.
 */
#include "view/script/script.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/intern.h"
#include "base/parallel.h"
#include "symbols/binary.h"
#include "tasks/tasks.h"
#include "view/script/printer.h"

/* A batch's text should still be in the cache when it is written. */
#define BATCH_RECORDS 512
#define BATCH_BYTES ((size_t)512 << 10)

/** So many for each job may wait to be written, so that one slow batch does not stop the rest. */
#define BATCHES_PER_JOB 4

#define PIPE_BYTES (1 << 20)

struct batch {
	struct buf records; /* for each: its time, its position, its bytes */
	struct buf text;
	struct pc_error *error; /* comes after the text */
	bool formatted;
} __attribute__((aligned(PC_CACHE_LINE)));

struct worker {
	struct printer printer;
} __attribute__((aligned(PC_CACHE_LINE)));

struct pipeline {
	const struct script_plan *plan;
	int fd;
	struct worker *workers;
	struct batch *batches; /* a ring */
	size_t worker_count, batch_count;

	pthread_mutex_t cutting; /* guards these two; taken before lock */
	struct record_walk *walk;
	bool walk_ended;

	pthread_mutex_t lock; /* guards the rest, and each batch's formatted */
	pthread_cond_t room;
	size_t cut, written;
	bool writing;
	struct pc_error *error;
};

static void pipeline_deinit(struct pipeline *pipeline)
{
	for (size_t at = 0; at < pipeline->worker_count; at++)
		printer_deinit(&pipeline->workers[at].printer);
	for (size_t at = 0; at < pipeline->batch_count; at++) {
		buf_deinit(&pipeline->batches[at].records);
		buf_deinit(&pipeline->batches[at].text);
		pc_error_destroy(pipeline->batches[at].error);
	}
	free(pipeline->workers);
	free(pipeline->batches);
	record_walk_destroy(pipeline->walk);
	pc_error_destroy(pipeline->error);
}

static struct pc_error *pipeline_init(struct pipeline *pipeline, unsigned jobs)
{
	const struct script_shown *shown = &pipeline->plan->options->shown;
	const struct script_shown none = { 0 };
	unsigned flags = memcmp(shown, &none, sizeof(none)) == 0 ? WALK_SAMPLES_ONLY : 0;

	pipeline->workers = parallel_states(jobs, sizeof(struct worker));
	pipeline->batches = parallel_states(jobs * BATCHES_PER_JOB, sizeof(struct batch));
	PC_TRY_ALLOC(pipeline->workers && pipeline->batches);
	pipeline->worker_count = jobs;
	pipeline->batch_count = (size_t)jobs * BATCHES_PER_JOB;
	return record_walk_create(pipeline->plan->input->recording, flags, &pipeline->walk);
}

static struct pc_error *fill_batch(struct pipeline *pipeline, struct buf *records)
{
	records->size = 0;
	for (size_t count = 0; count < BATCH_RECORDS && records->size < BATCH_BYTES;) {
		const struct placed_record *placed;
		PC_TRY(record_walk_next(pipeline->walk, &placed));
		if (!placed) {
			pipeline->walk_ended = true;
			break;
		}
		if (placed->record.type != PERF_RECORD_SAMPLE &&
			!script_shows(&pipeline->plan->options->shown, placed->record.type))
			continue;
		PC_TRY_ALLOC(buf_room(records, 2 * sizeof(uint64_t) + placed->record.size));
		buf_u64(records, placed->time);
		buf_u64(records, placed->position);
		buf_add(records, placed->record.bytes, placed->record.size);
		count++;
	}
	return NULL;
}

/** Waits for a free batch. NULL after an error. */
static struct batch *claim_batch(struct pipeline *pipeline)
{
	struct batch *batch = NULL;
	pthread_mutex_lock(&pipeline->lock);
	while (!pipeline->error && pipeline->cut - pipeline->written == pipeline->batch_count)
		pthread_cond_wait(&pipeline->room, &pipeline->lock);
	if (!pipeline->error)
		batch = &pipeline->batches[pipeline->cut++ % pipeline->batch_count];
	pthread_mutex_unlock(&pipeline->lock);
	return batch;
}

/** The next batch of records, or NULL if there is no more to do. */
static struct batch *cut_batch(struct pipeline *pipeline)
{
	pthread_mutex_lock(&pipeline->cutting);
	struct batch *batch = pipeline->walk_ended ? NULL : claim_batch(pipeline);
	if (batch) {
		batch->error = fill_batch(pipeline, &batch->records);
		pipeline->walk_ended |= batch->error != NULL;
	}
	pthread_mutex_unlock(&pipeline->cutting);
	return batch;
}

static struct pc_error *format_batch(struct printer *printer, struct batch *batch)
{
	for (size_t at = 0; at < batch->records.size;) {
		const char *entry = batch->records.bytes + at;
		const struct placed_record placed = { .time = load_u64(entry),
			.position = load_u64(entry + 8),
			.record = perf_record_at(entry + 16) };
		size_t before = batch->text.size;
		struct pc_error *error = printer_put_record(printer, &placed, &batch->text);
		if (error) {
			batch->text.size = before;
			return error;
		}
		at += 16 + placed.record.size;
	}
	return NULL;
}

/** Hands a batch in, and writes all that is ready unless another worker is at it. */
static void finish_batch(struct pipeline *pipeline, struct batch *batch)
{
	pthread_mutex_lock(&pipeline->lock);
	batch->formatted = true;
	while (!pipeline->writing && !pipeline->error) {
		struct batch *next = &pipeline->batches[pipeline->written % pipeline->batch_count];
		if (!next->formatted)
			break;
		pipeline->writing = true;
		pthread_mutex_unlock(&pipeline->lock);
		struct pc_error *error = buf_flush(&next->text, pipeline->fd, "the output");
		pthread_mutex_lock(&pipeline->lock);
		pipeline->writing = false;
		pipeline->error = pc_error_first(error, PC_MOVE(next->error));
		next->formatted = false;
		pipeline->written++;
		pthread_cond_signal(&pipeline->room);
	}
	pthread_mutex_unlock(&pipeline->lock);
}

static struct pc_error *work(void *context, size_t item, unsigned worker)
{
	struct pipeline *pipeline = context;
	struct printer *printer = &pipeline->workers[worker].printer;

	for (struct batch *batch; (batch = cut_batch(pipeline));) {
		struct pc_error *error =
			printer->plan ? NULL : printer_init(printer, pipeline->plan);
		if (!error && printer->resolver)
			error = format_batch(printer, batch);
		batch->error = pc_error_first(error, batch->error);
		finish_batch(pipeline, batch);
	}
	return NULL;
}

struct problem {
	const char *reason, *first_path;
	unsigned others;
};

/** Why an object that some worker asked for names had none, or NULL. */
static const char *problem_of(const struct pipeline *pipeline, uint32_t object)
{
	for (size_t at = 0; at < pipeline->worker_count; at++) {
		struct binary **binaries = pipeline->workers[at].printer.binaries;
		if (binaries && binaries[object])
			return binary_problem(binaries[object]);
	}
	return NULL;
}

/** One line for each reason why names are missing. */
static struct pc_error *note_problems(const struct pipeline *pipeline)
{
	const struct tasks *tasks = pipeline->plan->input->tasks;
	PC_DEINIT(intern) struct intern reasons = { 0 };
	PC_DEINIT(vec) VEC(struct problem) problems = { 0 }; /* by reason */

	for (uint32_t object = 0; object < tasks_object_count(tasks); object++) {
		const char *reason = problem_of(pipeline, object);
		if (!reason)
			continue;
		uint32_t number = intern_string(&reasons, reason);
		PC_TRY_ALLOC(number != INTERN_NONE);
		if (number < problems.count)
			problems.items[number].others++;
		else
			PC_TRY_ALLOC(vec_push(&problems,
				(struct problem){ reason, tasks_object(tasks, object)->path }));
	}
	vec_for_each (problem, &problems) {
		char others[64] = "";
		if (problem->others)
			snprintf(others, sizeof(others), " (the same goes for %u more)",
				problem->others);
		notes_add(pipeline->plan->options->notes, NOTE_INFO, "no names for %s: %s%s",
			problem->first_path, problem->reason, others);
	}
	return NULL;
}

static void note_empty_result(const struct pipeline *pipeline)
{
	const struct script_plan *plan = pipeline->plan;
	for (size_t at = 0; at < pipeline->worker_count; at++)
		if (pipeline->workers[at].printer.printed_a_sample)
			return;
	if (plan->filters_samples || plan->filters_functions)
		notes_add(plan->options->notes, NOTE_WARNING, "no sample passes the filters%s",
			plan->filters_functions ? "; --dsos and --symbols take whole names" : "");
}

struct pc_error *script_print(
	const struct input *input, const struct script_options *options, int fd)
{
	PC_DEINIT(script_plan) struct script_plan plan = { 0 };
	PC_DEINIT(pipeline)
	struct pipeline pipeline = { .plan = &plan,
		.fd = fd,
		.cutting = PTHREAD_MUTEX_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.room = PTHREAD_COND_INITIALIZER };
	/* A relative time depends on what was printed before, so one worker does it all. */
	struct thread_pool *pool =
		options->relative_time || options->delta_time ? NULL : options->pool;
	unsigned jobs = thread_pool_jobs(pool);

	PC_TRY(script_plan_init(&plan, input, options));
	PC_TRY(pipeline_init(&pipeline, jobs));
	fcntl(fd, F_SETPIPE_SZ, PIPE_BYTES); /* fewer wake-ups, if it is a pipe and we may */
	PC_TRY(parallel_for(jobs, pool, work, &pipeline));
	PC_TRY(PC_MOVE(pipeline.error));
	note_empty_result(&pipeline);
	return note_problems(&pipeline);
}
