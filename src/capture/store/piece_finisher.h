/* Gives a written piece its last name and form, runs the hook, and removes the oldest piece.
 *
 * Threads: the conductor's. The slow part runs on a thread of its own.
 */
#pragma once

#include "capture/store/output.h"
#include "capture/store/piece.h"

/** Takes the path of a finished recording. Calls never overlap, and come in order. */
typedef struct pc_error *piece_hook_fn(void *context, const char *path);

struct piece_finisher_options {
	bool single_file;
	int compression;
	unsigned max_files;  /* dated pieces to keep; 0: all */
	piece_hook_fn *hook; /* may be NULL */
	void *context;
};

struct piece_finisher;

/** Borrows output, and copies options. */
PC_CHECKED struct pc_error *piece_finisher_create(const struct output *output,
	const struct piece_finisher_options *options, struct piece_finisher **ret);

/** Waits for the thread. */
void piece_finisher_destroy(struct piece_finisher *finisher);

/** Takes a piece, even if it fails, and finishes it in the background. If dated, it has left the
 * output's name on return. It first waits for the piece before, and may give that one's error. */
PC_CHECKED struct pc_error *piece_finisher_submit(
	struct piece_finisher *finisher, struct piece *piece, bool dated);

/** Waits until the last piece is finished, and gives its error. */
PC_CHECKED struct pc_error *piece_finisher_wait(struct piece_finisher *finisher);

/** Where the last piece is. */
struct output_name piece_finisher_last_name(const struct piece_finisher *finisher);
