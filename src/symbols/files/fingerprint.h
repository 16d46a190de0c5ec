/* Tells apart the ELF files that share a build id: patchelf moves a program's code, strip takes its
 * names away, and a linker can be told to give every program one id.
 *
 * A fingerprint is taken from at most a megabyte, however large the file is. Recordings and
 * the names in caches hold fingerprints, so the way they are taken must not change. Threads: any.
 */
#pragma once

#include <string.h>
#include <sys/stat.h>

#include "base/macros.h"

struct elf_file;

/** Whole pages of a file. An end of 0 means that they are not known. */
struct file_range {
	uint64_t start, end;
};

/** The pages that hold these bytes. */
struct file_range file_range_of(uint64_t offset, uint64_t size);

/** Whether one lies within the other, or either is not known. That holds between a file's code and
 * any mapping of it: a loader may first map more, and mprotect() splits a mapping. */
static inline bool file_ranges_nest(struct file_range a, struct file_range b)
{
	return !a.end || !b.end || (a.start <= b.start && b.end <= a.end) ||
		(b.start <= a.start && a.end <= b.end);
}

/** A plain value without padding. A member is 0 if the file lacks that part. */
struct fingerprint {
	uint64_t content;	  /* a hash of all that gives names and lines; never 0 */
	struct file_range mapped; /* from its first executable segment to its last */
	uint64_t layout;	  /* a hash of the address and size of its largest code section */
	uint64_t code;		  /* a hash of that section's bytes */
	uint64_t function_count, function_names; /* of a small symbol table; the second is a hash */
};

struct fingerprint fingerprint_of(const struct elf_file *file);

/** False if fd is not ELF, or has too many headers. */
bool fingerprint_read(int fd, struct fingerprint *ret);

/** What shows that a file has not been touched. A plain value without padding. */
struct file_stamp {
	uint64_t device, inode, size, modified_ns, changed_ns;
};

struct file_stamp file_stamp_of(const struct stat *status);

static inline bool file_stamps_equal(const struct file_stamp *a, const struct file_stamp *b)
{
	return memcmp(a, b, sizeof(*a)) == 0;
}

/** A fingerprint that holds for as long as its file has this stamp. */
struct stamped_fingerprint {
	struct file_stamp stamp;
	struct fingerprint fingerprint;
};

/** Whether both can be forms of one program, in which an address has one name: stripped or not,
 * patched or not, or its debug file. */
bool fingerprints_agree(const struct fingerprint *a, const struct fingerprint *b);

/** The same, reading no more of the second file than that takes. */
bool fingerprint_agrees_with(const struct fingerprint *known, int fd);

struct fingerprint_text {
	char text[17 * sizeof(struct fingerprint) / sizeof(uint64_t)];
};

struct fingerprint_text fingerprint_text(const struct fingerprint *fingerprint);
bool fingerprint_parse(const char *text, struct fingerprint *ret);
