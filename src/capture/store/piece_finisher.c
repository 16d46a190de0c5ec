/* Gives a written piece its last name and form, runs the hook, and removes the oldest piece. */
#include "capture/store/piece_finisher.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "capture/store/single.h"

struct suffix {
	char text[32];
};

struct piece_finisher {
	const struct output *output;
	struct piece_finisher_options options;
	uint64_t last_stamp; /* in hundredths of a second */
	VEC(struct suffix) kept;

	/* The piece in hand. While the thread runs, these and kept are its own. */
	struct piece *piece;
	struct suffix from, to;
	struct pc_error *error;
	pthread_t thread;
	bool running;
};

struct pc_error *piece_finisher_create(const struct output *output,
	const struct piece_finisher_options *options, struct piece_finisher **ret)
{
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct piece_finisher){ .output = output, .options = *options };
	return NULL;
}

void piece_finisher_destroy(struct piece_finisher *finisher)
{
	if (!finisher)
		return;
	pc_error_destroy(piece_finisher_wait(finisher));
	vec_deinit(&finisher->kept);
	free(finisher);
}

/* As perf's, but in UTC, so that names sort by age all the year round. */
static struct suffix next_date(struct piece_finisher *finisher)
{
	uint64_t now = clock_read_ns(CLOCK_REALTIME) / (10 * NS_PER_MS);
	struct suffix suffix;
	do {
		finisher->last_stamp = PC_MAX(now, finisher->last_stamp + 1);
		struct tm date;
		gmtime_r(&(time_t){ (time_t)(finisher->last_stamp / 100) }, &date);
		size_t length = strftime(suffix.text, sizeof(suffix.text), ".%Y%m%d%H%M%S", &date);
		snprintf(suffix.text + length, sizeof(suffix.text) - length, "%02u",
			(unsigned)(finisher->last_stamp % 100));
	} while (output_is_taken(finisher->output, suffix.text));
	return suffix;
}

static struct pc_error *remove_oldest(struct piece_finisher *finisher)
{
	if (!finisher->options.max_files || !finisher->to.text[0])
		return NULL;
	PC_TRY_ALLOC(vec_push(&finisher->kept, finisher->to));
	if (finisher->kept.count <= finisher->options.max_files)
		return NULL;
	struct suffix oldest = finisher->kept.items[0];
	memmove(finisher->kept.items, finisher->kept.items + 1,
		--finisher->kept.count * sizeof(oldest));
	return output_remove(finisher->output, oldest.text);
}

static struct pc_error *finish(struct piece_finisher *finisher)
{
	PC_SCOPED(piece) struct piece *piece = PC_MOVE(finisher->piece);
	const struct piece_finisher_options *options = &finisher->options;
	if (options->single_file)
		PC_TRY(single_file_make(finisher->output, piece_folder(piece), finisher->from.text,
			finisher->to.text, options->compression));
	struct output_name name = piece_finisher_last_name(finisher);
	if (options->hook)
		PC_TRY(options->hook(options->context, name.path));
	return remove_oldest(finisher);
}

static void *run(void *context)
{
	struct piece_finisher *finisher = context;
	finisher->error = finish(finisher);
	return NULL;
}

struct pc_error *piece_finisher_wait(struct piece_finisher *finisher)
{
	if (finisher->running)
		pthread_join(finisher->thread, NULL);
	finisher->running = false;
	return PC_MOVE(finisher->error);
}

static struct pc_error *give_date(struct piece_finisher *finisher)
{
	finisher->from = finisher->to = next_date(finisher);
	/* Whoever collects dated pieces never sees one change its form. */
	size_t length = strlen(finisher->from.text);
	if (finisher->options.single_file)
		snprintf(finisher->from.text + length, sizeof(finisher->from.text) - length,
			OUTPUT_STAGED);
	return output_rename(finisher->output, "", finisher->from.text);
}

struct pc_error *piece_finisher_submit(
	struct piece_finisher *finisher, struct piece *piece, bool dated)
{
	PC_SCOPED(piece) struct piece *owned = piece;
	PC_TRY(piece_finisher_wait(finisher));
	PC_TRY(piece_close_files(piece));
	finisher->from = finisher->to = (struct suffix){ "" };
	if (finisher->output->kind == OUTPUT_GIVEN_FILE)
		finisher->from = (struct suffix){ OUTPUT_STAGED };
	/* Whatever else has the name by now must be neither renamed nor replaced. */
	if (finisher->output->kind != OUTPUT_STREAM)
		PC_TRY(output_check_holds(
			finisher->output, finisher->from.text, piece_folder(piece)));
	if (dated)
		PC_TRY(give_date(finisher));
	finisher->piece = PC_MOVE(owned);
	bool slow = finisher->options.single_file || finisher->options.hook ||
		finisher->options.max_files;
	finisher->running = dated && slow &&
		!pc_failed(thread_start("percore-piece", run, finisher, &finisher->thread));
	return finisher->running ? NULL : finish(finisher);
}

struct output_name piece_finisher_last_name(const struct piece_finisher *finisher)
{
	return output_name(finisher->output, finisher->to.text);
}
