/* One recording while it is written: a directory of append-only files, or a stream. */
#include "capture/store/piece.h"

#include <stdio.h>
#include <sys/statvfs.h>

#include "base/atomics.h"
#include "base/file.h"
#include "base/staged_file.h"
#include "capture/store/layout.h"
#include "capture/store/stream.h"
#include "perfdata/timeline.h"
#include "perfdata/write/header.h"
#include "perfdata/write/records.h"

enum { RESERVE_BYTES = 1 << 20, RESERVE_SHARE = 8 };

struct log_file {
	int fd;
	bool failed;
	bool holds_text, holds_samples;
	uint64_t size;
	char name[24];
};

struct cpu_files {
	struct log_file samples, side;
} __attribute__((aligned(PC_CACHE_LINE)));

struct piece {
	char *path;
	int folder_fd;
	bool has_header;
	struct log_file timeline, synthesized;
	int reserve_fd;
	int full_errno; /* once it is set, the space that is left is not for samples */

	struct cpu_files *cpus; /* by number */
	int first_cpu, cpu_limit;

	struct stream *stream;
};

static struct piece *piece_alloc(const char *path)
{
	PC_SCOPED(piece) struct piece *piece = malloc(sizeof(*piece));
	if (!piece)
		return NULL;
	*piece = (struct piece){
		.path = strdup(path),
		.folder_fd = -1,
		.reserve_fd = -1,
		.timeline = { .fd = -1, .holds_text = true, .name = TIMELINE_FILE_NAME },
		.synthesized = { .fd = -1, .name = LAYOUT_SYNTHESIZED },
	};
	return piece->path ? PC_MOVE(piece) : NULL;
}

/* Sideband is written after the samples that it names, so a disk that fills would leave the last
 * ones nameless. A file without a name holds room for it, where the file system allows. */
