/* Which of the files with one path and one build id a mapping is of.
 *
 * The kernel's record of such a mapping has no inode. So there are two kinds of evidence:
 *   - The pages that it maps. Mappings whose pages do not nest are of different files.
 *   - The recorder's word. It opens each file that is mapped, and adds a *version* whenever it
 * finds another fingerprint. The timeline carries the versions to the reader, who adds them again.
 * Both become part of a binary_id, so that each file is an object and a binary of its own.
 * Threads: any, all at once, except for destroying.
 */
#pragma once

#include <sys/stat.h>

#include "symbols/binary.h"

/** With more versions than this at one path, the later ones are not told apart. */
#define FILE_VERSIONS_LIMIT 256

struct file_version {
	const char *path;
	struct build_id build_id;
	struct fingerprint fingerprint;
	uint64_t from_ns;   /* since when it has been as it is; 0 is before the recording */
	bool beside;	    /* an earlier version was seen after that, as in another container */
	uint64_t unseen_ns; /* for how long before from_ns yet other files may have been there */
};

struct file_versions;

PC_CHECKED struct pc_error *file_versions_create(bool live, struct file_versions **ret);
void file_versions_destroy(struct file_versions *versions);

/** Fills the mapped pages, the history and the version of a BINARY_FILE with a build id. pages are
 * not known for a mapping of data. time_ns is 0 for one from before the recording. */
PC_CHECKED struct pc_error *file_versions_identify(struct file_versions *versions,
	struct file_range pages, uint64_t time_ns, struct binary_id *id);

/** For a reader, before it identifies any. A version that held from before started_ns, when its
 * recording or piece began, may be that of a mapping from before. The path is copied. */
PC_CHECKED struct pc_error *file_versions_add(
	struct file_versions *versions, const struct file_version *version, uint64_t started_ns);

/** How many there are. They are numbered in the order in which they were added. */
size_t file_versions_count(struct file_versions *versions);
struct file_version file_versions_at(struct file_versions *versions, size_t number);

/** For the recorder: fd was opened for id, which has a history. Adds a version if the file is new.
 * Sets *seen to fd's fingerprint, which it reads unless *seen or the last look has that already.
 * running_since_ns is a time at which this very file is known to have been mapped, or 0.
 * False if fd is not ELF, or its code is not where id was mapped from. */
bool file_versions_see(const struct binary_id *id, int fd, uint64_t running_since_ns,
	struct stamped_fingerprint *seen);

/** What is known of the file that ran. */
struct file_evidence {
	struct fingerprint fingerprint; /* zero if nothing is */
	bool doubtful; /* it was replaced by another program, and either may have run */
};

/** In a live table the answer can change, as versions are added. */
struct file_evidence file_versions_evidence(const struct binary_id *id);

/** Whether a file with id's build id names its code rightly, as far as is known. */
bool file_evidence_admits(const struct file_evidence *evidence, const struct binary_id *id,
	const struct fingerprint *candidate);
