/* What becomes of a piece that has been written: its last name and form, a hook, and old age.
 *
 * Threads: the conductor's. The slow part runs on a thread of the shelf's own.
 */
#pragma once

#include "capture/store/output.h"
#include "capture/store/piece.h"

/** Takes the path of a finished recording. Calls never overlap, and come in order. */
typedef struct pc_error *shelf_hook_fn(void *context, const char *path);

struct shelf_options {
	bool single_file;
	int compression;
	unsigned max_files;  /* dated pieces to keep; 0: all */
	shelf_hook_fn *hook; /* may be NULL */
	void *context;
};

struct shelf;

/** Borrows output, and copies options. */
PC_CHECKED struct pc_error *shelf_create(
	const struct output *output, const struct shelf_options *options, struct shelf **ret);

/** Waits for the thread. */
void shelf_destroy(struct shelf *shelf);

/** Takes a piece, even if it fails, and finishes it in the background. If dated, it has left the
 * output's name on return. It first waits for the piece before, and may give that one's error. */
PC_CHECKED struct pc_error *shelf_put(struct shelf *shelf, struct piece *piece, bool dated);

/** Waits until the last piece is finished, and gives its error. */
PC_CHECKED struct pc_error *shelf_wait(struct shelf *shelf);

/** Where the last piece is. */
struct output_name shelf_last_name(const struct shelf *shelf);
