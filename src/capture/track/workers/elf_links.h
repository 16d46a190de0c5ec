/* What an ELF file's dynamic section tells of the libraries that it is linked to. Threads: any. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/** Libraries go by a hash of the last part of their name: see elf_links_name(). */
struct elf_links {
	uint64_t soname;       /* 0 if it has none */
	bool never_unloaded;   /* it was linked with -z nodelete */
	struct u64_vec needed; /* the first 1,024 */
};

uint64_t elf_links_name(const char *path);

/** Fills in a zeroed value. A file that is damaged, static or not ELF has no links. The only error
 * is a lack of memory. */
PC_CHECKED struct pc_error *elf_links_read(int fd, struct elf_links *links);

static inline void elf_links_deinit(struct elf_links *links)
{
	vec_deinit(&links->needed);
}