static int make_reserve(int folder_fd)
{
	struct statvfs disk;
	if (fstatvfs(folder_fd, &disk) < 0)
		return -1;
	uint64_t size = PC_MIN(
		(uint64_t)disk.f_bavail * disk.f_frsize / RESERVE_SHARE, (uint64_t)RESERVE_BYTES);
	int fd = openat(folder_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (fd >= 0 && fallocate(fd, 0, 0, (off_t)size) < 0)
		pc_close(&fd);
	return fd;
}

void piece_reserve_more(struct piece *piece, uint64_t size)
{
	struct stat status;
	if (piece->reserve_fd >= 0 && fstat(piece->reserve_fd, &status) == 0)
		(void)fallocate(piece->reserve_fd, 0, status.st_size, (off_t)size);
}

static void release_reserve(struct piece *piece)
{
	int fd = shared_swap(&piece->reserve_fd, -1);
	pc_close(&fd);
}

struct pc_error *piece_create(
	int folder_fd, const char *path, const struct cpuset *cpus, struct piece **ret)
{
	PC_AUTO_CLOSE int fd = folder_fd;
	PC_SCOPED(piece) struct piece *piece = piece_alloc(path);
	PC_TRY_ALLOC(piece);
	piece->folder_fd = pc_move_fd(&fd);
	piece->reserve_fd = make_reserve(piece->folder_fd);
	piece->first_cpu = PC_MAX(cpuset_next(cpus, -1), 0);
	int limit = PC_MAX(cpuset_last(cpus), 0) + 1;
	piece->cpus = aligned_alloc(PC_CACHE_LINE, (size_t)limit * sizeof(*piece->cpus));
	PC_TRY_ALLOC(piece->cpus);
	for (int cpu = 0; cpu < limit; cpu++)
		piece->cpus[cpu] = (struct cpu_files){
			.samples = { .fd = -1, .holds_samples = true },
			.side.fd = -1,
		};
	piece->cpu_limit = limit;
	*ret = PC_MOVE(piece);
	return NULL;
}

struct pc_error *piece_create_stream(
	int fd, const char *path, const struct capture_setup *setup, struct piece **ret)
{
	PC_SCOPED(piece) struct piece *piece = piece_alloc(path);
	PC_TRY_ALLOC(piece);
	PC_TRY(stream_create(fd, piece->path, setup, &piece->stream));
	*ret = PC_MOVE(piece);
	return NULL;
}

int piece_folder(const struct piece *piece)
{
	return piece->folder_fd;
}

struct stream *piece_stream(const struct piece *piece)
{
	return piece->stream;
}

static struct pc_error *create_file(const struct piece *piece, const char *name, int *ret_fd)
{
	*ret_fd = openat(
		piece->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (*ret_fd < 0)
		return pc_error_os(errno, PC_NO_REMEDY, "cannot make %s/%s", piece->path, name);
	return NULL;
}

/* perf crashes on a torn record. A file that cannot be cut is left for percore repair. */
static void cut_back(struct log_file *file, const struct iovec *run)
{
	off_t end = lseek(file->fd, 0, SEEK_CUR);
	if (end < 0 || (uint64_t)end <= file->size)
		return;
	size_t written = PC_MIN((uint64_t)end - file->size, run->iov_len);
	size_t whole = file->holds_text ? 0 : records_whole_size(run->iov_base, written);
	if (ftruncate(file->fd, (off_t)(file->size + whole)) == 0)
		file->size += whole;
}

/* Writes a run from its byte done on. */
static struct pc_error *finish_run(
	struct piece *piece, const struct log_file *file, const struct iovec *run, size_t done)
{
	const char *bytes = run->iov_base;
	struct pc_error *error =
		file_write_all(file->fd, bytes + done, run->iov_len - done, piece->path);
	if (!error || file->holds_samples ||
		(error->os_errno != ENOSPC && error->os_errno != EDQUOT))
		return error;
	shared_publish(&piece->full_errno, error->os_errno);
	release_reserve(piece);
	if (lseek(file->fd, (off_t)file->size, SEEK_SET) < 0)
		return error;
	pc_error_destroy(error);
	return file_write_all(file->fd, bytes, run->iov_len, piece->path);
}

/* What follows a writev() that did only the first done bytes. */
static struct pc_error *append_rest(struct piece *piece, struct log_file *file,
	const struct iovec *runs, size_t count, size_t done)
{
	for (const struct iovec *run = runs; run < runs + count; run++) {
		size_t skip = PC_MIN(done, run->iov_len);
		done -= skip;
		struct pc_error *error = finish_run(piece, file, run, skip);
		if (error) {
			file->failed = true;
			cut_back(file, run);
			return error;
		}
		file->size += run->iov_len;
	}
	return NULL;
}

static struct pc_error *append(
	struct piece *piece, struct log_file *file, const struct iovec *runs, size_t count)
{
	if (file->failed)
		return NULL;
	int full_errno = shared_observe(&piece->full_errno);
	if (PC_UNLIKELY(full_errno && file->holds_samples)) {
		file->failed = true;
		return file_write_error(full_errno, piece->path);
	}
	size_t total = 0;
	for (size_t i = 0; i < count; i++)
		total += runs[i].iov_len;
	ssize_t written = writev(file->fd, runs, (int)count);
	if (PC_UNLIKELY((size_t)written != total))
		return append_rest(piece, file, runs, count, (size_t)PC_MAX(written, 0));
	file->size += total;
	return NULL;
}

static struct pc_error *write_first_header(const struct piece *piece, struct buf *bytes)
{
	PC_AUTO_CLOSE int fd = -1;
	PC_TRY(create_file(piece, LAYOUT_HEADER, &fd));
	return buf_flush(bytes, fd, piece->path);
}

static struct pc_error *replace_header_file(const struct piece *piece, struct buf *bytes)
{
	PC_DEINIT(staged_file) struct staged_file file = STAGED_FILE_INIT;
	PC_TRY(staged_file_create(
		&file, piece->folder_fd, LAYOUT_NEXT_HEADER, S_IRUSR | S_IWUSR, piece->path));
	PC_TRY(buf_flush(bytes, file.fd, piece->path));
	return staged_file_publish(&file, piece->folder_fd, LAYOUT_HEADER);
}

struct pc_error *piece_write_header(struct piece *piece, const struct perf_header *header)
{
	PC_DEINIT(buf) struct buf bytes = { 0 };
	bool again = piece->has_header;
	piece->has_header = true;
	if (piece->stream) {
		if (again)
			return NULL;
		PC_TRY(header_encode_pipe(header, &bytes));
		return stream_write_header(piece->stream, bytes.bytes, bytes.size);
	}
	/* perf takes an empty data section for a failed recording, so it holds an empty index. */
	header_encode_front(header, RECORD_HEADER_SIZE + sizeof(uint64_t), &bytes);
	record_put_header(&bytes, RECORD_ID_INDEX, 0, RECORD_HEADER_SIZE + sizeof(uint64_t));
	buf_u64(&bytes, 0);
	header_encode_back(header, bytes.size, &bytes);
	if (again)
		return replace_header_file(piece, &bytes);
	PC_TRY(write_first_header(piece, &bytes));
	return create_file(piece, piece->timeline.name, &piece->timeline.fd);
}

static struct pc_error *open_log(const struct piece *piece, struct log_file *file)
{
	struct pc_error *error = create_file(piece, file->name, &file->fd);
	file->failed = error != NULL;
	return error;
}

struct pc_error *piece_open_cpu(struct piece *piece, int cpu)
{
	if (piece->stream)
		return NULL;
	struct log_file *file = &piece->cpus[cpu].samples;
	snprintf(file->name, sizeof(file->name), "data.cpu%d", cpu);
	return open_log(piece, file);
}

struct pc_error *piece_write_samples(
	struct piece *piece, int cpu, const struct iovec *runs, size_t count)
{
	if (piece->stream)
		return stream_write_lane(piece->stream, cpu, runs, count);
	return append(piece, &piece->cpus[cpu].samples, runs, count);
}

/* A side file is made only once it has something to hold. */
static struct pc_error *append_side(
	struct piece *piece, struct log_file *file, const void *records, size_t size)
{
	if (file->fd < 0 && !file->failed)
		PC_TRY(open_log(piece, file));
	return append(piece, file, &(struct iovec){ (void *)records, size }, 1);
}

struct pc_error *piece_write_side(struct piece *piece, int cpu, const void *records, size_t size)
{
	if (piece->stream)
		return stream_write_side(piece->stream, records, size);
	if (cpu < 0 || cpu >= piece->cpu_limit)
		cpu = piece->first_cpu;
	struct log_file *file = &piece->cpus[cpu].side;
	if (!file->name[0])
		snprintf(file->name, sizeof(file->name), "data.cpu%d.side", cpu);
	return append_side(piece, file, records, size);
}

struct pc_error *piece_write_synthesized(struct piece *piece, const void *records, size_t size)
{
	if (piece->stream)
		return stream_write_side(piece->stream, records, size);
	return append_side(piece, &piece->synthesized, records, size);
}

struct pc_error *piece_write_timeline(struct piece *piece, const char *text, size_t size)
{
	if (!piece->stream)
		return append(piece, &piece->timeline, &(struct iovec){ (void *)text, size }, 1);
	PC_DEINIT(buf) struct buf records = { 0 };
	timeline_records_encode(text, size, &records);
	PC_TRY(buf_check(&records));
	return stream_write_timeline(piece->stream, records.bytes, records.size);
}

uint64_t piece_size(const struct piece *piece)
{
	uint64_t size = piece->stream ? stream_size(piece->stream) : piece->synthesized.size;
	for (int cpu = 0; cpu < piece->cpu_limit; cpu++)
		size += piece->cpus[cpu].samples.size + piece->cpus[cpu].side.size;
	return size;
}

static struct pc_error *close_log(const struct piece *piece, struct log_file *file)
{
	if (file->fd < 0 || close(pc_move_fd(&file->fd)) == 0 || errno == EINTR)
		return NULL;
	return pc_error_os(errno, PC_NO_REMEDY, "cannot write %s/%s", piece->path, file->name);
}

struct pc_error *piece_close_files(struct piece *piece)
{
	release_reserve(piece);
	struct pc_error *error = close_log(piece, &piece->timeline);
	error = pc_error_first(error, close_log(piece, &piece->synthesized));
	for (int cpu = 0; cpu < piece->cpu_limit; cpu++) {
		error = pc_error_first(error, close_log(piece, &piece->cpus[cpu].samples));
		error = pc_error_first(error, close_log(piece, &piece->cpus[cpu].side));
	}
	return error;
}

void piece_destroy(struct piece *piece)
{
	if (!piece)
		return;
	pc_error_destroy(piece_close_files(piece));
	pc_close(&piece->folder_fd);
	stream_destroy(piece->stream);
	free(piece->cpus);
	free(piece->path);
	free(piece);
}
