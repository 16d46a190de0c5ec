/* Mends what a killed recorder left, so that perf opens it too. */
#include "capture/store/repair.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/staged_file.h"
#include "capture/store/layout.h"
#include "capture/store/single.h"
#include "perfdata/timeline.h"
#include "perfdata/write/merge.h"
#include "perfdata/write/records.h"

#define DAMAGED_SUFFIX ".damaged"

enum { WINDOW_SIZE = 1 << 20 };

struct repair {
	const char *path;
	bool force;
	struct thread_pool *pool;
	const struct notes *notes;
	struct output *output;

	uint8_t *window;
	bool changed;
	struct pc_error *error; /* of a listing */
};

static void repair_deinit(struct repair *repair)
{
	output_destroy(repair->output);
	free(repair->window);
}

/* A second name could be that of any file at all, which must not be cut. */
static struct pc_error *open_to_mend(const struct repair *repair, int folder_fd, const char *name,
	uint64_t *ret_size, int *ret_fd)
{
	PC_AUTO_CLOSE int fd = -1;
	struct stat status;
	PC_TRY(pc_error_wrap(
		file_open_regular(folder_fd, name, O_NOFOLLOW, &status, &fd), "%s", repair->path));
	struct stat folder;
	if (fstat(folder_fd, &folder) < 0 || folder.st_uid != status.st_uid || status.st_nlink != 1)
		return pc_error_new(PC_ERROR_UNSUPPORTED,
			PC_REMEDY("repair a copy of the recording"),
			"%s/%s has a second name, or another owner than its directory",
			repair->path, name);
	*ret_fd = file_reopen(fd, folder_fd, name, O_RDWR | O_APPEND | O_NONBLOCK | O_NOFOLLOW);
	if (*ret_fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot change %s/%s", repair->path, name);
	*ret_size = (uint64_t)status.st_size;
	return NULL;
}

static struct pc_error *cut(
	struct repair *repair, int fd, const char *name, uint64_t size, uint64_t whole)
{
	if (whole >= size)
		return NULL;
	if (ftruncate(fd, (off_t)whole) < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot cut %s/%s", repair->path, name);
	notes_add(repair->notes, NOTE_INFO, "cut a torn end of %" PRIu64 " bytes off %s/%s",
		size - whole, repair->path, name);
	repair->changed = true;
	return NULL;
}

static struct pc_error *mend_records(struct repair *repair, int folder_fd, const char *name)
{
	PC_AUTO_CLOSE int fd = -1;
	uint64_t size = 0, whole = 0;
	PC_TRY(open_to_mend(repair, folder_fd, name, &size, &fd));
	for (size_t step = 1; step; whole += step) {
		size_t got;
		PC_TRY(file_read_at(fd, repair->window, WINDOW_SIZE, whole, name, &got));
		step = records_whole_size(repair->window, got);
	}
	return cut(repair, fd, name, size, whole);
}

static bool mend_entry(void *context, int folder_fd, const char *name)
{
	struct repair *repair = context;
	if (layout_holds_records(name))
		repair->error = mend_records(repair, folder_fd, name);
	else if (strcmp(name, LAYOUT_NEXT_HEADER) == 0 || strcmp(name, LAYOUT_MERGED) == 0)
		repair->changed |= unlinkat(folder_fd, name, 0) == 0;
	return !repair->error;
}

/* The recording stays marked as incomplete: nothing can bring its last moments back. */
static struct pc_error *mend_timeline(struct repair *repair, const struct recording *recording)
{
	if (faccessat(recording->folder_fd, TIMELINE_FILE_NAME, F_OK, 0) < 0)
		return NULL;
	PC_SCOPED(timeline) struct timeline *timeline = NULL;
	PC_TRY(timeline_parse(recording->timeline.bytes, recording->timeline.size, &timeline));
	PC_AUTO_CLOSE int fd = -1;
	uint64_t size = 0;
	PC_TRY(open_to_mend(repair, recording->folder_fd, TIMELINE_FILE_NAME, &size, &fd));
	PC_TRY(cut(repair, fd, TIMELINE_FILE_NAME, size, timeline->whole_bytes));
	if (timeline->end)
		return NULL;

	struct timeline_entry end = { .kind = TIMELINE_END,
		.time_ns = recording->totals.last_time,
		.end = { .reason = "repaired", .error = "the recorder did not finish" } };
	vec_for_each (entry, &timeline->entries)
		end.time_ns = PC_MAX(end.time_ns, entry->time_ns);
	PC_DEINIT(buf) struct buf line = { 0 };
	timeline_encode(&end, &line);
	repair->changed = true;
	return buf_flush(&line, fd, repair->path);
}

static struct pc_error *open_recording(
	const struct repair *repair, const char *suffix, struct recording **ret, int *ret_fd)
{
	const struct output *output = repair->output;
	struct output_name name = output_name(output, suffix);
	*ret_fd = layout_open_folder(output->parent_fd, output_leaf(&name));
	if (*ret_fd < 0)
		PC_TRY(file_open_regular(AT_FDCWD, name.path, O_NOFOLLOW, NULL, ret_fd));
	if (!layout_lock(*ret_fd))
		return pc_error_new(PC_ERROR_UNSUPPORTED, PC_REMEDY("stop the recorder first"),
			"%s is still being written", name.path);
	PC_TRY(recording_open(name.path,
		&(struct recording_options){ .force = repair->force, .pool = repair->pool }, ret));
	(*ret)->path = repair->path;
	return NULL;
}

static struct pc_error *mend_folder(struct repair *repair, const struct recording *recording)
{
	PC_TRY_ALLOC(repair->window = malloc(WINDOW_SIZE));
	if (!layout_list(recording->folder_fd, mend_entry, repair))
		return repair->error ?:
			pc_error_os(errno, PC_NO_REMEDY, "cannot list %s", repair->path);
	return mend_timeline(repair, recording);
}

static struct pc_error *rewrite_file(
	struct repair *repair, const struct recording *recording, int fd)
{
	const struct output *output = repair->output;
	struct output_name staged = output_name(output, OUTPUT_STAGED);
	PC_DEINIT(staged_file) struct staged_file file = STAGED_FILE_INIT;
	PC_TRY(staged_file_create(
		&file, output->parent_fd, output_leaf(&staged), S_IRUSR | S_IWUSR, staged.path));
	struct stat status;
	if (fstat(fd, &status) == 0 && fchown(file.fd, status.st_uid, status.st_gid) < 0)
		notes_add(repair->notes, NOTE_INFO, "%s now belongs to this user", repair->path);

	PC_TRY(merge_recording(recording,
		&(struct merge_options){ .fd = file.fd,
			.name = staged.path,
			.compression = recording->compressed }));
	PC_TRY(staged_file_close(&file));
	PC_TRY(output_rename(output, "", DAMAGED_SUFFIX));
	/* If the second rename fails, the next repair finds the file under its temporary name. */
	staged_file_keep(&file);
	notes_add(repair->notes, NOTE_INFO, "kept the damaged file as %s" DAMAGED_SUFFIX,
		output->path);
	repair->changed = true;
	return output_rename(output, OUTPUT_STAGED, "");
}

/* A file that a recorder was given stays empty, or unfinished, until its directory is merged. */
static bool awaits_merge(const struct output *output)
{
	struct output_name staged = output_name(output, OUTPUT_STAGED);
	PC_AUTO_CLOSE int folder_fd = layout_open_folder(output->parent_fd, output_leaf(&staged));
	PC_AUTO_CLOSE int fd = -1;
	if (folder_fd < 0 ||
		pc_failed(
			file_open_regular(output->parent_fd, output->name, O_NOFOLLOW, NULL, &fd)))
		return false;
	struct file_header header = { 0 };
	ssize_t got = read(fd, &header, sizeof(header));
	return got == 0 ||
		(header.magic == PERF_MAGIC && header.size == sizeof(header) && !header.data.size);
}

static struct pc_error *finish_merge(struct repair *repair)
{
	PC_SCOPED(recording) struct recording *recording = NULL;
	PC_AUTO_CLOSE int fd = -1;
	PC_TRY(open_recording(repair, OUTPUT_STAGED, &recording, &fd));
	PC_TRY(output_take_file(repair->output));
	PC_TRY(mend_folder(repair, recording));
	repair->changed = true;
	return single_file_make(repair->output, fd, OUTPUT_STAGED, "", recording->compressed);
}

/* A kill between two renames leaves a recording under the name that it had on the way. */
static const char *current_suffix(const struct output *output)
{
	if (output_is_taken(output, ""))
		return "";
	if (output_is_taken(output, OUTPUT_STAGED))
		return OUTPUT_STAGED;
	return output_is_taken(output, OUTPUT_REPLACED) ? OUTPUT_REPLACED : "";
}

static struct pc_error *mend(struct repair *repair)
{
	const struct output *output = repair->output;
	if (awaits_merge(output))
		return finish_merge(repair);
	const char *suffix = current_suffix(output);
	PC_SCOPED(recording) struct recording *recording = NULL;
	PC_AUTO_CLOSE int fd = -1;
	PC_TRY(open_recording(repair, suffix, &recording, &fd));
	if (*suffix) {
		PC_TRY(output_rename(output, suffix, ""));
		repair->changed = true;
	}
	if (recording->form == RECORDING_DIRECTORY)
		return mend_folder(repair, recording);
	return recording->damaged ? rewrite_file(repair, recording, fd) : NULL;
}

struct pc_error *repair_recording(
	const char *path, bool force, struct thread_pool *pool, const struct notes *notes)
{
	PC_DEINIT(repair)
	struct repair repair = { .path = path, .force = force, .pool = pool, .notes = notes };
	PC_TRY(output_locate(path, &repair.output));
	PC_TRY(mend(&repair));
	notes_add(notes, NOTE_INFO, repair.changed ? "%s is repaired" : "%s needs no repair", path);
	return NULL;
}
