/* One recording while it is written: a directory of append-only files, or a stream.
 *
 * A write that fails leaves its file ending on a whole record, and returns the error. That file
 * then takes no more, in silence. On a full disk, sideband and timeline draw on a small reserve,
 * and from then on samples fail.
 * Threads: each file has one writer, so there is no lock. A CPU's samples belong to its lane, and
 * the header and the timeline to the conductor. Side files belong to the tracker, unless sideband
 * is inline: then each is its lane's, and the tracker has a file of its own. For a stream, see
 * stream.h: there piece_write_side() is always the tracker's.
 */
#pragma once

#include <sys/uio.h>

#include "base/cpuset.h"
#include "perfdata/header.h"

struct capture_setup;
struct piece;
struct stream;

/** Takes folder_fd, an empty directory, even if it fails. path is copied, for errors. */
PC_CHECKED struct pc_error *piece_create(
	int folder_fd, const char *path, const struct cpuset *cpus, struct piece **ret);

/** Borrows fd and setup, as stream_create() does. */
PC_CHECKED struct pc_error *piece_create_stream(
	int fd, const char *path, const struct capture_setup *setup, struct piece **ret);
void piece_destroy(struct piece *piece);
PC_DEFINE_SCOPED(piece)

/** Adds to the reserve, as far as the disk allows. No other thread may be writing. */
void piece_reserve_more(struct piece *piece, uint64_t size);

/** Borrowed; -1 for a stream. */
int piece_folder(const struct piece *piece);

/** Borrowed; NULL for a directory. */
struct stream *piece_stream(const struct piece *piece);

/** Comes before any other write. Later calls replace a directory's header, and leave a stream. */
PC_CHECKED struct pc_error *piece_write_header(
	struct piece *piece, const struct perf_header *header);

/** Makes a CPU's file of samples. */
PC_CHECKED struct pc_error *piece_open_cpu(struct piece *piece, int cpu);

/** Appends runs of whole records, at most IOV_MAX. */
PC_CHECKED struct pc_error *piece_write_samples(
	struct piece *piece, int cpu, const struct iovec *runs, size_t count);

/** A CPU that the piece lacks, such as -1, stands for its first. */
PC_CHECKED struct pc_error *piece_write_side(
	struct piece *piece, int cpu, const void *records, size_t size);

/** Appends to the tracker's own file. */
PC_CHECKED struct pc_error *piece_write_synthesized(
	struct piece *piece, const void *records, size_t size);

/** Appends whole lines. */
PC_CHECKED struct pc_error *piece_write_timeline(
	struct piece *piece, const char *text, size_t size);

/** The bytes of records so far. Only while nothing is being written. */
uint64_t piece_size(const struct piece *piece);

/** Closes all but the directory itself. Some file systems tell only now that a write failed. */
PC_CHECKED struct pc_error *piece_close_files(struct piece *piece);
