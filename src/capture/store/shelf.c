/* What becomes of a piece that has been written: its last name and form, a hook, and old age. */
#include "capture/store/shelf.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "capture/store/single.h"

struct suffix {
	char text[32];
};

struct shelf {
	const struct output *output;
	struct shelf_options options;
	uint64_t last_stamp; /* in hundredths of a second */
	VEC(struct suffix) kept;

	/* The piece in hand. While the thread runs, these and kept are its own. */
	struct piece *piece;
	struct suffix from, to;
	struct pc_error *error;
	pthread_t thread;
	bool running;
};

struct pc_error *shelf_create(
	const struct output *output, const struct shelf_options *options, struct shelf **ret)
{
	PC_TRY_ALLOC(*ret = malloc(sizeof(**ret)));
	**ret = (struct shelf){ .output = output, .options = *options };
	return NULL;
}

void shelf_destroy(struct shelf *shelf)
{
	if (!shelf)
		return;
	pc_error_destroy(shelf_wait(shelf));
	vec_deinit(&shelf->kept);
	free(shelf);
}

/* As perf's, but in UTC, so that names sort by age all the year round. */
static struct suffix next_date(struct shelf *shelf)
{
	uint64_t now = clock_read_ns(CLOCK_REALTIME) / (10 * NS_PER_MS);
	struct suffix suffix;
	do {
		shelf->last_stamp = PC_MAX(now, shelf->last_stamp + 1);
		struct tm date;
		gmtime_r(&(time_t){ (time_t)(shelf->last_stamp / 100) }, &date);
		size_t length = strftime(suffix.text, sizeof(suffix.text), ".%Y%m%d%H%M%S", &date);
		snprintf(suffix.text + length, sizeof(suffix.text) - length, "%02u",
			(unsigned)(shelf->last_stamp % 100));
	} while (output_is_taken(shelf->output, suffix.text));
	return suffix;
}

static struct pc_error *retire_oldest(struct shelf *shelf)
{
	if (!shelf->options.max_files || !shelf->to.text[0])
		return NULL;
	PC_TRY_ALLOC(vec_push(&shelf->kept, shelf->to));
	if (shelf->kept.count <= shelf->options.max_files)
		return NULL;
	struct suffix oldest = shelf->kept.items[0];
	memmove(shelf->kept.items, shelf->kept.items + 1, --shelf->kept.count * sizeof(oldest));
	return output_remove(shelf->output, oldest.text);
}

static struct pc_error *finish(struct shelf *shelf)
{
	PC_SCOPED(piece) struct piece *piece = PC_MOVE(shelf->piece);
	const struct shelf_options *options = &shelf->options;
	if (options->single_file)
		PC_TRY(single_file_make(shelf->output, piece_folder(piece), shelf->from.text,
			shelf->to.text, options->compression));
	struct output_name name = shelf_last_name(shelf);
	if (options->hook)
		PC_TRY(options->hook(options->context, name.path));
	return retire_oldest(shelf);
}

static void *run(void *context)
{
	struct shelf *shelf = context;
	shelf->error = finish(shelf);
	return NULL;
}

struct pc_error *shelf_wait(struct shelf *shelf)
{
	if (shelf->running)
		pthread_join(shelf->thread, NULL);
	shelf->running = false;
	return PC_MOVE(shelf->error);
}

static struct pc_error *give_date(struct shelf *shelf)
{
	shelf->from = shelf->to = next_date(shelf);
	/* Whoever collects dated pieces never sees one change its form. */
	size_t length = strlen(shelf->from.text);
	if (shelf->options.single_file)
		snprintf(shelf->from.text + length, sizeof(shelf->from.text) - length,
			OUTPUT_STAGED);
	return output_rename(shelf->output, "", shelf->from.text);
}

struct pc_error *shelf_put(struct shelf *shelf, struct piece *piece, bool dated)
{
	PC_SCOPED(piece) struct piece *owned = piece;
	PC_TRY(shelf_wait(shelf));
	PC_TRY(piece_close_files(piece));
	shelf->from = shelf->to = (struct suffix){ "" };
	if (shelf->output->kind == OUTPUT_GIVEN_FILE)
		shelf->from = (struct suffix){ OUTPUT_STAGED };
	/* Whatever else has the name by now must be neither renamed nor replaced. */
	if (shelf->output->kind != OUTPUT_STREAM)
		PC_TRY(output_check_holds(shelf->output, shelf->from.text, piece_folder(piece)));
	if (dated)
		PC_TRY(give_date(shelf));
	shelf->piece = PC_MOVE(owned);
	bool slow = shelf->options.single_file || shelf->options.hook || shelf->options.max_files;
	shelf->running =
		dated && slow && !pc_failed(thread_start("shelf", run, shelf, &shelf->thread));
	return shelf->running ? NULL : finish(shelf);
}

struct output_name shelf_last_name(const struct shelf *shelf)
{
	return output_name(shelf->output, shelf->to.text);
}
