/* Build ids: the value, its text, and cheap ways to read one. Threads: any. */
#pragma once

#include "base/macros.h"

/** The most that perf's records hold. A longer id is cut to this. */
#define BUILD_ID_LIMIT 20

/** A plain value without padding. Bytes past size are zero; size 0 means that there is none. */
struct build_id {
	uint8_t bytes[BUILD_ID_LIMIT];
	uint32_t size;
};

struct build_id_text {
	char text[2 * BUILD_ID_LIMIT + 1];
};

/** An id that is all zeroes counts as none. */
struct build_id build_id_from(const void *bytes, size_t size);

/** Ignores zeroes at the end, since old recordings pad every id to 20 bytes. */
bool build_id_equal(const struct build_id *a, const struct build_id *b);
struct build_id_text build_id_hex(const struct build_id *id);

/** The id that a text starts with, in hexadecimal. */
struct build_id build_id_parse(const char *hex);

/** Reads the id of an ELF file, mostly with one pread(). False if the file is not ELF; true with a
 * size of 0 if it has no id. */
bool build_id_read(int fd, struct build_id *ret);

/** The most sections of a file that the recorder opens, and of one that is opened for names. */
enum { ELF_FEW_SECTIONS = 65279, ELF_SECTION_LIMIT = 1 << 19 };

/** Whether fd is ELF, and counts its segments in 16 bits, and its sections so too or up to
 * most_sections. Otherwise a sparse file can make libelf take gigabytes just to open it. */
bool elf_has_few_headers(int fd, uint64_t most_sections);

/** The id in a run of ELF notes, or none. */
struct build_id build_id_in_notes(const void *notes, size_t size);

/* Of the running kernel and of a loaded module, or none. sys_root is normally "/sys". */
struct build_id build_id_of_kernel(const char *sys_root);
struct build_id build_id_of_module(const char *sys_root, const char *name);
