/* Runs script in waves: workers put stretches of the time order into text side by side, while one
 * of them writes the text of the wave before. */
#include "view/script/script.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/intern.h"
#include "perfdata/order/waves.h"
#include "profile/input_follow.h"
#include "profile/name_losses.h"
#include "symbols/binary.h"
#include "tasks/tasks.h"
#include "view/script/printer.h"

/* A stretch's text should still be in the cache when it is written. */
#define STRETCH_TEXT_BYTES ((size_t)128 << 10)
#define STRETCH_RECORDS_LEAST 64
#define STRETCH_RECORDS_MOST 4096

#define PIPE_BYTES (1 << 20)

/** What became of one stretch. */
struct slot {
	struct buf text;
	size_t records;
	struct pc_error *error; /* comes after the text */
} __attribute__((aligned(PC_CACHE_LINE)));

struct worker {
	struct printer printer;
} __attribute__((aligned(PC_CACHE_LINE)));

struct script_run {
	struct script_plan plan;
	struct thread_pool *pool;
	int fd;
	struct worker *workers;
	struct slot *slots;
	size_t worker_count, slot_count;
	size_t stretch_records;
	bool met_withheld_names; /* in a stream, whose timeline is not kept */
};

static void script_run_deinit(struct script_run *run)
{
	for (size_t at = 0; at < run->worker_count; at++)
		printer_deinit(&run->workers[at].printer);
	for (size_t at = 0; at < run->slot_count; at++) {
		buf_deinit(&run->slots[at].text);
		pc_error_destroy(run->slots[at].error);
	}
	free(run->workers);
	free(run->slots);
	script_plan_deinit(&run->plan);
}

static struct pc_error *script_run_init(struct script_run *run, const struct input *input,
	const struct script_options *options, int fd)
{
	/* A relative time depends on what was printed before, so one worker does it all. */
	run->pool = options->relative_time || options->delta_time ? NULL : options->pool;
	run->fd = fd;
	run->stretch_records = STRETCH_RECORDS_LEAST;
	PC_TRY(script_plan_init(&run->plan, input, options));

	unsigned jobs = thread_pool_jobs(run->pool);
	size_t slots = waves_slot_count(run->pool);
	run->workers = parallel_states(jobs, sizeof(struct worker));
	run->slots = parallel_states((unsigned)slots, sizeof(struct slot));
	PC_TRY_ALLOC(run->workers && run->slots);
	run->worker_count = jobs;
	run->slot_count = slots;
	fcntl(fd, F_SETPIPE_SZ, PIPE_BYTES); /* fewer wake-ups, if it is a pipe and we may */
	return NULL;
}

static struct pc_error *format_records(
	struct printer *printer, struct time_stretch *stretch, struct buf *text)
{
	const struct script_shown *shown = &printer->plan->options->shown;
	for (const struct placed_record *placed; (placed = time_stretch_next(stretch));) {
		uint32_t type = placed->record.type;
		if (type != PERF_RECORD_SAMPLE && !script_shows(shown, type))
			continue;
		size_t before = text->size;
		struct pc_error *error = printer_put_record(printer, placed, text);
		if (PC_UNLIKELY(error)) {
			text->size = before;
			return error;
		}
	}
	return NULL;
}

static struct pc_error *format_stretch(
	void *context, struct time_stretch *stretch, size_t number, unsigned worker)
{
	struct script_run *run = context;
	struct printer *printer = &run->workers[worker].printer;
	struct slot *slot = &run->slots[number];

	if (!printer->plan)
		PC_TRY(printer_init(printer, &run->plan));
	slot->records = stretch->count;
	slot->error = format_records(printer, stretch, &slot->text);
	return NULL;
}

static struct pc_error *write_wave(void *context, size_t item, size_t first_slot, size_t slots)
{
	struct script_run *run = context;
	size_t records = 0, bytes = 1;

