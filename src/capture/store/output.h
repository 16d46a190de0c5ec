/* The place that -o names: what may be written there, and the renames that put a recording in it.
 *
 * A recording is prepared as NAME.part and takes its name by rename, so NAME never holds half of
 * one. Nothing is removed but a recording, and no link is followed. All names are relative to the
 * folder that held NAME at the start. Threads: any, on different recordings.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

#define OUTPUT_STAGED ".part"
#define OUTPUT_REPLACED ".merged" /* a directory, while its single file takes its name */
#define OUTPUT_OLD ".old"

enum output_kind {
	OUTPUT_NAMED,
	OUTPUT_GIVEN_FILE, /* an empty file, to be filled and not replaced */
	OUTPUT_STREAM,	   /* standard output, a FIFO or a device */
};

struct output {
	enum output_kind kind;
	char *path;	  /* for messages */
	const char *name; /* the end of path */
	int parent_fd;
	int fd; /* of a given file or a stream */
};

/** NAME with a suffix. */
struct output_name {
	char path[PATH_MAX];
	size_t name_at;
};

struct output_name output_name(const struct output *output, const char *suffix);

static inline const char *output_leaf(const struct output_name *name)
{
	return name->path + name->name_at;
}

/** Finds the folder of path, and no more. */
PC_CHECKED struct pc_error *output_locate(const char *path, struct output **ret);

/** Decides what path is, and refuses it if a recording could not take its place. Changes nothing.
 * For "-" it takes standard output over, which from then on leads to standard error. */
PC_CHECKED struct pc_error *output_open(const char *path, struct output **ret);
void output_destroy(struct output *output);
PC_DEFINE_SCOPED(output)

/** Opens the empty file at NAME for writing, and makes the output an OUTPUT_GIVEN_FILE. */
PC_CHECKED struct pc_error *output_take_file(struct output *output);

/** Makes NAME.part, private and locked until *ret_fd is closed. One that a killed recorder left
 * is removed first. */
PC_CHECKED struct pc_error *output_stage(const struct output *output, int *ret_fd);

bool output_is_taken(const struct output *output, const char *suffix);

/** With NAME.part in hand, so that no other recorder can come between: whether NAME can be had. */
PC_CHECKED struct pc_error *output_check(const struct output *output);

/** Renames NAME.part to NAME. What was there becomes NAME.old. */
PC_CHECKED struct pc_error *output_publish(const struct output *output);

/** Fails unless NAME with that suffix is still the folder that folder_fd has open. */
PC_CHECKED struct pc_error *output_check_holds(
	const struct output *output, const char *suffix, int folder_fd);

/** Renames between two suffixes. It replaces nothing. */
PC_CHECKED struct pc_error *output_rename(
	const struct output *output, const char *from, const char *to);

/** Removes a recording, with its folder of binaries. Anything else is left alone. */
PC_CHECKED struct pc_error *output_remove(const struct output *output, const char *suffix);
