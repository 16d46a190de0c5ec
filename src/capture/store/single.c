/* Turns a recording's directory into one ordinary perf.data. */
#include "capture/store/single.h"

#include <stdio.h>

#include "base/file.h"
#include "base/staged_file.h"
#include "capture/store/layout.h"
#include "perfdata/write/merge.h"

static struct pc_error *merge_folder(int folder_fd, const struct merge_options *options)
{
	PC_SCOPED(thread_pool) struct thread_pool *pool = thread_pool_create(0);
	const struct recording_options reading = { .folder_fd = &folder_fd, .pool = pool };
	PC_SCOPED(recording) struct recording *recording = NULL;
	PC_TRY(recording_open(options->name, &reading, &recording));
	return merge_recording(recording, options);
}

static struct pc_error *fill_given_file(
	const struct output *output, int folder_fd, struct merge_options options)
{
	options.fd = output->fd;
	if (ftruncate(output->fd, 0) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot write %s", output->path);
	return merge_folder(folder_fd, &options);
}

/* Gives the merged file the directory's own name in one step, and moves the directory aside. */
static struct pc_error *swap_in(const struct output *output, int folder_fd)
{
	int parent = output->parent_fd;
	struct output_name aside = output_name(output, OUTPUT_REPLACED);
	const char *leaf = output_leaf(&aside);
	PC_TRY(output_remove(output, OUTPUT_REPLACED));
	if (renameat2(folder_fd, LAYOUT_MERGED, parent, leaf, RENAME_NOREPLACE) == 0) {
		if (renameat2(parent, leaf, parent, output->name, RENAME_EXCHANGE) == 0)
			return NULL;
		renameat(parent, leaf, folder_fd, LAYOUT_MERGED);
	}
	/* This file system cannot exchange, so for a moment nothing has the name. */
	PC_TRY(output_rename(output, "", OUTPUT_REPLACED));
	if (renameat(folder_fd, LAYOUT_MERGED, parent, output->name) == 0)
		return NULL;
	struct pc_error *error = pc_error_os(errno, PC_NO_REMEDY, "cannot make %s", output->path);
	return pc_error_first(error, output_rename(output, OUTPUT_REPLACED, ""));
}

/* The file is locked until *ret_fd is closed, as the directory was. */
static struct pc_error *make_file(const struct output *output, int folder_fd, bool in_place,
	const struct output_name *name, struct merge_options options, int *ret_fd)
{
	PC_DEINIT(staged_file) struct staged_file file = STAGED_FILE_INIT;
	PC_TRY(staged_file_create(&file, folder_fd, LAYOUT_MERGED, S_IRUSR | S_IWUSR, name->path));
	options.fd = file.fd;
	*ret_fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0);
	layout_lock(file.fd);
	PC_TRY(merge_folder(folder_fd, &options));
	if (!in_place)
		return staged_file_publish(&file, output->parent_fd, output_leaf(name));
	PC_TRY(staged_file_close(&file));
	PC_TRY(swap_in(output, folder_fd));
	staged_file_keep(&file);
	return NULL;
}

static void move_binaries_out(const struct output *output, int folder_fd, const char *suffix)
{
	char both[64];
	snprintf(both, sizeof(both), "%s." LAYOUT_BINARIES, suffix);
	struct output_name name = output_name(output, both);
	if (faccessat(folder_fd, LAYOUT_BINARIES, F_OK, 0) < 0)
		return;
	/* Those of an earlier recording, which was removed by hand, may be in the way. */
	layout_remove_binaries(output->parent_fd, output_leaf(&name));
	renameat(folder_fd, LAYOUT_BINARIES, output->parent_fd, output_leaf(&name));
}

struct pc_error *single_file_make(const struct output *output, int folder_fd, const char *from,
	const char *to, int compression)
{
	struct output_name folder = output_name(output, from), file = output_name(output, to);
	const struct merge_options options = { .name = file.path, .compression = compression };
	PC_AUTO_CLOSE int file_fd = -1;
	bool in_place = strcmp(from, to) == 0;
	struct pc_error *error = output->kind == OUTPUT_GIVEN_FILE ?
		fill_given_file(output, folder_fd, options) :
		make_file(output, folder_fd, in_place, &file, options, &file_fd);
	if (error)
		return pc_error_advise(error,
			"the recording is kept as the directory %s; 'percore export --format perf' "
			"makes one file of it",
			folder.path);
	move_binaries_out(output, folder_fd, to);
	return output_remove(output, in_place ? OUTPUT_REPLACED : from);
}