	for (struct slot *slot = &run->slots[first_slot]; slots--; slot++) {
		records += slot->records;
		bytes += slot->text.size;
		PC_TRY(buf_flush(&slot->text, run->fd, "the output"));
		PC_TRY(PC_MOVE(slot->error));
	}
	size_t fitting = records * STRETCH_TEXT_BYTES / bytes;
	run->stretch_records = PC_MAX(PC_MIN(fitting, STRETCH_RECORDS_MOST), STRETCH_RECORDS_LEAST);
	return NULL;
}

static size_t stretch_records(void *context)
{
	const struct script_run *run = context;
	return run->stretch_records;
}

static struct wave_work script_work(struct script_run *run)
{
	return (struct wave_work){ .take = format_stretch,
		.finish = write_wave,
		.finish_items = 1,
		.stretch_records = stretch_records,
		.context = run };
}

static unsigned walk_flags_of(const struct script_options *options)
{
	const struct script_shown none = { 0 };
	return memcmp(&options->shown, &none, sizeof(none)) == 0 ? WALK_SAMPLES_ONLY : 0;
}

static struct pc_error *take_sideband(void *context, const struct sideband *sideband)
{
	struct script_run *run = context;
	run->met_withheld_names |=
		sideband->kind == SIDEBAND_MMAP && strcmp(sideband->mmap.path, NAMELESS_PATH) == 0;
	return script_plan_take_sideband(&run->plan, sideband);
}

static struct pc_error *refresh_printers(void *context, const struct u32_vec *ended)
{
	struct script_run *run = context;
	for (size_t at = 0; at < run->worker_count; at++)
		if (run->workers[at].printer.plan)
			PC_TRY(printer_refresh(&run->workers[at].printer, ended));
	return NULL;
}

struct problem {
	const char *reason, *first_path;
	unsigned others;
};

/** Why an object that some worker asked for names had none, or NULL. */
static const char *problem_of(const struct script_run *run, uint32_t object)
{
	for (size_t at = 0; at < run->worker_count; at++) {
		struct binary **binaries = run->workers[at].printer.binaries;
		if (binaries && binaries[object])
			return binary_problem(binaries[object]);
	}
	return NULL;
}

/** One line for each reason why names are missing. */
static struct pc_error *note_problems(const struct script_run *run)
{
	const struct tasks *tasks = run->plan.input->tasks;
	PC_DEINIT(intern) struct intern reasons = { 0 };
	PC_DEINIT(vec) VEC(struct problem) problems = { 0 }; /* by reason */

	for (uint32_t object = 0; object < tasks_object_count(tasks); object++) {
		const char *reason = problem_of(run, object);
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
		notes_add(run->plan.options->notes, NOTE_INFO, "no names for %s: %s%s",
			problem->first_path, problem->reason, others);
	}
	return NULL;
}

static void note_empty_result(const struct script_run *run)
{
	const struct script_plan *plan = &run->plan;
	for (size_t at = 0; at < run->worker_count; at++)
		if (run->workers[at].printer.printed_a_sample)
			return;
	if (plan->filters_samples || plan->filters_functions)
		notes_add(plan->options->notes, NOTE_WARNING, "no sample passes the filters%s",
			plan->filters_functions ? "; --dsos and --symbols take whole names" : "");
}

struct pc_error *script_print(struct input *input, const struct script_options *options, int fd)
{
	PC_DEINIT(script_run) struct script_run run = { 0 };
	PC_TRY(script_run_init(&run, input, options, fd));
	const struct wave_work work = script_work(&run);
	const struct input_watcher watcher = { take_sideband, refresh_printers, &run };
	unsigned flags = walk_flags_of(options);
	PC_TRY(input->recording->arriving ?
			input_follow(input, flags, run.pool, &work, &watcher) :
			recording_run_waves(input->recording, flags, run.pool, &work));
	note_empty_result(&run);
	struct name_losses losses = name_losses_of(input);
	losses.withheld |= run.met_withheld_names;
	name_losses_note(losses, options->notes);
	return note_problems(&run);
}
