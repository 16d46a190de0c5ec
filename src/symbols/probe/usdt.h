/* The sites that a program's author has marked for probes (USDT). Threads: as the file. */
#pragma once

#include "symbols/probe/file.h"

/** Its strings are untrusted, and belong to the file. */
struct usdt_site {
	const char *provider, *name;
	const char *arguments; /* as the note has them, such as "-4@%edi 8@16(%rsp)" */
	uint64_t address, offset;
	uint64_t semaphore_offset; /* of the counter that tells the program to prepare; or 0 */
};

struct usdt_sites {
	VEC_FIELDS(struct usdt_site);
};

/** Appends the sites, in order of provider, name and address. Damaged notes, and those of code that
 * the linker dropped, are left out. The file need not be loaded. */
PC_CHECKED struct pc_error *usdt_sites_read(const struct probe_file *file, struct usdt_sites *out);
